"""The memory budget, the ordering of results and the thread pool. Independent of any format."""
