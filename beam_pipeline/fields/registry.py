"""Lists every kind of value. To add one, write its module and name it in `_KINDS`."""

from collections.abc import Container, Sequence
from pkgutil import resolve_name

from beam_pipeline.fields.base import Field
from beam_pipeline.fields.elements import Element, ElementGroup, Rank
from beam_pipeline.fields.label import Label

# The order is that of their features in a record. In a preview, a later kind draws over the rest.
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
    "pairs:Pair",
    "captions:Captions",
    "columns:KeptColumns",
    "absent:Absent",
)


def check_complete(kind: type[Field]) -> type[Field]:
    """Returns `kind`, or raises TypeError if it leaves an abstract method unimplemented.

    `abc` cannot check this, because a msgspec Struct has a metaclass of its own.
    """
    missing = [
        name
        for name in dir(kind)
        if getattr(getattr(kind, name, None), "__isabstractmethod__", False)
    ]
    if missing:
        raise TypeError(f"The kind of value {kind.__name__} must implement {', '.join(missing)}.")
    return kind


KINDS = [check_complete(resolve_name(f"{__package__}.{name}")) for name in _KINDS]
LABELS = {kind.label_type: kind for kind in KINDS if issubclass(kind, Label)}
CONTENTS = tuple(dict.fromkeys(content for kind in KINDS for content in kind.contents))
_ELEMENT_GROUPS = [group for kind in KINDS for group in kind.elements]
ELEMENT_NAMES = {"image", *(element.name for group in _ELEMENT_GROUPS for element in group)}


def element_groups(present: Container[str | None]) -> list[ElementGroup]:
    """Returns the elements that a reader makes of these contents, with the highest rank first."""
    groups: dict[str, ElementGroup] = {}
    for group in _ELEMENT_GROUPS:
        if all(content in present for element in group for content in element.contents):
            groups.setdefault(group[0].name, group)
    return sorted(groups.values(), key=lambda group: -group[0].rank)


def target_of(groups: Sequence[ElementGroup]) -> list[Element]:
    """Returns the elements that a model is to predict, among the result of `element_groups`."""
    spatial = [element for group in groups for element in group if element.rank >= Rank.MASK]
    return spatial or list(groups[0])
