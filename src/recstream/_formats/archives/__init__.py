"""Lists the members of the tars and zips that converters accept in place of folders."""
