"""A mask of classes that a row holds as run lengths, in place of the path of a file.

Its size is its image's, so it is painted only once a worker has decoded that.
"""

from collections.abc import Hashable, Mapping, Sequence
from typing import TYPE_CHECKING, TypedDict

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


def layer_classes(annotations: Annotations) -> list[int]:
    """Returns the class number of each layer of a row's run lengths, if it has any."""
    runs = (annotations.values or {}).get(RUN_LENGTHS)
    return [number for number, _ in runs["layers"]] if runs else []


def run_lengths_key(annotations: Annotations) -> Hashable:
    """Returns a value that is equal for the rows of one image that have the same run lengths."""
    assert annotations.values is not None
    return tuple(map(tuple, annotations.values[RUN_LENGTHS]["layers"]))


def with_layer_classes(annotations: Annotations, numbers: Mapping[int, int]) -> Annotations:
    """Returns a row's annotations, in which each layer has the new number of its class."""
    if not (annotations.values and has_run_lengths(annotations)):
        return annotations
    runs: RunLengths = annotations.values[RUN_LENGTHS].copy()
    runs["layers"] = [(numbers[number], text) for number, text in runs["layers"]]
    return annotations._replace(values={**annotations.values, RUN_LENGTHS: runs})


def painted_mask(row: DecodedRow) -> "Mask":
    """Returns a row's run lengths as a mask, which `row.frame` moves. Raises Rejected."""
    # These import NumPy, which `--help` must not wait for.
    from beam_pipeline.images.masks import Mask
    from beam_pipeline.images.run_lengths import paint

    assert row.annotations.values is not None
    runs: RunLengths = row.annotations.values[RUN_LENGTHS]
    return Mask(paint(runs["layers"], runs["order"], row.frame.listed_size))
