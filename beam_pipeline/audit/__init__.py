"""Searches any records for duplicates, leaks between splits, and odd images.

`record_scan` measures every image on the workers, `findings` draws the conclusions, and `summary`
and `page` present them. `leak_removal` and `exclude_file` turn the leaks into a list to exclude.
"""
