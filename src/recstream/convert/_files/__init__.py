"""Finding files, listing them in little memory, reading text, and noticing changes."""
