"""Those features of another tool's records that have no usual meaning: kept, or named as unused."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.fields.registry import ELEMENT_NAMES
from beam_pipeline.records.example import Feature
from beam_pipeline.sources.options import ALL, GROUP
from beam_pipeline.sources.records.values import plain

_TYPES = {"int64": "int", "float": "float", "bytes": "str"}
_OUR_KEYS = {one.key for layout in LAYOUTS.values() for one in layout.features} | ELEMENT_NAMES
# The encoder works these out anew.
_OF_THE_PICTURE = {
    *("height", "width", "channels", "format", "colorspace", "key/sha256"),
    *("segmentation/class/format", "object/keypoint/num"),
}


class Further:
    def __init__(self, asked: Sequence[str] | None, keeps_all: bool, group: str | None) -> None:
        pairs = (item.partition("=")[::2] for item in asked or () if item != ALL)
        self.asked = {key: name or key for key, name in pairs}
        self._keeps_all = keeps_all or ALL in (asked or ())
        if group and not self._keeps_all:
            self.asked.setdefault(group, GROUP)
        self._forms: dict[str, tuple[str, bool]] = {}  # a kind, and whether of a list
        self.unused: dict[str, None] = {}
        self._dropped = set[str]()  # the unused keys whose values cannot make one column

    def _name(self, key: str) -> str:
        return self.asked.get(key) or (f"source_{key}" if key in _OUR_KEYS else key)

    def read(self, features: Mapping[str, Feature]) -> dict[str, Any]:
        found = {}
        for key, (kind, values) in sorted(features.items()):
            is_asked = key in self.asked
            if kind is None or (re.sub("^image[/_]", "", key) in _OF_THE_PICTURE and not is_asked):
                continue
            if not (is_asked or self._keeps_all) or key in self.unused:
                self.unused[key] = None
                continue
            known, is_list = self._forms.get(key, (kind, False))
            if known == kind and (kind != "bytes" or all(map(_is_text, values))):
                self._forms[key] = kind, is_list or len(values) > 1
                items = list(map(plain, values))
                found[self._name(key)] = items[0] if len(items) == 1 else items or None
            else:
                self._drop(key)
        return found

    def _drop(self, key: str) -> None:
        """Gives up a feature that is binary or changes its kind, unless it was asked for."""
        if key in self.asked:
            raise UsageError(f"--keep-columns: {quoted(key)} is not always numbers or text.")
        self._forms.pop(key, None)
        self._dropped.add(key)
        self.unused[key] = None

    def merge(self, other: "Further") -> None:
        """Adds what `other` learned from later records."""
        for key, (kind, is_list) in other._forms.items():
            if key in self.unused:
                continue
            known_kind, was_list = self._forms.get(key, (kind, False))
            if kind == known_kind:
                self._forms[key] = kind, was_list or is_list
            else:
                self._drop(key)
        for key in other._dropped - self.unused.keys():
            self._drop(key)
        self.unused |= other.unused

    def types(self) -> dict[str, str]:
        return {
            self._name(key): f"list[{_TYPES[kind]}]" if is_list else _TYPES[kind]
            for key, (kind, is_list) in sorted(self._forms.items())
        }

    def reading(self) -> list[str]:
        lines = [f"Kept: {listed(self.types(), 200)}."] * bool(self._forms)
        return lines + [f"Unused features: {listed(sorted(self.unused), 200)}."] * bool(self.unused)


def _is_text(value: bytes) -> bool:
    return b"\0" not in value and value.decode(errors="ignore").encode() == value
