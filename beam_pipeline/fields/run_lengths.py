"""A mask of classes that a row holds as run lengths, in place of the path of a file.

Its size is its image's, so it is painted only once a worker has decoded that.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING, TypedDict

from beam_pipeline.core.geometry import ORIENTATION_STEPS
from beam_pipeline.fields.batches import DecodedRow
from beam_pipeline.fields.rows import Annotations

if TYPE_CHECKING:
    from beam_pipeline.images.masks import Mask

RUN_LENGTHS = "run_lengths"  # the key in `Annotations.values`


class RunLengths(TypedDict):
    """One image's mask, in a form that JSON can hold. See `images.run_lengths.paint`."""

    order: str
    layers: Sequence[tuple[int, str]]


def has_run_lengths(annotations: Annotations) -> bool:
    """Returns whether a row's mask is given as run lengths."""
    return RUN_LENGTHS in (annotations.values or ())


def painted_mask(row: DecodedRow) -> "Mask":
    """Returns a row's run lengths as a mask, which `row.frame` moves. Raises Rejected."""
    # These import NumPy, which `--help` must not wait for.
    from beam_pipeline.images.masks import Mask
    from beam_pipeline.images.run_lengths import paint

    assert row.annotations.values is not None
    runs: RunLengths = row.annotations.values[RUN_LENGTHS]
    width, height = row.frame.placement.source
    size = (height, width) if ORIENTATION_STEPS[row.frame.turn].swaps_axes else (width, height)
    return Mask(paint(runs["layers"], runs["order"], size))
