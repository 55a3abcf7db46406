"""What a kind of value must say for itself. Every method has a default that does nothing."""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol, Self, TypeAlias

import msgspec

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, Size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.views import ViewOptions, Views
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.rows import Annotations, RowBatch, SourceInfo

if TYPE_CHECKING:
    from beam_pipeline.images.masks import Mask

Column: TypeAlias = Sequence[Any]  # one value for each row
Counts: TypeAlias = dict[str, Any]  # by name: a number, or a number for each class
Names: TypeAlias = tuple[str, ...]
Values: TypeAlias = Mapping[str | None, Any]  # a stored record's values, by content


class Batch(NamedTuple):
    """Some sound rows as columns, with what became of their images."""

    ids: Sequence[int]
    filenames: Sequence[str]
    labels: Column
    class_names: Sequence[str | None]
    annotations: Sequence[Annotations]
    box_names: Sequence[Sequence[str]]
    formats: Sequence[str]
    frames: Sequence[Frame]
    image: ImageOptions
    first_class: int
    rendered: Mapping[type, Column] = {}  # by the kinds that render


class Subject(NamedTuple):
    """One row, once its image is decoded."""

    annotations: Annotations
    frame: Frame
    orientation: int  # of the image's file
    mask: "Mask | None"


class Rank(IntEnum):
    """A training's target is all elements of MASK and above, or else the highest one."""

    TEXT = 0
    LABEL = 1
    MASK = 2
    BOXES = 3


class Element(NamedTuple):
    """What a reader gives as `name`: one content, or several stacked on a last axis."""

    name: str
    contents: tuple[str, ...]
    padding: int | None = None  # for a batch that may not be ragged
    follows_dtype: bool = False  # whether floats take the type that the caller asks of images
    rank: Rank = Rank.LABEL
    each: str = ""  # the manifest's key for names, if every box has one value for each of them


class ViewBatch(NamedTuple):
    """A batch of stored values, by content, as a reader crops or mirrors its images."""

    manifest: Manifest
    options: ViewOptions
    views: Views
    values: dict[str | None, Any]  # lists are joined into one; all else has a row for each image
    rows: Mapping[str | None, Any]  # of a list: the image of each value
    kept: dict[str | None, Any]  # of a list: a flag for each value, if some may go


class ValidationWarning(NamedTuple):
    """A sign that a source was misread. The message ends with a suggestion."""

    message: str
    is_likely_wrong: bool = False  # whether it is likelier wrong than right


class AllRows(Protocol):
    """What can be asked of a whole source, once its classes are numbered."""

    @property
    def usable(self) -> int:
        """How many rows have no problem."""

    def classes_present(self) -> list[int]: ...

    def annotations(self) -> Iterable[Annotations]:
        """It costs a pass over the parts."""


ElementGroup: TypeAlias = tuple[Element, ...]  # given whole, or not at all


@dataclass
class Sketch:
    """What to draw with an image. Coordinates are fractions of it."""

    caption: list[str] = field(default_factory=list)
    boxes: list[tuple[float, float, float, float, str]] = field(default_factory=list)
    points: Sequence[float] = ()
    size: Size = (0, 0)  # of the image
    texts: Sequence[str] = ()  # too long for a line
    keypoints: Sequence[tuple[float, float, int]] = ()  # with 1 for hidden and 2 for visible
    instance_masks: Sequence[Any] = ()  # an array for each box
    mask: Any = None  # an array of class numbers
    legend: Mapping[int, str] = field(default_factory=dict)  # its classes; all else is ignored


class Field(msgspec.Struct, frozen=True, tag=True):
    """One kind of value, in the shape that a source has it. It travels with rows: keep it small."""

    contents: ClassVar[tuple[str, ...]] = ()  # for features to hold; "x:" stands for any "x:NAME"
    noun: ClassVar[str] = ""  # for one of its names, if it has names
    names_key: ClassVar[str] = ""  # under which the catalog keeps those
    takes_classes: ClassVar[bool] = False  # whether --classes can choose them
    in_every_row: ClassVar[bool] = True  # of annotations; then every built-in layout stores it
    in_every_source: ClassVar[bool] = False
    renders: ClassVar[bool] = False  # whether its column comes from `render`
    weight: ClassVar[int] = 1  # as how many plain rows one of its rows counts in memory
    counted: ClassVar[tuple[str, str, str] | None] = None  # by name: in a tally, a split, a report
    class_content: ClassVar[str | None] = None  # the content that holds the numbers of its names
    elements: ClassVar[tuple[ElementGroup, ...]] = ()

    # Listing

    def refuses_classes(self) -> bool:
        """Whether it forbids --classes, since it needs the source's own numbers."""
        return False

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        """The field as this source has it, if it does."""
        given = (found for found in info.fields if isinstance(found, cls))
        return cls() if cls.in_every_source else next(given, None)

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        """What `info` says of every row, if this row is not so."""
        if not cls.in_every_row or not any(isinstance(given, cls) for given in info.fields):
            return None
        return next((name for name in cls.contents if name not in (found.values or ())), None)

    def tidy(self, found: Annotations) -> Annotations:
        """In a form that JSON holds. A ValueError says what the row lacks."""
        return found

    def class_labels(self, rows: RowBatch) -> set[Any]:
        """The names or numbers of classes that a part's rows have."""
        return set()

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        """From the `class_labels` of all parts. Gives the settled field, and its names too."""
        return self, (), Numbering()

    def resized(self, names: int) -> Self:
        """For another number of names."""
        return self

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        """Replaces the columns of a part that hold classes, and changes none in place."""

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        """Raises UsageError for what cannot be right."""
        return ()

    def summary(self, names: Names) -> str:
        """For the line that lists a source's labels."""
        used = [*filter(None, names)]
        return f"{counted(len(used), self.noun)} ({listed(used, 6)})" if self.noun else ""

    def fingerprint(self) -> str:
        """What shapes its values, beyond the rows, its names and its features."""
        return ""

    # Choosing features

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        """How each content that it can give is stored."""
        return {}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        """The features, as key and content, that it adds to a built-in layout."""
        return {prefix + content: content for content in self.contents if self.in_every_row}

    @classmethod
    def unmet(cls, layout: str, wanted: Container[str], fields: "Sequence[Field]") -> str | None:
        """What a layout with the `wanted` contents needs of this kind, if `fields` lack it."""
        return None

    # Encoding

    def render(self, subject: Subject) -> Any:
        """Its value in one row. Unlike `column`, it may raise Rejected."""

    def column(self, batch: Batch) -> Column:
        """Its value in each row, moved with the image."""
        return batch.rendered.get(type(self), ())

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        """For each row an int, bytes, or a sequence of either. Floats are given by `packed`."""
        return column

    def count(self, column: Column) -> Counts:
        """What is summed over the rows, for `describe` and `counted`."""
        return {}

    def notes(self, column: Column) -> dict[str, list[int]]:
        """The rows that the user should hear of, by words that can follow "3 images"."""
        return {}

    # Describing a dataset

    def countable(self, names: Names) -> int:
        """The numbers that it counts by name lie below this."""
        return len(names)

    def name_of(self, names: Names, number: int) -> str:
        return names[number]

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        """Its entries in the manifest. Each needs a key, with a default, in `Manifest`."""
        return {}

    def files(self, names: Names, first_class: int) -> dict[str, bytes]:
        """Files that go beside the shards."""
        return {}

    # Reading a dataset

    @classmethod
    def names_in(cls, manifest: Manifest) -> Names:
        """Nothing if the dataset lacks this kind."""
        return getattr(manifest, cls.names_key, ())

    @classmethod
    def check_view(cls, manifest: Manifest, options: ViewOptions) -> None:
        """Raises UsageError if a dataset's values could not follow its images."""

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        """Replaces its values, with the functions of `batch.views.arrays`."""

    @classmethod
    def padding(cls, spec: FeatureSpec) -> Any:
        """What fills up a list of its own that is no Element, if 0 would mislead."""

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        """Lines for the end of a conversion."""
        return []

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        """Adds a stored record's value to its preview."""

    @classmethod
    def draw_foreign(cls, by_key: Mapping[str, Any], sketch: Sketch) -> None:
        """Draws another tool's record, by the usual keys."""
