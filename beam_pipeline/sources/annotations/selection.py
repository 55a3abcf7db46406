"""Applies --annotations, which selects the kinds of annotation that are stored."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.flags import inherited_lines
from beam_pipeline.core.messages import listed
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.options import ANNOTATIONS, NONE, LabelOptions


class Selection(NamedTuple):
    """The kinds of annotation that are stored."""

    kinds: frozenset[str]
    summary: Sequence[str]  # the lines of the source summary that name the other kinds


def select_kinds(
    options: LabelOptions, present: Collection[str], default: Collection[str]
) -> Selection:
    """Selects the kinds that --annotations names, among those `present`.

    Without the option, they are those of the dataset that is added to, or else `default`. A kind
    that is asked for but not present is ignored here, and refused by `check_selection`.
    """
    inherited = _dataset_kinds(options, present, with_class_masks=not options.masks)
    kinds = frozenset(options.annotations or inherited or default).intersection(present)
    return Selection(kinds, _summary(kinds, present, inherited, default))


def select_object_kinds(
    options: LabelOptions, present: Collection[str], default: Collection[str]
) -> Selection:
    """Selects as `select_kinds` does, for a format whose masks and keypoints belong to boxes.

    Selecting masks or keypoints selects the boxes too.
    """
    inherited = _dataset_kinds(options, present, with_class_masks=False)
    kinds = frozenset(options.annotations or inherited or default).intersection(present)
    if kinds & {"masks", "keypoints"}:
        kinds |= {"boxes"}
    return Selection(kinds, _summary(kinds, present, inherited, default))


def is_wanted(options: LabelOptions, kind: str) -> bool:
    """Returns whether --annotations asks for a kind, or else the dataset that is added to."""
    return kind in (options.annotations or _dataset_kinds(options, [kind], not options.masks))


def _dataset_kinds(
    options: LabelOptions, present: Collection[str], with_class_masks: bool
) -> list[str]:
    """Returns the `present` kinds that the dataset has, unless the user has chosen."""
    dataset = options.dataset
    if dataset is None or options.annotations:
        return []
    if options.label_type == NONE and "label_type" in dataset.given:
        return []
    return [kind for kind in dataset.annotations(with_class_masks) if kind in present]


def _summary(
    kinds: frozenset[str], present: Collection[str], inherited: list[str], default: Collection[str]
) -> list[str]:
    is_usual = not inherited or set(inherited) == set(default).intersection(present)
    lines = [] if is_usual else inherited_lines({"annotations": inherited})
    return [*lines, *_describe_not_stored(kinds, present)]


def _describe_not_stored(kinds: frozenset[str], present: Collection[str]) -> list[str]:
    available = [kind for kind in ANNOTATIONS if kind in present]
    not_stored = [kind for kind in available if kind not in kinds]
    if not not_stored:
        return []
    return [f"Not stored: {listed(not_stored)}. --annotations {','.join(available)} takes all."]


def check_selection(options: LabelOptions, info: SourceInfo) -> None:
    """Raises UsageError if the options ask for annotations that the opened source lacks."""
    is_stored = {
        "boxes": info.boxes,
        "masks": info.masks or info.instance_masks,
        "keypoints": bool(info.keypoints),
        "captions": info.captions,
    }
    missing = [kind for kind in options.annotations or () if not is_stored.get(kind)]
    if missing:
        message = (
            f"--annotations: found no {listed(missing)} in the source, which is {info.description}."
        )
        if "masks" in missing:
            message += " Name a folder of them with --masks."
        raise UsageError(message)
    if options.mask_values and not info.masks:
        raise UsageError(f"--mask-values is for mask files, and {info.description} has none.")
