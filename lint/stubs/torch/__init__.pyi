# Only what recstream names, so that linting needs no PyTorch.
