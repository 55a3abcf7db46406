"""Further values of an image, each under its own name."""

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
from beam_pipeline.fields.base import Batch, Column, Field, Names, Sketch, Values
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.values import packed, shown_text, stored_text

MISSING_INT = -(2**63)
_DTYPES = {int: "int64", float: "float32", str: "string"}
_FORMS: dict[Any, tuple[str, bool]] = {
    **{kind: (dtype, False) for kind, dtype in _DTYPES.items()},
    **{list[kind]: (dtype, True) for kind, dtype in _DTYPES.items()},  # type: ignore[valid-type]
}
_MISSING: dict[str, Any] = {"int64": MISSING_INT, "float32": math.nan, "string": ""}


def _int(value: Any) -> int:
    if not MISSING_INT < (number := operator.index(value)) < 2**63:
        raise ValueError
    return int(number)


def _float(value: Any) -> float:
    if not isinstance(value, Real):
        raise TypeError
    packed([number := float(value)])  # which refuses what is too large
    return number


_CHECKS: dict[str, Callable[[Any], Any]] = {"int64": _int, "float32": _float, "string": str.__str__}


class KeptColumns(Field, frozen=True):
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
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        if found.columns is not None and not isinstance(found.columns, Mapping):
            return "columns in a dict"
        unknown = [name for name in found.columns or () if name not in info.columns]
        return f"no column {quoted(unknown[0])}" if unknown else None

    def tidy(self, found: Annotations) -> Annotations:
        given, values = found.columns or {}, {}
        for name, dtype, is_list in self.forms:
            if (value := given.get(name)) is None:
                continue
            check = _CHECKS[dtype]
            try:
                if is_list and isinstance(value, str | bytes | Mapping | set):
                    raise TypeError
                values[name] = (
                    [one if one is None else check(one) for one in value]
                    if is_list
                    else check(value)
                )
            except (TypeError, ValueError, OverflowError):
                kind = f"a list of {dtype}" if is_list else dtype
                raise ValueError(f"{kind} for {quoted(name)}, not {quoted(value)}") from None
        return found._replace(columns=values)

    def summary(self, names: Names) -> str:
        return f"{counted(len(self.forms), 'kept column')} ({listed([f[0] for f in self.forms])})"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        return {
            COLUMN + name: FeatureSpec(dtype, (None,) * is_list)
            for name, dtype, is_list in self.forms
        }

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return {name: COLUMN + name for name, _, _ in self.forms}

    def encode(self, content: str, column: Column, batch: Batch) -> Column:
        name, dtype, is_list = next(form for form in self.forms if COLUMN + form[0] == content)
        given = ((found.columns or {}).get(name) for found in batch.annotations)
        lists = (value or [] if is_list else [value] for value in given)
        rows = [[_MISSING[dtype] if one is None else one for one in row] for row in lists]
        if dtype == "string":
            return [list(map(stored_text, row)) for row in rows]
        return list(map(packed, rows)) if dtype == "float32" else rows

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
    if value == MISSING_INT or value != value:
        return "?"
    return str(value) if isinstance(value, int) else shown_text(value)
