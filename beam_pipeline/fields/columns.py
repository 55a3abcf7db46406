"""Further values of an image, each under its own name, as --keep-columns stores them."""

import math
import operator
from collections.abc import Callable, Container, Mapping
from numbers import Real
from typing import Any, Self

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.features import COLUMN, FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed, quoted
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import Names, Stationary
from beam_pipeline.fields.batches import Column, EncodeBatch
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.fields.values import json_value, packed, shown_text, stored_text

MISSING_INT = -(2**63)
_DTYPES = {int: "int64", float: "float32", str: "string"}
_TYPE_NAMES = {dtype: kind.__name__ for kind, dtype in _DTYPES.items()}
# For each type that SourceInfo may give a column: its dtype, and whether it is a list.
_FORMS: dict[Any, tuple[str, bool]] = {
    **{kind: (dtype, False) for kind, dtype in _DTYPES.items()},
    **{list[kind]: (dtype, True) for kind, dtype in _DTYPES.items()},  # type: ignore[valid-type]
}
_MISSING: dict[str, Any] = {"int64": MISSING_INT, "float32": math.nan, "string": ""}


def _checked_int(value: Any) -> int:
    number = operator.index(value)
    if not MISSING_INT < number < 2**63:
        raise ValueError
    return int(number)


def _checked_float(value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError
    number = float(value)
    packed([number])  # which refuses what is too large
    return number


_CHECKS: dict[str, Callable[[Any], Any]] = {
    "int64": _checked_int,
    "float32": _checked_float,
    "string": str.__str__,  # unlike `str`, it refuses what is not text
}


def _checked_list(values: Any, check: Callable[[Any], Any]) -> list[Any]:
    if isinstance(values, str | bytes | Mapping | set):
        raise TypeError
    return [None if value is None else check(value) for value in values]


class KeptColumns(Stationary, Drawable, frozen=True):
    """All kept columns of a source. Each holds an int, a float, a string, or a list of those."""

    contents = (COLUMN,)

    forms: tuple[tuple[str, str, bool], ...]  # a name, a dtype, and whether it is a list

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        for name, kind in info.columns.items():
            if kind not in _FORMS or not (isinstance(name, str) and name):
                raise UsageError(
                    f"SourceInfo's column {quoted(name)} needs a name, and one of the types int, "
                    "float, str, list[int], list[float] and list[str]."
                )
        forms = tuple((name, *_FORMS[kind]) for name, kind in info.columns.items())
        return cls(forms) if forms else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        if annotations.columns is None:
            return None
        if not isinstance(annotations.columns, Mapping):
            return "columns in a dict"
        unknown = [name for name in annotations.columns if name not in info.columns]
        return f"no column {quoted(unknown[0])}" if unknown else None

    def validate(self, annotations: Annotations) -> Annotations:
        given = annotations.columns or {}
        checked = {}
        for name, dtype, is_list in self.forms:
            value = given.get(name)
            if value is None:
                continue
            check = _CHECKS[dtype]
            try:
                checked[name] = _checked_list(value, check) if is_list else check(value)
            except (TypeError, ValueError, OverflowError):
                kind = f"a list of {dtype}" if is_list else dtype
                raise ValueError(f"{kind} for {quoted(name)}, not {quoted(value)}") from None
        return annotations._replace(columns=checked)

    def summary(self, names: Names) -> str:
        columns = [name for name, _, _ in self.forms]
        return f"{counted(len(columns), 'kept column')} ({listed(columns)})"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {
            COLUMN + name: FeatureSpec(dtype, (None,) if is_list else ())
            for name, dtype, is_list in self.forms
        }

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {name: COLUMN + name for name, _, _ in self.forms}

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        name, dtype, is_list = next(form for form in self.forms if COLUMN + form[0] == content)
        cells = ((row.annotations.columns or {}).get(name) for row in batch.rows)
        lists = ((cell or []) if is_list else [cell] for cell in cells)
        rows = [[_MISSING[dtype] if value is None else value for value in row] for row in lists]
        if dtype == "string":
            return [list(map(stored_text, row)) for row in rows]
        return list(map(packed, rows)) if dtype == "float32" else rows

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any] | None:
        """Gives each column's type by name, such as "list[int]", so that JSON can hold it."""
        columns = {}
        for content, spec in dataset.specs.items():
            if content.startswith(COLUMN):
                kind = str(_TYPE_NAMES.get(spec.dtype))
                columns[content.removeprefix(COLUMN)] = f"list[{kind}]" if spec.shape else kind
        return {"columns": columns} if columns else None

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        columns = {}
        for content, spec in record.dataset.specs.items():
            if content.startswith(COLUMN):
                stored = record.values[content]
                values = [None if value == MISSING_INT else json_value(value) for value in stored]
                columns[content.removeprefix(COLUMN)] = values if spec.shape else values[0]
        return {"columns": columns}

    @classmethod
    def padding(cls, spec: FeatureSpec) -> Any:
        return _MISSING.get(spec.dtype) if str(spec.content).startswith(COLUMN) else None

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        for content, row in values.items():
            if content and content.startswith(COLUMN):
                shown = ", ".join(map(_shown, row[:8])) or "?"
                sketch.caption.append(f"{content.removeprefix(COLUMN)}: {shown}")


def _shown(value: Any) -> str:
    is_nan = value != value
    if value == MISSING_INT or is_nan:
        return "?"
    return str(value) if isinstance(value, int) else shown_text(value)
