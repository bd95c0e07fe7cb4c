"""The converter for CSV and JSON Lines."""
