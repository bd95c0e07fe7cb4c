"""Class names and their ids, and the text files that hold them."""
