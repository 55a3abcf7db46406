"""Decides what the records of a YOLO dataset hold.

What the settings do not say is inferred from the label files: the classes, and any polygons.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, log, quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.sources.annotations.per_image_files import read_annotation, threads_for
from beam_pipeline.sources.annotations.selection import is_wanted, select_kinds, select_object_kinds
from beam_pipeline.sources.detect.mask_class_table import MaskClasses
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.formats.yolo.class_masks import class_masks
from beam_pipeline.sources.formats.yolo.label_file import LabelParser, label_rows
from beam_pipeline.sources.formats.yolo.settings import Settings, numbered_names, unique_names
from beam_pipeline.sources.options import LabelOptions

_SAMPLED_FILES = 200
_BOX_ROW_LENGTH = 5  # a class, a centre and a size
_ROTATED_BOX_ROW_LENGTH = 9  # a class and four corners


class Contents(NamedTuple):
    """What is stored of a dataset."""

    parser: LabelParser | None  # None if no label file is read
    keypoint_names: Sequence[str]
    flip_idx: Sequence[int]
    class_masks: MaskClasses | None  # None unless the settings give the records a mask of classes
    reads_mask_files: bool  # whether those masks come from `masks_dir`, and not from --masks
    expects_polygons: bool  # whether the sampled label files have any
    used_keys: Collection[str]  # among `Settings.keys`
    summary: Sequence[str]


class _Kinds(NamedTuple):
    """The kinds of annotation in the label files."""

    present: list[str]
    default: list[str]  # those that are stored without --annotations
    has_plain_boxes: bool = False  # whether some objects lack a polygon


def choose_contents(
    options: LabelOptions, settings: Settings, label_files: Sequence[str], has_mask_files: bool
) -> Contents:
    """Applies the options to what a dataset has. Raises UsageError.

    Masks of classes are the default only without label files. Beside polygons they are not offered,
    since `--annotations masks` means those.
    """
    kinds = _Kinds([], ["masks"])
    if label_files:
        kinds = _infer_kinds(settings, label_files, is_wanted(options, "masks"))
    has_polygons = "masks" in kinds.present
    has_class_masks = has_mask_files and not has_polygons and not (label_files and options.masks)
    if has_class_masks:
        stored, summary = select_kinds(options, [*kinds.present, "masks"], kinds.default)
    else:
        stored, summary = select_object_kinds(options, kinds.present, kinds.default)
    summary = list(summary)
    if has_polygons and kinds.has_plain_boxes and "masks" not in stored:
        summary = [
            "Polygons are stored as the boxes around them, since some objects have only a box."
        ]

    parser, masks, used_keys = None, None, set()
    if has_class_masks and "masks" in stored:
        masks = class_masks(unique_names(settings.class_names), settings.label_mapping)
        if not settings.has_names and options.classes:
            masks = masks._replace(names=_named_by_option(masks.names, options.classes))
        if not options.masks:
            used_keys.add("masks_dir")
        if masks.mask_values and not options.mask_values:
            used_keys.add("label_mapping")
            summary.append("The masks' values are mapped by `label_mapping`.")
    if label_files and (not masks or stored - {"masks"}):
        parser = LabelParser(
            unique_names(_class_names(options, settings, label_files, summary)),
            stored - {"masks"} if has_class_masks else stored,
            len(settings.keypoint_names),
            settings.values_per_keypoint,
        )
        used_keys.add("kpt_shape")
    stores_keypoints = "keypoints" in stored
    if stores_keypoints and settings.flip_idx:
        used_keys.add("flip_idx")
    if stores_keypoints and not all(map(str.isdecimal, settings.keypoint_names)):
        used_keys.add("kpt_names")
    return Contents(
        parser=parser,
        keypoint_names=settings.keypoint_names if stores_keypoints else (),
        flip_idx=settings.flip_idx if stores_keypoints else (),
        class_masks=masks,
        reads_mask_files=masks is not None and not options.masks,
        expects_polygons=has_polygons,
        used_keys=used_keys,
        summary=summary,
    )


def _class_names(
    options: LabelOptions, settings: Settings, label_files: Sequence[str], summary: list[str]
) -> Sequence[str]:
    """Returns the name of each class number. Adds to `summary` if --classes gives them."""
    if settings.class_names and (settings.has_names or not options.classes):
        return settings.class_names
    if not options.classes:
        return _infer_class_names(label_files)
    names = _named_by_option(settings.class_names, options.classes)
    if names is options.classes:
        summary.append(f"--classes names the class numbers, from 0 for {quoted(names[0])}.")
    return names


def _named_by_option(made_up: Sequence[str], chosen: Sequence[str]) -> Sequence[str]:
    """Returns the names by class number, where the dataset has none and --classes gives some.

    Names such as `class_1` already mean a number, so --classes then only sets their order.
    """
    if not made_up:
        numbered = numbered_names(len(chosen))
        return numbered if set(chosen) == set(numbered) else chosen
    if set(chosen) <= set(made_up) or set(made_up) <= set(chosen):
        return made_up
    if len(chosen) != len(made_up):
        raise UsageError(
            f"--classes has {counted(len(chosen), 'name')}, but the dataset has "
            f"{counted(len(made_up), 'class')}. Name them all, in the order of their numbers."
        )
    return chosen


def _infer_class_names(label_files: Sequence[str]) -> list[str]:
    """Returns a made-up name for each class number up to the highest that any file uses."""
    numbers = (row[0] for row in _rows_in(label_files))
    highest = max((number for number in numbers if 0 <= number < limits.MAX_CLASSES), default=0)
    log.warning("No file names the classes, so they go by their numbers. --classes names them.")
    return numbered_names(int(highest) + 1)


def _infer_kinds(settings: Settings, label_files: Sequence[str], wants_masks: bool) -> _Kinds:
    """Infers the kinds of annotation from a sample of the label files.

    If the user wants masks and the sample has no polygon, all files are searched for one.
    """
    if settings.keypoint_names:
        return _Kinds(present=["boxes", "keypoints"], default=["boxes", "keypoints"])
    sample = [label_files[index] for index in evenly_spaced(len(label_files), _SAMPLED_FILES)]
    kinds = _kinds_in(sample)
    if wants_masks and "masks" not in kinds.present:
        return kinds._replace(present=_kinds_in(label_files).present)
    return kinds


def _kinds_in(label_files: Sequence[str]) -> _Kinds:
    """Infers the kinds from the lengths of the rows. A valid row has a class, and then pairs.

    Masks are stored by default only if every object has a polygon, and not all of the polygons
    have four corners, which makes them rotated boxes.
    """
    lengths = {len(row) for row in _rows_in(label_files) if len(row) % 2 == 1}
    has_polygons = max(lengths, default=0) > _BOX_ROW_LENGTH
    present = ["boxes", "masks"] if has_polygons else ["boxes"]
    if _BOX_ROW_LENGTH in lengths or lengths == {_ROTATED_BOX_ROW_LENGTH}:
        return _Kinds(present, default=["boxes"], has_plain_boxes=_BOX_ROW_LENGTH in lengths)
    return _Kinds(present, default=present)


def _rows_in(label_files: Sequence[str]) -> Iterator[list[float]]:
    """Yields the rows of all valid files."""
    for rows in ordered_map(_read_rows, label_files, threads_for(label_files[0])):
        yield from rows


def _read_rows(path: str) -> list[list[float]]:
    try:
        return [values for _, values in label_rows(read_annotation(path))]
    except Rejected:  # its image is rejected later, when the source is read
        return []
