"""What a field is handed in order to move and encode its values: by the encoder, or by a reader."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import msgspec

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.rows import Annotations

T = TypeVar("T")
Column = Sequence[Any]  # one value for each row


class ListedRow(Protocol):
    """What fields see of a `catalog.CheckedRow`, which is defined above them."""

    @property
    def id(self) -> int: ...
    @property
    def filename(self) -> str: ...
    @property
    def label(self) -> Any: ...
    @property
    def class_name(self) -> str | None: ...
    @property
    def box_names(self) -> Sequence[str]: ...


class DecodedRow(msgspec.Struct):
    """A valid row, with what became of its main image.

    It is a Struct because one is made for every image, and a NamedTuple takes far longer to make.
    """

    listed: ListedRow
    annotations: Annotations  # empty if the row has none
    frame: Frame  # how the source's coordinates reach the stored image
    format: str  # in which the image is stored: raw, jpeg or png
    orientation: int  # the EXIF orientation of the image's file
    media: Any = None  # in the `transform` of a CompanionField: its own file, decoded
    shared: dict[Any, Any] | None = None  # with the other tiles or crops of its image
    sha256: bytes = b""  # of the stored image, in hexadecimal, if the layout has that


def once(shared: dict[Any, Any] | None, key: Any, compute: Callable[..., T], *arguments: Any) -> T:
    """Returns `compute(*arguments)`, which runs only once for the rows that have this `shared`."""
    if shared is None:
        return compute(*arguments)
    if key not in shared:
        try:
            shared[key] = compute(*arguments)
        except Rejected as reason:
            shared[key] = Rejected(*reason.args)
    if isinstance(shared[key], Rejected):
        raise Rejected(*shared[key].args)  # a new one, since a traceback would hold the rows
    result: T = shared[key]
    return result


class EncodeBatch(NamedTuple):
    """The rows that are encoded together, as one field sees them."""

    rows: Sequence[DecodedRow]
    values: Column  # what this field's `transform` returned for each row; empty if it is Stationary
    image: ImageOptions
    first_class: int  # the number to store for the first class


class ViewBatch(NamedTuple):
    """A batch of stored values, by content, whose images a reader crops, pads or flips."""

    manifest: Manifest
    options: ViewOptions
    views: Views
    # The lists of all images are joined into one. Any other value has a row for each image.
    values: dict[str | None, Any]
    rows: Mapping[str | None, Any]  # for a list: the number of each value's image
    kept: dict[str | None, Any]  # for a list: a field may set a flag for each value, to drop some
