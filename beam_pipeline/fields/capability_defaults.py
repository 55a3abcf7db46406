"""Neutral answers for callers that ask every field, without checking for a capability first.

A kind must not override these directly: it inherits from the class in `capabilities` instead.
"""

from collections.abc import Iterable
from typing import Any, ClassVar

import msgspec


class CapabilityDefaults(msgspec.Struct, frozen=True):
    """Answers as a field does that has no names, warnings or statistics."""

    names_key: ClassVar[str] = ""
    class_content: ClassVar[str | None] = None
    counted: ClassVar[tuple[str, str, str] | None] = None

    def tidy(self, annotations: Any) -> Any:
        return self.validate(annotations)  # type: ignore[attr-defined]

    def class_labels(self, rows: Any) -> set[Any]:
        return set()

    def validation_warnings(self, rows: Any, info: Any, names: Any, chosen: bool) -> Iterable[Any]:
        return ()

    def countable(self, names: Any) -> int:
        return 0

    def name_of(self, names: Any, number: int) -> str:
        return str(number)

    def describe(self, names: Any, counts: Any, first_class: int) -> dict[str, Any]:
        return {}

    def files(self, names: Any, first_class: int) -> dict[str, bytes]:
        return {}

    @classmethod
    def names_in(cls, manifest: Any) -> tuple[str, ...]:
        return ()

    @classmethod
    def report(cls, manifest: Any) -> list[str]:
        return []
