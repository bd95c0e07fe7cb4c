"""Field types: the values that each accepts, their memory cost, and the columns that store them."""
