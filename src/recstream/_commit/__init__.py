"""The manifest, the journal, the staging folder and parts. Independent of any format."""
