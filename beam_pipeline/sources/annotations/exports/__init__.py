"""Holds what the exports of annotation tools share: one file lists many images and their shapes.

A format such as CVAT's parses its file into the types of `model`, with the geometry in `outlines`.
`objects` joins the shapes into objects, `source` turns those into rows, and `files` finds the
exports in a folder.
"""
