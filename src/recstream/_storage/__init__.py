"""Files, staging, the journal and the manifest. Knows no format."""
