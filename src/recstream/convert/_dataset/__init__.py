"""The converter from one dataset to another."""
