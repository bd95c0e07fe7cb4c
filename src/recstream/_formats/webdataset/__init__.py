"""WebDataset: a tar in which adjacent files with one key are a sample."""
