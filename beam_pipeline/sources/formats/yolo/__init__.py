"""Reads the YOLO format, in Ultralytics' and in Darknet's layout.

`source` guesses which files make up a dataset, and what they hold. `split_images` and
`folder_images` list its images, with `written_paths` and `moved_images`; `files` finds the labels
of each; `label_coverage` and `inference` judge those. `settings`, `class_masks`, `reader` and
`label_file` read the files strictly.
"""
