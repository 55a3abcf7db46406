"""Reads the YOLO format, in Ultralytics' and in Darknet's layout.

`source`, `files`, `written_paths` and `inference` guess which files make up a dataset, and what
they hold. `settings`, `reader` and `label_file` read those files strictly.
"""
