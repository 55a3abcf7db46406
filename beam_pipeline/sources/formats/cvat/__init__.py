"""Reads CVAT's XML for images."""
