"""One module for each parser. `files` is what they share."""
