"""Object stores, through fsspec. Imported only when a path is a URL."""
