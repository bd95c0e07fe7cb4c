"""The converter from text to token ids."""
