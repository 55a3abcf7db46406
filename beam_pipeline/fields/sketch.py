"""Defines Sketch, in which the fields collect what `preview` draws with an image."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.geometry import Size


@dataclass
class Sketch:
    """What to draw with an image. Coordinates are fractions of its size."""

    caption: list[str] = field(default_factory=list)
    boxes: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    points: Sequence[float] = ()  # x, y, x, y, ...
    size: Size = (0, 0)  # of the image
    texts: Sequence[str] = ()  # those too long for a line of the caption
    keypoints: Sequence[tuple[float, float, int]] = ()  # with 1 for hidden and 2 for visible
    instance_masks: Sequence[Any] = ()  # an array for each box
    mask: Any = None  # an array of class numbers
    legend: Mapping[int, str] = field(default_factory=dict)  # the mask's classes to show
