"""Reads the Pascal VOC format.

`source`, `image_sets` and `entries` guess which files make up a dataset, and which belong together.
`reader` reads those files strictly, with `xml_file` and `mask_colours`.
"""
