"""What `recstream.ray` needs Ray and Arrow for."""
