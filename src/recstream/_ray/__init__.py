"""The parts of `recstream.ray` that import Ray and Arrow."""
