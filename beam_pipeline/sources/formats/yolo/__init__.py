"""The YOLO format."""
