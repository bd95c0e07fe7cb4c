"""The tars and zips that converters take for folders: what is in them, and where."""
