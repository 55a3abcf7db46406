"""A row that stands for one region of its image: a tile, a box's crop, or a `Row.crop`.

The row keeps its image's name and coordinates. The region travels in `Annotations.values`, so
fingerprints and row digests hold it. Every field follows it as it follows any other crop.
"""

import math
from typing import Any

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.regions import Region, with_region
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations

_REGION = "region"
_MEASURED_SIZE = "measured_size"  # of the upright image, where planning chose the region by it


def region_of(annotations: Annotations | None) -> Region | None:
    """Returns the region that a row stands for, or None if that is its whole image."""
    return annotations.values.get(_REGION) if annotations and annotations.values else None


def check_measured_size(annotations: Annotations, size: Size) -> None:
    """Raises Rejected if a row's image had another size when its region was chosen."""
    planned = annotations.values.get(_MEASURED_SIZE) if annotations.values else None
    if planned and tuple(planned) != size:
        raise Rejected(
            f"it is {size[0]}×{size[1]}, but was {planned[0]}×{planned[1]} by its header when the "
            "job was planned"
        )


def in_region(annotations: Annotations, region: Region, size: Size | None = None) -> Annotations:
    """Returns the annotations of a row that stands for `region`, in an image of this `size`."""
    values = {**(annotations.values or {}), _REGION: list(region)}
    if size:
        values[_MEASURED_SIZE] = list(size)
    return annotations._replace(values=values)


def has_regions(rows: RowBatch) -> bool:
    """Returns whether any of the rows stands for a region."""
    return any(map(region_of, rows.annotations.values()))


def record_names(rows: RowBatch) -> list[str]:
    """Returns the name that each row's record has."""
    names = list(rows.filenames)
    for row, annotations in rows.annotations.items():
        names[row] = with_region(names[row], region_of(annotations))
    return names


def checked_crop(crop: Any) -> Region:
    """Returns a `Row.crop` in whole pixels. Raises ValueError with what it should be."""
    try:
        left, top, right, bottom = crop
        region = [math.floor(left), math.floor(top), math.ceil(right), math.ceil(bottom)]
    except (TypeError, ValueError, OverflowError):
        raise ValueError("four numbers: x0, y0, x1 and y1") from None
    if right <= left or bottom <= top:
        raise ValueError("x0, y0, x1 and y1, with x1 above x0 and y1 above y0")
    if 0 < max(right, bottom) <= 1 and not all(side == int(side) for side in crop):
        raise ValueError("pixels, and not fractions of the image")
    if (region[2] - region[0]) * (region[3] - region[1]) > limits.MAX_PIXELS:
        raise ValueError(f"at most {limits.MAX_PIXELS:,} pixels")
    return region
