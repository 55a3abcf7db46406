"""This package decodes, resizes and encodes images and masks.

`convert` is the entry point of a conversion, and needs OpenCV. `formats` and `decode_any` work
without it, for the reader and the tools.
"""
