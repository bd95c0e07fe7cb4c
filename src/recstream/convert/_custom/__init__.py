"""The converter for any source whose items a program can list."""
