"""Finding, reading and checking datasets."""
