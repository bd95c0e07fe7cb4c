"""Shared by the tests: independent readers, sample data and fault injection."""
