"""The converter for YOLO."""
