"""Fields whose values are image files. A row holds only references, which workers then read."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Protocol

from beam_pipeline.core.errors import Rejected
from beam_pipeline.fields.capabilities import HasPixels
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.storage.archives.fetching import Location


class MediaRef(NamedTuple):
    """Where the bytes of an image are.

    Without a `location`, `path` names a file. With one, the bytes are a range of a larger file, a
    Parquet cell, or in memory, and `path` serves only to name them.
    """

    path: str
    location: Location | None = None


class MediaFile(NamedTuple):
    """An image file that has been read."""

    path: str  # it may have another extension than the path that was asked for
    data: bytes
    signature: int


NO_FILE = MediaFile("", b"", 0)  # in a row that holds the value itself, such as a painted mask


class MediaField(HasPixels, frozen=True):
    """A field with an image file for each row. A schema's first one is the main image."""

    folder_key: ClassVar[str] = "images"  # the Catalog's attribute that has its folder
    # Whether a file that differs only in its extension may stand in for a missing one.
    may_substitute: ClassVar[bool] = False

    @abstractmethod
    def paths(self, rows: RowBatch, folder: str) -> Sequence[str | None]:
        """Returns the path of each row's file, or None for a row that has none."""

    def unwrap(self, file: MediaFile) -> MediaFile:
        """Returns the image, where a file only wraps one. Raises Rejected."""
        return file

    def rejection(self, path: str, cause: Rejected) -> Rejected:
        """Returns the reason for rejecting a row whose file cannot be read or decoded."""
        return cause


class Decoder(Protocol):
    """Decodes files so that a bad one cannot harm the process. See `encode.decode_guard`."""

    def survey(self, data: bytes) -> Any:
        """Returns the route by which `convert` decodes an image. Raises Rejected."""

    def convert(self, data: bytes, route: Any) -> Any:
        """Returns an `images.convert.StoredImage`, by the job's image options. Raises Rejected."""

    def read_mask(self, data: bytes) -> Any:
        """Returns an `images.masks.Mask`, with the values as stored. Raises Rejected."""

    def read_paired(self, data: bytes) -> Any:
        """Returns an `images.paired.PairedImage`. Raises Rejected."""


class CompanionField(MediaField, frozen=True):
    """A media field beside the main image, such as a mask. It must follow where that one moves."""

    @abstractmethod
    def load(self, data: bytes, decoder: Decoder) -> Any:
        """Returns its file, decoded, which `transform` gets as `row.media`. Raises Rejected."""

    def media_of(self, pixels: Any, before: Any) -> Any:
        """Undoes `pixels_of`: returns what `load` would, in place of what it did `before`."""
        raise NotImplementedError
