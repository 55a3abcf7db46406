"""Every kind of value. The order is that of their features, and a later one draws over the rest."""

from collections.abc import Container, Sequence
from pkgutil import resolve_name

from beam_pipeline.fields.base import Element, ElementGroup, Field, Rank
from beam_pipeline.fields.label import Label

_KINDS = (
    "image:Image",
    "origin:Origin",
    "classes:Classes",
    "attributes:Attributes",
    "tags:Tags",
    "numbers:Numbers",
    "identity:Identity",
    "landmarks:Landmarks",
    "boxes:Boxes",
    "instances:InstanceMasks",
    "keypoints:Keypoints",
    "mtcnn:Mtcnn",
    "masks:Masks",
    "captions:Captions",
    "columns:KeptColumns",
    "absent:Absent",
)

KINDS: list[type[Field]] = [resolve_name(f"{__package__}.{name}") for name in _KINDS]
LABELS = {kind.label_type: kind for kind in KINDS if issubclass(kind, Label)}
CONTENTS = tuple(dict.fromkeys(content for kind in KINDS for content in kind.contents))
ELEMENT_NAMES = {"image", *(one.name for kind in KINDS for group in kind.elements for one in group)}


def element_groups(present: Container[str | None]) -> list[ElementGroup]:
    """What a reader makes of these contents. The highest rank is first."""
    groups: dict[str, ElementGroup] = {}
    for group in (group for kind in KINDS for group in kind.elements):
        if all(content in present for element in group for content in element.contents):
            groups.setdefault(group[0].name, group)
    return sorted(groups.values(), key=lambda group: -group[0].rank)


def target_of(groups: Sequence[ElementGroup]) -> list[Element]:
    """What a training is to predict."""
    placed = [element for group in groups for element in group if element.rank >= Rank.MASK]
    return placed or list(groups[0])
