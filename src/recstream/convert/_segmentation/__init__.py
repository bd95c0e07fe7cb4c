"""The converter for images and their class masks."""
