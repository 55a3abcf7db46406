"""Defines Field: what every kind of value must implement.

A value's life has these steps, each with an abstract method:

    a source's row ─ validate ─▶ transform ─▶ encode ─▶ a record ─ decode ─▶ a row again
                                                           └─ transform_view ─▶ a reader's element

The registry refuses a kind that lacks one, so none can be lost or left unmoved in silence.
Everything optional, such as class names, statistics and drawing, is in `capabilities`.
"""

from abc import abstractmethod
from collections.abc import Container
from typing import Any, ClassVar, Self

import msgspec

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, ViewBatch
from beam_pipeline.fields.elements import ElementGroup
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.stored import StoredDataset, StoredRecord

Names = tuple[str, ...]  # of a field's classes, attributes or targets, by number


class Field(msgspec.Struct, frozen=True, tag=True):
    """One kind of value. An instance is that kind as one source has it, such as 5 landmarks.

    Instances travel with the rows, so keep them small. Class methods work on a finished dataset,
    of which only the manifest is known.
    """

    # What its features can hold, by the names that layouts use. "x:" stands for any "x:NAME".
    contents: ClassVar[tuple[str, ...]] = ()
    # Whether every row's Annotations have a value. Every built-in layout then stores it.
    in_every_row: ClassVar[bool] = True
    in_every_source: ClassVar[bool] = False
    is_repeatable: ClassVar[bool] = False  # whether SourceInfo.fields may have several of it
    weight: ClassVar[int] = 1  # how many plain rows take as much memory as one of its rows
    # How the readers name and stack its contents. Without any, they give them under their keys.
    elements: ClassVar[tuple[ElementGroup, ...]] = ()

    # From a source to a record

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        """Returns the field as this source has it, or None if the source lacks the kind."""
        if cls.in_every_source:
            return cls()
        return next((field for field in info.fields if isinstance(field, cls)), None)

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        """Returns what `info` says, such as "no boxes", if a row has values that it leaves out.

        Every kind is asked, since such values would otherwise be dropped in silence.
        """
        return None

    @abstractmethod
    def validate(self, annotations: Annotations) -> Annotations:
        """Returns a row's annotations, with this field's value in a form that JSON can hold.

        Raises ValueError with what the row should have, such as "a mask for each box".
        """

    @abstractmethod
    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        """Returns how each of its contents is stored."""

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        """Returns the features, as key and content, that it adds to a built-in layout.

        `present` has the layout's own contents, and `prefix` starts most of its keys.
        """
        if not self.in_every_row:
            return {}
        return {prefix + content: content for content in self.contents}

    @abstractmethod
    def transform(self, row: DecodedRow) -> Any:
        """Returns a row's value, moved as its image is rotated, cropped, resized and padded.

        Raises Rejected to reject the row.
        """

    @abstractmethod
    def encode(self, content: str, batch: EncodeBatch) -> Column:
        """Returns each row's feature: an int, bytes, a list of either, or `packed` floats."""

    def summary(self, names: Names) -> str:
        """Returns its part of the line that lists a source's labels."""
        return ""

    def fingerprint(self) -> str:
        """Returns what shapes its stored values, beyond the rows, its names and its features."""
        return ""

    # From a record to a row again, for `convert DATASET OUT`, `extract` and `audit`

    @classmethod
    @abstractmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        """Returns what SourceInfo must declare for its decoded values, by argument name.

        A kind without an argument of its own returns {"fields": [an instance]}. The result is None
        if the dataset lacks the kind, and `decode` is then not called.
        """

    @classmethod
    @abstractmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        """Returns a record's values as a row of its stored image has them, fit for JSON.

        Each key is an attribute of `sources.records.lines.Line`, or else becomes a key of
        `Annotations.values`. Raises Rejected if the values contradict each other.
        """

    # From a record to a reader's element

    @classmethod
    @abstractmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        """Replaces its entries in `batch.values`, to follow a reader's crops, padding and flips.

        Both readers call it, so it may use only the functions of `batch.views.arrays`. It is
        called for every dataset, even one that lacks the kind.
        """

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        """Raises UsageError if a dataset's values could not follow its images in this view."""

    @classmethod
    def padding(cls, spec: FeatureSpec) -> Any:
        """Returns the value that pads a list of its own, if 0 would mislead. See also Element."""
        return None


class Stationary(Field, frozen=True):
    """A kind whose values stay the same wherever the image moves, such as a class or a caption.

    The encoder skips its `transform`, so its `encode` takes the values from `batch.rows`.
    """

    def transform(self, row: DecodedRow) -> None:
        return None

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        return None
