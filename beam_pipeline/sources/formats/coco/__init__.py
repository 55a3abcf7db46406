"""Reads the COCO format.

`source`, `single_file` and `file_names` guess which files make up a dataset. `reader` reads those
files strictly, with the help of the other modules.
"""
