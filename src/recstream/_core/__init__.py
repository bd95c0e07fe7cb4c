"""The compiled work done for every byte and every record."""
