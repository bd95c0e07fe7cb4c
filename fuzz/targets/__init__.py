"""One module for each fuzz target. `files` and `recipes` hold the code that they share."""
