"""Reads TFRecord files as a source.

`source` detects them, and `scan` recovers each file's labels and locates its images.
"""
