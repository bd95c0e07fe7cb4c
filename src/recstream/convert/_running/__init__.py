"""What every conversion goes through, from a listed source to its report."""
