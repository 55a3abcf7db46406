"""Keeps another tool's features that have no usual meaning as columns, or notes them as unused."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.dataset.foreign.guessing import is_derived
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.fields.registry import ELEMENT_NAMES
from beam_pipeline.fields.values import json_value
from beam_pipeline.records.example import Feature
from beam_pipeline.sources.options import ALL, GROUP

_TYPE_NAMES = {"int64": "int", "float": "float", "bytes": "str"}
# Our own records and readers use these, so a column cannot have one of them for its name.
_RESERVED_KEYS = ELEMENT_NAMES | {
    feature.key for layout in LAYOUTS.values() for feature in layout.features
}


class _ColumnType(NamedTuple):
    kind: str  # of the feature: "int64", "float" or "bytes"
    is_list: bool  # whether any record has more than one value

    def __str__(self) -> str:
        name = _TYPE_NAMES[self.kind]
        return f"list[{name}]" if self.is_list else name


class ExtraFeatures:
    """Reads what is left of each record, once the image and the annotations are taken out."""

    def __init__(
        self, keep_columns: Sequence[str] | None, keeps_all: bool, group: str | None
    ) -> None:
        """Chooses the features to keep.

        Args:
            keep_columns: The items of --keep-columns: KEY, KEY=NAME or "all".
            keeps_all: Whether to keep every feature that can be a column, as "all" does.
            group: The key of --group-column, which is kept too.
        """
        self.requested: dict[str, str] = {}  # the column's name, by the feature's key
        for item in keep_columns or ():
            if item != ALL:
                key, _, name = item.partition("=")
                self.requested[key] = name or key
        self._keeps_all = keeps_all or ALL in (keep_columns or ())
        if group and not self._keeps_all:
            self.requested.setdefault(group, GROUP)
        self.unused = set[str]()
        self._dropped = set[str]()  # the unused keys whose values cannot make one column
        self._types: dict[str, _ColumnType] = {}  # by the key of each feature that is kept

    def read(self, features: Mapping[str, Feature]) -> dict[str, Any]:
        """Returns one record's columns by name: each a value, a list of several, or None.

        Raises UsageError if a requested feature cannot be a column.
        """
        columns = {}
        for key, (kind, values) in sorted(features.items()):
            is_requested = key in self.requested
            if kind is None or (not is_requested and is_derived(key)):
                continue
            if key in self.unused or not (is_requested or self._keeps_all):
                self.unused.add(key)
            elif kind == "bytes" and not all(map(_is_text, values)):
                self._drop(key)
            elif self._add_type(key, _ColumnType(kind, len(values) > 1)):
                items = [json_value(value) for value in values]
                columns[self._column_name(key)] = items[0] if len(items) == 1 else (items or None)
        return columns

    def merge(self, other: "ExtraFeatures") -> None:
        """Adds what `other` learned from later records."""
        for key, column_type in other._types.items():
            if key not in self.unused:
                self._add_type(key, column_type)
        for key in other._dropped - self.unused:
            self._drop(key)
        self.unused |= other.unused

    def types(self) -> dict[str, str]:
        """Returns the type of each column by its name, such as "int" or "list[str]"."""
        return {self._column_name(key): str(self._types[key]) for key in sorted(self._types)}

    def summary(self) -> list[str]:
        """Returns the lines of the source summary that name the kept and the unused features."""
        lines = []
        if self._types:
            lines.append(f"Kept: {listed(self.types(), 200)}.")
        if self.unused:
            lines.append(f"Unused features: {listed(sorted(self.unused), 200)}.")
        return lines

    def _column_name(self, key: str) -> str:
        if key in self.requested:
            return self.requested[key]
        return f"source_{key}" if key in _RESERVED_KEYS else key

    def _add_type(self, key: str, new: _ColumnType) -> bool:
        """Widens a column's type, or drops the column. Returns whether it is still kept."""
        known = self._types.setdefault(key, new)
        if known.kind != new.kind:
            self._drop(key)
            return False
        if new.is_list:
            self._types[key] = new
        return True

    def _drop(self, key: str) -> None:
        """Gives up a feature that is binary or changes its kind, unless it was requested."""
        if key in self.requested:
            raise UsageError(f"--keep-columns: {quoted(key)} is not always numbers or text.")
        self._types.pop(key, None)
        self._dropped.add(key)
        self.unused.add(key)


def _is_text(value: bytes) -> bool:
    """Returns whether bytes are valid UTF-8 without a NUL."""
    return b"\0" not in value and value.decode(errors="ignore").encode() == value
