"""IDX, the format of MNIST."""
