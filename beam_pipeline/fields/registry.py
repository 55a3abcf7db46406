"""Every kind of value. The order is that of their features, and a later one draws over the rest."""

from collections.abc import Container
from pkgutil import resolve_name

from beam_pipeline.fields.base import Field, Group
from beam_pipeline.fields.label import Label

_KINDS = (
    "picture:PictureFacts",
    "origin:Origin",
    "classes:Classes",
    "attributes:Attributes",
    "numbers:Numbers",
    "identity:Identity",
    "landmarks:Landmarks",
    "boxes:Boxes",
    "mtcnn:Mtcnn",
)

KINDS: list[type[Field]] = [resolve_name(f"{__package__}.{name}") for name in _KINDS]
LABELS = {kind.label_type: kind for kind in KINDS if issubclass(kind, Label)}
CONTENTS = tuple(dict.fromkeys(content for kind in KINDS for content in kind.contents))


def element_groups(present: Container[str | None]) -> list[Group]:
    """What a reader makes of these contents. The largest group, which is first, is the target."""
    groups: dict[str, Group] = {}
    for group in (group for kind in KINDS for group in kind.elements):
        if all(content in present for element in group for content in element.contents):
            groups.setdefault(group[0].name, group)
    return sorted(groups.values(), key=len, reverse=True)
