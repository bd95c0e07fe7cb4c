"""Field types: what each accepts, what it costs, and the columns that it becomes."""
