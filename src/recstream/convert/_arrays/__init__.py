"""The converter for NumPy's files."""
