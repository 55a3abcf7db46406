"""Reads the WebDataset format.

`source` detects it, and chooses the fields' roles. `scan` reads each tar's labels, and `samples`
groups its files.
"""
