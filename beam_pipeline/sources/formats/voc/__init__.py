"""The Pascal VOC format."""
