"""WebDataset: a tar in which adjacent files that share a key form a sample."""
