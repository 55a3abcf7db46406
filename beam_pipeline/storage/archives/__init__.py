"""Reads files that lie within larger files: in zips, tars, Parquet files and TFRecords.

The larger file is a *container*, and each file within it a *member*. A container is listed once,
into an index of where its members lie. It is then mounted as a folder, so that
`data.zip/cat/1.jpg` is a path like any other. Start with `mounts.py`.
"""
