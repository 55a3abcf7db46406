"""Defines the public types in which a source gives its rows. `row_batch` holds checked ones."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol, runtime_checkable


class Box(NamedTuple):
    """A rectangle in pixels, measured from the image's top left corner."""

    xmin: float
    ymin: float
    xmax: float
    ymax: float
    label: str | int
    fields: Sequence[float] = ()  # one value for each of SourceInfo.box_fields


class Annotations(NamedTuple):
    """What a source says of an image beyond its label."""

    boxes: Sequence[Box] = ()
    landmarks: Sequence[float] = ()  # x, y, x, y, ...: the column and row of a pixel
    size: Sequence[int] | None = None  # the declared width and height
    identity: int | None = None
    source_id: str | None = None
    mtcnn: Sequence[float] = ()  # 4 offsets or 10 landmark values, as fractions of the image
    values: Mapping[str, Any] | None = None  # of SourceInfo.fields, each under its content
    mask: Any = None  # the path of an image of class numbers; see also `Row.image`
    instance_masks: Sequence[Any] = ()  # for each box: polygons, COCO's RLE, or an array of pixels
    keypoints: Sequence[Sequence[float]] = ()  # for each box: x, y, visibility, x, y, ...
    captions: Sequence[str] = ()
    columns: Mapping[str, Any] | None = None  # by name; None or nothing for a missing value


def with_boxes(annotations: Annotations, positions: Sequence[int]) -> Annotations:
    """Returns the annotations with only these boxes, and with their masks and keypoints."""
    masks, keypoints = annotations.instance_masks, annotations.keypoints
    return annotations._replace(
        boxes=[annotations.boxes[i] for i in positions],
        instance_masks=[masks[i] for i in positions] if len(masks) else masks,
        keypoints=[keypoints[i] for i in positions] if len(keypoints) else keypoints,
    )


class Row(NamedTuple):
    """One image, as its source lists it.

    `label` is a class name, a class number, a sequence of 0 and 1 for attributes, a sequence of
    names for tags, or one of floats for numeric targets. A row with a `problem` is rejected for
    that reason. With a `crop`, the record holds only that region: x0, y0, x1 and y1, in pixels of
    the upright image. The annotations are still those of the whole image.

    With an `image`, no file is read. It is an array of height×width or height×width×channels, in
    RGB order, or the bytes of an image file. The annotations' `mask` may then be an array too.
    """

    filename: str
    label: str | int | Sequence[float] | None = None
    split: str | None = None
    problem: str | None = None
    annotations: Annotations | None = None
    folder: str = ""  # between the image folder and `filename`; not stored in the record
    crop: Sequence[float] | None = None
    image: Any = None


@dataclass(frozen=True, kw_only=True)
class SourceInfo:
    """What holds for all rows of a source."""

    description: str = "a custom source"
    label_type: str | None = None  # "class", "attributes", "tags", "number", or None
    names: Sequence[str] = ()  # of the attributes or targets, or of the classes by number
    images: Sequence[str] = ()  # the folders where relative paths may start, likeliest first
    boxes: bool = False
    box_names: Sequence[str] = ()  # of the boxes' classes by number; "" for an unused number
    box_fields: Sequence[str] = ()
    landmarks: int = 0
    identity: bool = False
    layout: str | None = None  # the layout to use when the caller names none
    fields: Sequence[Any] = ()  # for this package's own formats: kinds without a place above
    reading: Sequence[str] = ()  # lines that say how the source was read, and what was not used
    masks: bool = False
    mask_names: Sequence[str] = ()  # of the masks' classes by number
    mask_colors: Sequence[Sequence[int]] = ()  # the red, green and blue of each, if masks are RGB
    mask_folder: str = ""  # where the masks' relative paths start, if not with the images'
    instance_masks: bool = False
    keypoints: Sequence[str] = ()  # their names
    fractions: bool = False  # whether boxes, polygons and keypoints run from 0 to 1, not in pixels
    captions: bool = False
    columns: Mapping[str, Any] = field(default_factory=dict)  # each one's type, such as list[int]
    mask_values: str | None = None  # as --mask-values, when the caller gives none
    flip_idx: Sequence[int] = ()  # for this package's own formats: each keypoint's mirror image
    # For this package's own formats: label options as they came out, for the manifest to record.
    resolved_options: Mapping[str, Any] = field(default_factory=dict)
    # For this package's own formats: the integer that became class 1, where run lengths have such.
    first_mask_label: int | None = None
    # For this package's own tables: the conditions of --where that they apply, and their columns.
    applied_conditions: Sequence[Any] = ()
    table_columns: Sequence[str] = ()
    custom_layout: Any = None  # for this package's own datasets: the Layout, if it is not built in


@runtime_checkable
class Source(Protocol):
    """A list of labelled images. Pass one as `Config.source` to convert a format of your own."""

    def info(self) -> SourceInfo:
        """Returns what holds for all rows."""

    def rows(self) -> Iterable[Row]:
        """Yields the rows, in the same order at every call."""
