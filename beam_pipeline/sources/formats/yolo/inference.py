"""Infers from YOLO's label files what the settings do not say: the classes, and any polygons."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import log
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.sources.annotations.per_image_files import read_annotation, threads_for
from beam_pipeline.sources.detect.image_folder import evenly_spaced
from beam_pipeline.sources.formats.yolo.label_file import label_rows
from beam_pipeline.sources.formats.yolo.settings import Settings, numbered_names

_SAMPLED_FILES = 200
_BOX_ROW_LENGTH = 5  # a class, a centre and a size
_ROTATED_BOX_ROW_LENGTH = 9  # a class and four corners


class Kinds(NamedTuple):
    """The kinds of annotation of a dataset."""

    present: list[str]
    default: list[str]  # those that are stored without --annotations


def infer_class_names(label_files: Sequence[str]) -> list[str]:
    """Returns a made-up name for each class number up to the highest that any file uses."""
    numbers = (row[0] for row in _rows_in(label_files))
    highest = max((number for number in numbers if 0 <= number < limits.MAX_CLASSES), default=0)
    log.warning("No file names the classes, so they go by their numbers. --classes names them.")
    return numbered_names(int(highest) + 1)


def infer_kinds(settings: Settings, label_files: Sequence[str], wants_masks: bool) -> Kinds:
    """Infers the kinds of annotation from a sample of the label files.

    If the user wants masks and the sample has no polygon, all files are searched for one.
    """
    if settings.keypoint_names:
        return Kinds(present=["boxes", "keypoints"], default=["boxes", "keypoints"])
    sample = [label_files[index] for index in evenly_spaced(len(label_files), _SAMPLED_FILES)]
    kinds = _kinds_in(sample)
    if wants_masks and "masks" not in kinds.present:
        return kinds._replace(present=_kinds_in(label_files).present)
    return kinds


def _kinds_in(label_files: Sequence[str]) -> Kinds:
    """Infers the kinds from the lengths of the rows. A valid row has a class, and then pairs.

    Masks are stored by default only if every object has a polygon, and not all of the polygons
    have four corners, which makes them rotated boxes.
    """
    lengths = {len(row) for row in _rows_in(label_files) if len(row) % 2 == 1}
    has_polygons = max(lengths, default=0) > _BOX_ROW_LENGTH
    present = ["boxes", "masks"] if has_polygons else ["boxes"]
    if _BOX_ROW_LENGTH in lengths or lengths == {_ROTATED_BOX_ROW_LENGTH}:
        return Kinds(present, default=["boxes"])
    return Kinds(present, default=present)


def _rows_in(label_files: Sequence[str]) -> Iterator[list[float]]:
    """Yields the rows of all valid files."""
    for rows in ordered_map(_read_rows, label_files, threads_for(label_files[0])):
        yield from rows


def _read_rows(path: str) -> list[list[float]]:
    try:
        return [values for _, values in label_rows(read_annotation(path))]
    except Rejected:  # its image is rejected later, when the source is read
        return []
