"""Finding image files, listing them in little memory, and the field that stores them."""
