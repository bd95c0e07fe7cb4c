"""The public writers and their threads. The `run` module describes a record's path."""
