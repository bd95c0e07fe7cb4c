"""The converter for COCO."""
