"""The converter for Pascal VOC."""
