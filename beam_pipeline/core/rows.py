"""What a label source yields, and what the pipeline makes of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol, runtime_checkable

LABEL_TYPES = ("class", "attributes", "number")


class Box(NamedTuple):
    """A rectangle in pixels, measured from the picture's top left corner."""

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
    mtcnn: Sequence[float] = ()  # 4 offsets or 10 landmark values, as fractions of the picture


class Row(NamedTuple):
    """One image, as its source lists it.

    `label` is a class name, a class number, a sequence of 0 and 1 for attributes, or a sequence
    of floats for numeric targets. A row with a `problem` is rejected for that reason.
    """

    filename: str
    label: str | int | Sequence[float] | None = None
    split: str | None = None
    problem: str | None = None
    annotations: Annotations | None = None
    folder: str = ""  # between the image folder and `filename`; not stored in the record


@dataclass(frozen=True, kw_only=True)
class SourceInfo:
    """What holds for all rows of a source."""

    description: str = "a custom source"
    label_type: str | None = None  # one of LABEL_TYPES, or None for no labels
    names: Sequence[str] = ()  # of the attributes or targets, or of the classes by number
    images: Sequence[str] = ()  # the folders where relative paths may start, likeliest first
    boxes: bool = False
    box_names: Sequence[str] = ()  # of the boxes' classes by number; "" for an unused number
    box_fields: Sequence[str] = ()
    landmarks: int = 0
    identity: bool = False
    layout: str | None = None  # the layout to use when the caller names none


@runtime_checkable
class Source(Protocol):
    """A list of labelled images. Pass one as `Config.source` to convert a format of your own."""

    def info(self) -> SourceInfo: ...

    def rows(self) -> Iterable[Row]:
        """The rows, in the same order at every call."""


@dataclass(frozen=True)
class Schema:
    """The shape of a source's labels: all that is needed to choose a record's features."""

    label_type: str | None = None
    label_size: int = 0  # how many classes, attributes or targets
    boxes: bool = False
    box_fields: tuple[str, ...] = ()
    landmarks: int = 0
    identity: bool = False
    layout: str = "standard"

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Schema":
        return cls(**{**data, "box_fields": tuple(data["box_fields"])})


class Entry(NamedTuple):
    """A checked row, ready to encode.

    `label` is a class number from 0, a string of "0" and "1" for attributes, or a list of floats.
    Each box's label is a class number from 0, named by the same position in `box_names`.
    """

    id: int
    filename: str
    path: str
    label: Any
    class_name: str | None
    split: str
    problem: str | None
    annotations: Annotations | None
    box_names: Sequence[str]
    schema: Schema
