"""The converter for any source that a program can list."""
