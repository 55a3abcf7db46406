"""Reads tables and lists.

`sniffing` detects a text file's layout, by which `spec` then parses every line strictly. Typed
tables, such as JSON Lines and Parquet, come as `blocks` instead. `source` gives each column its
role, with the help of `columns` and the modules for each role, and `rows` turns cells into rows.
"""
