"""Reads the format that Label Studio calls "JSON".

`source` detects it, and `json_file` parses a file's tasks and chooses the annotation of each.
`image_names` finds a task's image, `regions` parses an annotation, and `brush` decodes its masks.
"""
