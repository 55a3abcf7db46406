"""Lets `element["filename"]` work for the elements of `load`, whatever the layout calls that.

It is no key of its own, since released programs rely on the structure of a dataset's elements:
in a signature, in padding values, or in a checkpoint of the iterator.
"""

from functools import cache
from typing import Any, ClassVar


class _Element(dict[str, Any]):
    """tf.data rebuilds a dict from its type and its items, so the type must know the key."""

    filename_key: ClassVar[str]

    def __missing__(self, key: str) -> Any:
        if key != "filename":
            raise KeyError(key)
        return self[self.filename_key]

    def get(self, key: str, default: Any = None) -> Any:
        return super().get(self.filename_key if key == "filename" else key, default)

    def __reduce__(self) -> tuple[Any, ...]:
        return with_filename, (dict(self), self.filename_key)


@cache
def _element_type(filename_key: str) -> type[_Element]:
    return type("Element", (_Element,), {"filename_key": filename_key})


def with_filename(element: dict[str, Any], filename_key: str | None) -> dict[str, Any]:
    """Returns the element, in which "filename" also finds the value of this key."""
    if filename_key is None or "filename" in element:
        return element
    return _element_type(filename_key)(element)
