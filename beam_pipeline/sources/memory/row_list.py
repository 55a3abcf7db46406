"""A list of `Row`s as a source. What its SourceInfo would say is inferred from the rows."""

from collections.abc import Iterable, Sequence
from numbers import Integral, Real
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.views import plain
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo

_OWN_SOURCE = "Write a source with info() and rows(), whose SourceInfo says so."


class RowList:
    """The rows of a list. Relative paths start in the working directory, or in `images`."""

    def __init__(self, rows: Sequence[Any]) -> None:
        for number, row in enumerate(rows):
            if not isinstance(row, Row):
                raise UsageError(
                    f"A list as the source must hold Row objects, but item {number} is of the type "
                    f"{type(row).__name__}. Write Row(filename, label, image=array)."
                )
        self._rows = rows
        self._info = _infer(rows)

    def info(self) -> SourceInfo:
        return self._info

    def rows(self) -> Iterable[Row]:
        if self._info.label_type != "number" or len(self._info.names) > 1:
            return self._rows
        return (
            row._replace(label=[row.label]) if _is_float(row.label) else row for row in self._rows
        )


def _infer(rows: Sequence[Row]) -> SourceInfo:
    annotations = [row.annotations for row in rows if row.annotations]
    label_type, names = _label_type([row.label for row in rows if row.label is not None])
    if any(len(one.keypoints) for one in annotations):
        raise UsageError(f"Keypoints need names. {_OWN_SOURCE}")
    return SourceInfo(
        description="a list of rows",
        label_type=label_type,
        names=names,
        images=["."],
        boxes=any(len(one.boxes) for one in annotations),
        landmarks=max((len(one.landmarks) // 2 for one in annotations), default=0),
        identity=any(one.identity is not None for one in annotations),
        masks=any(one.mask is not None for one in annotations),
        instance_masks=any(len(one.instance_masks) for one in annotations),
        captions=any(len(one.captions) for one in annotations),
        columns=_column_types(annotations),
    )


def _is_float(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral)


def _label_type(labels: Sequence[Any]) -> tuple[str | None, list[str]]:
    """Returns the label type, and the names of numeric targets."""
    if not labels:
        return None, []
    examples = list({type(label): label for label in labels}.values())
    if all(isinstance(label, str | Integral) for label in examples):
        return "class", []
    if all(map(_is_float, examples)):
        return "number", ["label"]
    lists = list(map(plain, labels))
    if all(isinstance(label, list | tuple) for label in lists):
        items = {type(item) for label in lists for item in label}
        if items <= {str}:
            return "tags", []
        if float in items and items <= {float, int}:
            return "number", [f"label_{number}" for number in range(len(lists[0]))]
    raise UsageError(
        f"It is unclear what labels such as {quoted(repr(labels[0]))} mean. Give every row a name "
        "or an integer for a class, a list of names for tags, or floats for targets. Attributes "
        f"need names. {_OWN_SOURCE}"
    )


def _column_types(annotations: Sequence[Annotations]) -> dict[str, Any]:
    """Returns each column's type, such as int or list[float]."""
    items: dict[str, set[type]] = {}
    lists = set()
    for one in annotations:
        for name, value in (one.columns or {}).items():
            value = plain(value)
            if isinstance(value, list | tuple):
                lists.add(name)
            values = value if isinstance(value, list | tuple) else [value]
            items.setdefault(name, set()).update(type(item) for item in values if item is not None)
    types: dict[str, Any] = {}
    for name, found in items.items():
        item: Any = str
        if found <= {int, bool}:
            item = int
        elif found <= {int, float}:
            item = float
        types[name] = list[item] if name in lists else item
    return types
