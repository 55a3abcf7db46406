"""Cuts one row into several: a row for each tile of its image, or for each of its boxes."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.geometry import Frame, Size, frame_for, place
from beam_pipeline.core.messages import listed
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.regions import Region, tile_starts
from beam_pipeline.fields.boxes import BOX_SIDES, MIN_SIDE, Boxes
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.classes import Classes
from beam_pipeline.fields.declared_size import declared_size
from beam_pipeline.fields.instances import InstanceMasks
from beam_pipeline.fields.keypoints import Keypoints
from beam_pipeline.fields.label import label_of
from beam_pipeline.fields.layouts import LAYOUTS, Layout
from beam_pipeline.fields.masks import Masks
from beam_pipeline.fields.regions import in_region
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.rows import Annotations, Box, with_boxes

_Corners = tuple[float, float, float, float]
# A side that is this near to a whole pixel is on it. Fractions are written with few digits.
_PIXEL_SLACK = 0.01
_SHARE_SLACK = 1e-6


class Piece(NamedTuple):
    """The label and the annotations of one tile or crop."""

    label: Any
    annotations: Annotations


class Cut(NamedTuple):
    """What one row is cut into."""

    pieces: list[Piece]
    empty_tiles: int = 0  # that are left out, for having no box
    lost_boxes: int = 0  # that are in no piece


def has_boxes(catalog: Catalog) -> bool:
    """Returns whether a source's rows have boxes."""
    return any(isinstance(field, Boxes) for field in catalog.schema.fields)


def count_tiles(size: Size, options: ImageOptions) -> int:
    """Returns how many tiles an upright image of this size has."""
    columns, rows = _grid(size, options)
    return len(columns) * len(rows)


def _grid(size: Size, options: ImageOptions) -> tuple[list[int], list[int]]:
    """Returns the left side of each column of tiles, and the top of each row."""
    (width, height), (tile_height, tile_width) = size, options.tile_sides
    return (
        tile_starts(width, tile_width, options.overlap),
        tile_starts(height, tile_height, options.overlap),
    )


class Cutter:
    """Cuts the rows of one source by --tile or --crop-boxes.

    Args:
        keeps_empty: Whether a tile without a box is kept.
        layout: The one that the user chose, if any.

    Attributes:
        catalog: Describes the rows that result.
    """

    def __init__(
        self,
        catalog: Catalog,
        options: ImageOptions,
        keeps_empty: bool,
        layout: str | Layout | None,
    ) -> None:
        self._options, self._fractions = options, catalog.schema.fractions
        self._needs_a_box = has_boxes(catalog) and not keeps_empty
        self._class_of_box: dict[int, int] | None = None  # unless the rows keep their own labels
        self._keeps_box = False
        self.catalog = self._catalog_of_crops(catalog, layout) if options.crop_boxes else catalog

    def cut(self, label: Any, annotations: Annotations, size: Size, orientation: int) -> Cut:
        """Cuts a row whose upright image has this `size`. Raises Rejected if it lists another."""
        whole = place(size, None, None, "stretch")
        frame = frame_for(declared_size(annotations), whole, orientation)
        frame = frame.for_fractions() if self._fractions else frame
        corners = [_corners_in_image(box, frame) for box in annotations.boxes]
        # An evaluator takes records with one source_id for one image, so each gets its own.
        annotations = annotations._replace(source_id=None)
        cut = self._crops if self._options.crop_boxes else self._tiles
        return cut(label, annotations, corners, size)

    def _tiles(
        self, label: Any, annotations: Annotations, corners: list[_Corners | None], size: Size
    ) -> Cut:
        (lefts, tops), (height, width) = _grid(size, self._options), self._options.tile_sides
        least_share = self._options.visible_share - _SHARE_SLACK
        boxes_by_tile: dict[tuple[int, int], list[int]] = {}
        for position, box in enumerate(corners):
            if box is None:
                continue
            columns = _overlapping(box[0], box[2], lefts, width)
            rows = _overlapping(box[1], box[3], tops, height)
            for (top, y_share), (left, x_share) in product(rows, columns):
                if x_share * y_share >= least_share:
                    boxes_by_tile.setdefault((top, left), []).append(position)

        pieces = []
        for top, left in sorted(boxes_by_tile) if self._needs_a_box else product(tops, lefts):
            own = with_boxes(annotations, boxes_by_tile.get((top, left), ()))
            region = (left, top, left + width, top + height)
            pieces.append(Piece(label, in_region(own, region, size)))
        placed = {position for positions in boxes_by_tile.values() for position in positions}
        return Cut(pieces, len(lefts) * len(tops) - len(pieces), len(corners) - len(placed))

    def _crops(
        self, label: Any, annotations: Annotations, corners: list[_Corners | None], size: Size
    ) -> Cut:
        pieces, without_boxes = [], with_boxes(annotations, ())
        for position, box in enumerate(corners):
            if box is None:
                continue
            if self._class_of_box is not None:
                label = self._class_of_box[int(annotations.boxes[position].label)]
            own = with_boxes(annotations, [position]) if self._keeps_box else without_boxes
            region = _with_margin(box, self._options.margin_share, size)
            pieces.append(Piece(label, in_region(own, region, size)))
        return Cut(pieces, lost_boxes=len(corners) - len(pieces))

    def _catalog_of_crops(self, catalog: Catalog, layout: str | Layout | None) -> Catalog:
        """Returns a catalog in which the boxes' classes are the labels, unless there are some."""
        schema, names = catalog.schema, dict(catalog.names)
        boxes = next((field for field in schema.fields if isinstance(field, Boxes)), None)
        if boxes is None:
            raise UsageError(
                f"--crop-boxes needs boxes, but the source is {catalog.description}, and has none. "
                "A list of boxes can be joined with --boxes."
            )
        fields = list(schema.fields)
        if label_of(fields):
            lines = ["Each crop keeps its image's label."]
        else:
            used = [number for number, name in enumerate(names[Boxes.names_key]) if name]
            self._class_of_box = {number: label for label, number in enumerate(used)}
            names[Classes.names_key] = tuple(filter(None, names[Boxes.names_key]))
            fields.append(Classes(len(used)))
            fields.sort(key=lambda field: KINDS.index(type(field)))
            lines = ["Each crop's label is the class of its box."]

        layout = LAYOUTS[layout] if isinstance(layout, str) else layout
        belongs_to_box = any(isinstance(field, InstanceMasks | Keypoints) for field in fields)
        self._keeps_box = belongs_to_box or bool(layout and layout.has(*BOX_SIDES))
        if not self._keeps_box:
            fields.remove(boxes)
            del names[Boxes.names_key]
            if schema.layout == "detection":
                has_masks = any(isinstance(field, Masks) for field in fields)
                schema = replace(schema, layout="segmentation" if has_masks else "standard")
            if boxes.further:
                lines[0] += f" Not stored: the boxes' {listed(boxes.further)}."
        return replace(
            catalog,
            schema=replace(schema, fields=tuple(fields)),
            names=names,
            source_summary=(*catalog.source_summary, *lines),
        )


def _corners_in_image(box: Box, frame: Frame) -> _Corners | None:
    """Returns the part of a box that lies in the upright image, or None if it has no area."""
    width, height = frame.placement.source
    x0, y0 = frame.upright(box.xmin, box.ymin)
    x1, y1 = frame.upright(box.xmax, box.ymax)
    left, right = max(min(x0, x1), 0), min(max(x0, x1), width)
    top, bottom = max(min(y0, y1), 0), min(max(y0, y1), height)
    is_inverted = box.xmax <= box.xmin or box.ymax <= box.ymin
    if is_inverted or min(right - left, bottom - top) < MIN_SIDE:
        return None
    return left, top, right, bottom


def _overlapping(
    low: float, high: float, starts: Sequence[int], side: int
) -> Iterator[tuple[int, float]]:
    """Yields the start of each tile that a span reaches into, and the share of the span in it."""
    for start in starts[bisect_right(starts, low - side) : bisect_left(starts, high)]:
        length = min(high, start + side) - max(low, start)
        if length >= min(_PIXEL_SLACK, high - low):
            yield start, length / (high - low)


def _with_margin(box: _Corners, margin: float, size: Size) -> Region:
    """Returns the whole pixels of the image that cover a box and its margin."""
    spans = []
    for low, high, side in zip(box[:2], box[2:], size, strict=True):
        extra = margin * (high - low)
        start = min(max(0, math.floor(low - extra + _PIXEL_SLACK)), side - 1)
        end = max(min(side, math.ceil(high + extra - _PIXEL_SLACK)), start + 1)
        spans.append((start, end))
    (left, right), (top, bottom) = spans
    return left, top, right, bottom
