"""Text, to the ids of a tokenizer."""
