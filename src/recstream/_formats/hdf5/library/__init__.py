"""Everything that calls h5py. It runs only in the process that `child` starts."""
