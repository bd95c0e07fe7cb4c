"""What the converters for detection share."""
