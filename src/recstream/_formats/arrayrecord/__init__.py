"""ArrayRecord: a Riegeli file of records, with a footer that lists its chunks."""
