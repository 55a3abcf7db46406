"""--annotations: which of a source's kinds of annotation are taken."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.options import ANNOTATIONS, LabelOptions


class Taken(NamedTuple):
    kinds: frozenset[str]
    reading: Sequence[str]


def take(options: LabelOptions, present: Collection[str], usual: Collection[str]) -> Taken:
    """Of those that are `present`. `check_taken` refuses what was asked for in vain."""
    kinds = frozenset(options.annotations or usual).intersection(present)
    return Taken(kinds, _left_out(kinds, present))


def take_of_objects(
    options: LabelOptions, present: Collection[str], usual: Collection[str]
) -> Taken:
    """Where masks and keypoints belong to boxes, and so bring them along."""
    kinds = take(options, present, usual).kinds
    kinds |= {"boxes"} if kinds & {"masks", "keypoints"} else set()
    return Taken(kinds, _left_out(kinds, present))


def _left_out(kinds: frozenset[str], present: Collection[str]) -> list[str]:
    if not (rest := [kind for kind in ANNOTATIONS if kind in present and kind not in kinds]):
        return []
    every = ",".join(kind for kind in ANNOTATIONS if kind in present)
    return [f"Not stored: {listed(rest)}. --annotations {every} takes all."]


def check_taken(options: LabelOptions, info: SourceInfo) -> None:
    has = (info.boxes, info.masks or info.instance_masks, info.keypoints, info.captions)
    stored = [kind for kind, is_there in zip(ANNOTATIONS, has, strict=True) if is_there]
    if lacking := [kind for kind in options.annotations or () if kind not in stored]:
        raise UsageError(
            f"--annotations: found no {listed(lacking)} in the source, which is "
            f"{info.description}." + " Name a folder of them with --masks." * ("masks" in lacking)
        )
    if options.mask_values and not info.masks:
        raise UsageError(f"--mask-values is for mask files, and {info.description} has none.")
