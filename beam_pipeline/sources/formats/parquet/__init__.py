"""Reads Parquet files.

`source` detects them, and chooses their columns' roles with `schema`. `scan` reads each file's
labels, and `image_column` locates its images.
"""
