"""Boxes that CVAT has turned."""

import math

from beam_pipeline.fields.rows import Box


def upright_box(box: Box, degrees: float) -> Box:
    """The box around one that is turned about its centre."""
    width, height = box.xmax - box.xmin, box.ymax - box.ymin
    if width <= 0 or height <= 0:  # turning must not give it an area
        return box
    cos, sin = abs(math.cos(math.radians(degrees))), abs(math.sin(math.radians(degrees)))
    wider = (width * cos + height * sin - width) / 2
    taller = (width * sin + height * cos - height) / 2
    return Box(box.xmin - wider, box.ymin - taller, box.xmax + wider, box.ymax + taller, *box[4:])
