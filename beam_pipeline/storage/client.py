"""What `remote.py` needs of a store's client, beyond what fsspec's file systems have in common."""

import hashlib
from typing import Any, NamedTuple, Protocol

from beam_pipeline.storage.base import FileInfo

UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}


class Piece(NamedTuple):
    data: bytes
    version: str  # of the object, as in FileInfo; "" if the answer named none


class Client(Protocol):
    """It repeats each failed request by itself, and raises its library's errors."""

    system: Any  # fsspec's

    def file_info(self, entry: dict[str, Any]) -> FileInfo: ...

    def signature(self, version: str) -> int: ...

    def fetch(self, path: str, start: int, end: int | None) -> Piece:
        """The bytes from `start` to `end`. Without an end, the start is 0."""

    def fetch_cheaply(self, path: str, start: int, end: int) -> Piece:
        """The same, for what is asked once for each image."""

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        """Whether a part of the object can be fetched without the rest."""

    def write_if(self, path: str, data: bytes, version: str | None) -> bool: ...

    def cure(self, error: Exception) -> str:
        """A sentence, or nothing."""


def md5_signature(md5: bytes) -> int:
    """Receipts hold these, so the formula must stay."""
    return int.from_bytes(md5[:8]) + 1


def content_signature(data: bytes) -> int:
    return md5_signature(hashlib.md5(data, usedforsecurity=False).digest())
