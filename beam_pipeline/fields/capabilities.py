"""What a kind of value may do beyond the duties of a Field. It inherits from those that apply."""

from abc import abstractmethod
from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.geometry import Scale, Size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.batches import EncodeBatch, ViewBatch
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import ImageSize, Values
from beam_pipeline.fields.validation import AllRows, ValidationWarning

Counts = dict[str, Any]  # by name: a number, or a number for each class


class HasNames(Field, frozen=True):
    """A kind with named classes, attributes or targets, numbered once all rows have been read."""

    noun: ClassVar[str]  # for one of its names, such as "box class"
    names_key: ClassVar[str]  # under which the catalog and the manifest keep the names
    takes_classes: ClassVar[bool] = False  # whether --classes can choose the names
    # Whether its rows list their classes, so that a selection can be applied as they are numbered.
    lists_classes: ClassVar[bool] = True
    class_content: ClassVar[str | None] = None  # the content that holds the names' numbers
    reserved_names: ClassVar[int] = 0  # how many of its first names no integer label can mean

    def class_labels(self, rows: RowBatch) -> set[Any]:
        """Returns the class names or numbers that occur in these rows."""
        return set()

    def integer_labels(self, labels: set[Any], info: SourceInfo) -> Mapping[Any, int]:
        """Returns the integer that the source wrote, for each of the `labels` that has no name."""
        return {}

    @abstractmethod
    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        """Returns the final field, its names, and the number of each label.

        `labels` are the `class_labels` of all rows, and `chosen` are the names from --classes.
        """

    def with_name_count(self, count: int) -> Self:
        """Returns the field for another number of names."""
        return self

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        """Gives `rows` new columns with class numbers. The old columns are shared: leave them."""

    def summary(self, names: Names) -> str:
        used = [name for name in names if name]
        return f"{counted(len(used), self.noun)} ({listed(used, 6)})"

    @classmethod
    def names_in(cls, manifest: Manifest) -> Names:
        """Returns the names in a finished dataset, or none if it lacks this kind."""
        return getattr(manifest, cls.names_key, ())


class Conflict(NamedTuple):
    """Why a source's values cannot be added to a dataset."""

    cause: str  # follows the words "holds a dataset"
    suggestion: str


class HasChecks(Field, frozen=True):
    """A kind that checks a source, its options, and the dataset that it would join."""

    def validation_warnings(
        self, rows: AllRows, info: SourceInfo, names: Names, chosen: bool
    ) -> Iterable[ValidationWarning]:
        """Returns signs that the source was misread. Raises UsageError if it cannot be right.

        `chosen` says whether the classes were named by the user or by a base dataset.
        """
        return ()

    def refuses_classes(self) -> bool:
        """Returns whether it forbids --classes, because it needs the source's own numbers."""
        return False

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        """Returns what a layout with the `wanted` contents needs of this kind and `fields` lack."""
        return None

    def conflict_with(self, manifest: Manifest) -> Conflict | None:
        """Returns what keeps its values from being added to this dataset, if anything does."""
        return None

    @classmethod
    def is_own_rejection(cls, reason: str) -> bool:
        """Returns whether a row with this reason was rejected for a value of this kind."""
        return False


class Adapted(NamedTuple):
    """A field that was changed to match a dataset, with messages about the differences."""

    field: Field
    dropped: str | None = None  # about what the source has and the dataset lacks
    filled: str | None = None  # about what the dataset has and the source lacks


class Adaptable(Field, frozen=True):
    """A kind with optional parts, in which a source may differ from the dataset that it joins."""

    @abstractmethod
    def adapted_to(self, manifest: Manifest) -> Adapted:
        """Returns the field that stores the dataset's optional parts, and no others."""


class CountKeys(NamedTuple):
    """Where the counts for each of a field's names are kept and shown."""

    in_tally: str
    in_split: str  # the attribute of the manifest's Split
    heading: str  # in the output of `inspect`


class HasStatistics(Field, frozen=True):
    """A kind that adds counts, names or files to a dataset, or remarks to a conversion's report."""

    counted: ClassVar[CountKeys | None] = None  # if `count` has a number for each name
    counted_from: ClassVar[tuple[str, ...]] = ()  # `count_stored` needs any one of these contents

    def count(self, batch: EncodeBatch) -> Counts:
        """Returns a batch's counts. Their sums over all batches go to `describe`."""
        return {}

    @classmethod
    def count_stored(cls, values: Values, manifest: Manifest) -> Counter[str]:
        """Returns what one stored record has added to the `counted` numbers, by name."""
        return Counter()

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        """Returns the positions of rows to warn of, by words that can follow "3 images"."""
        return {}

    def countable(self, names: Names) -> int:
        """Returns a bound: every class number that it counts is less."""
        return len(names)

    def name_of(self, names: Names, number: int) -> str:
        """Returns the name under which the manifest lists the count of a class."""
        return names[number]

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        """Returns its entries in the manifest. Each needs a key with a default in `Manifest`."""
        return {}

    def files(self, names: Names, first_class: int) -> dict[str, bytes]:
        """Returns the files to write beside the shards, by name."""
        return {}

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        """Returns lines to print at the end of a conversion."""
        return []


class Raster(NamedTuple):
    """A content that holds pixels of the same scene as the main image's."""

    content: str
    is_mask: bool  # then its values are never blended, and keep their type
    outside: int = 0  # the value around a padded mask
    scale: Scale | None = None  # that of a paired image; any other has the main image's size


class HasPixels(Field, frozen=True):
    """A kind that stores images or masks. The readers decode, crop and flip those themselves."""

    @classmethod
    @abstractmethod
    def rasters(cls, manifest: Manifest) -> list[Raster]:
        """Returns the contents that would hold its pixels. A dataset need not have them."""

    @classmethod
    def transform_view(cls, batch: ViewBatch) -> None:
        return None

    def pixels_of(self, value: Any) -> Any:
        """Returns what its `transform` gave as an array, for the sample of a user's transform."""
        raise UsageError(f"A transform cannot be given the values of {type(self).__name__}.")


class Replaceable(Field, frozen=True):
    """A kind of geometry that a user's transform may replace, along with the image."""

    @abstractmethod
    def replaced(
        self, annotations: Annotations, values: Values, size: Size, first_class: int
    ) -> Annotations:
        """Returns the annotations with its `values`, which are arrays of what a record stores.

        `size` is that of the new image. Raises Rejected if the values contradict each other.
        """


class Drawable(Field, frozen=True):
    """A kind that `preview` shows, and that `verify --decode` checks in doing so."""

    @classmethod
    @abstractmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        """Adds a record's value to its sketch. It is called even if the dataset lacks the kind."""


class HasForeignForm(Field, frozen=True):
    """A kind of geometry that other tools' records hold too, and that needs no manifest."""

    @classmethod
    @abstractmethod
    def decode_geometry(cls, values: Values, image_size: ImageSize) -> dict[str, Any]:
        """Returns what `decode` does, or nothing if `values` lack the kind."""
