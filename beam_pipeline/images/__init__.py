"""Decode, resize, encode. `formats` and `pillow` work without OpenCV."""
