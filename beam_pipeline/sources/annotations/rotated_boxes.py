"""Turns the rotated boxes that CVAT exports into upright ones, which is all that records hold."""

import math

from beam_pipeline.fields.rows import Box


def upright_box(box: Box, degrees: float) -> Box:
    """Returns the upright box that encloses `box` after it is rotated about its centre."""
    width, height = box.xmax - box.xmin, box.ymax - box.ymin
    if width <= 0 or height <= 0:  # rotating must not give an empty box an area
        return box
    radians = math.radians(degrees)
    cos, sin = abs(math.cos(radians)), abs(math.sin(radians))
    x_margin = (width * cos + height * sin - width) / 2
    y_margin = (width * sin + height * cos - height) / 2
    return Box(
        box.xmin - x_margin,
        box.ymin - y_margin,
        box.xmax + x_margin,
        box.ymax + y_margin,
        box.label,
        box.fields,
    )
