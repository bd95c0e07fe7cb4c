"""The converter for NumPy's .npy and .npz files."""
