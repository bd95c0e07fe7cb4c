"""The converter for ImageNet."""
