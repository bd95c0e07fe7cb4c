"""Code shared by the object detection converters."""
