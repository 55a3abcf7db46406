"""Turns SOURCE, which is a label file, a folder or an archive, into rows of labelled images.

Start at `registry.detect_source`, which decides the format, and `registry.open_spec`, which opens
the source. Each format is a module or a package in `formats`, and has one line in
`known_formats`. `detect` holds the guessing that formats share, `text` opens label files, `joins`
adds side lists and masks to the rows, and `listing` holds the rows once they are read.
"""
