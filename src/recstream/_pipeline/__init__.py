"""The byte budget, the order of results and the thread pool. Knows no format."""
