"""Reads the format that CVAT calls "CVAT for images 1.1".

`source` detects it, `xml_file` parses a file's labels and images, and `shapes` their shapes.
"""
