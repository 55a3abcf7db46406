"""What fields use to judge whether a whole source was read rightly."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple, Protocol

from beam_pipeline.core.errors import UsageError
from beam_pipeline.fields.rows import Annotations


class ValidationWarning(NamedTuple):
    """A sign that a source was misread. The message ends with a suggestion."""

    message: str
    is_likely_wrong: bool = False  # whether the source is likelier misread than not


class AllRows(Protocol):
    """What can be asked of a whole source, once its classes are numbered."""

    @property
    def usable(self) -> int:
        """The number of rows that have no problem."""

    def classes_present(self) -> list[int]:
        """Returns the numbers of the classes that some row has."""

    def annotations(self) -> Iterable[Annotations]:
        """Yields the rows' annotations, which costs a pass over the partitions."""


def refuse_fractions(noun: str, shapes: Sequence[Sequence[float]]) -> None:
    """Raises UsageError if most shapes look like fractions of the image, not pixels.

    Read as pixels, they would all lie in the image's first pixel.
    """
    tiny = [shape for shape in shapes if max(shape) < 1.5 and any(0 < side < 1 for side in shape)]
    nonzero = sum(map(any, shapes))
    if 2 * len(tiny) > nonzero:
        raise UsageError(
            f"The {noun} look like fractions of their images, as in {list(tiny[0][:4])}, but they "
            "must be pixels. Multiply them by each image's width and height."
        )
