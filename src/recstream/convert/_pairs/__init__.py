"""The converter for files that share a stem."""
