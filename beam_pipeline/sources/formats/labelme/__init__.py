"""Reads the LabelMe format.

`source` detects it, and guesses which image each JSON file belongs to. `json_file` parses those
files strictly, with the geometry in `shapes`, and `reader` turns them into rows.
"""
