"""Decode, resize, encode. `formats` and `decode_any` work without OpenCV."""
