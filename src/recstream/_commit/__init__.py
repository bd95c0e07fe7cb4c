"""The manifest, the journal, staging and parts. Knows no format."""
