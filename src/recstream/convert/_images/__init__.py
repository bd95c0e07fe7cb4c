"""The converter for folders of images."""
