"""The converter for CSV, JSON, Parquet and Arrow tables."""
