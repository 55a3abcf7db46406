"""Defines what `RemoteStore` needs of an S3 or GCS client, beyond fsspec's common interface."""

import hashlib
from typing import Any, NamedTuple, Protocol

from beam_pipeline.storage.base import FileInfo

# These fsspec options turn off its caches of listings and of clients, which would go stale.
UNCACHED = {"use_listings_cache": False, "skip_instance_cache": True}


class Fetched(NamedTuple):
    """The bytes that one request brought, and the version of the object that they are of."""

    data: bytes
    version: str  # as in FileInfo; "" if the response named none


class Client(Protocol):
    """A client of one object store. It retries by itself, and raises its own library's errors."""

    system: Any  # the fsspec file system

    def file_info(self, entry: dict[str, Any]) -> FileInfo:
        """Converts an entry of one of fsspec's listings to a FileInfo."""

    def signature(self, version: str) -> int:
        """Returns the file signature for an object's version. Without a version, it is random."""

    def fetch(self, path: str, start: int, end: int | None) -> Fetched:
        """Returns an object's bytes from `start` to `end`. Without an end, `start` must be 0."""

    def fetch_small(self, path: str, start: int, end: int) -> Fetched:
        """Does what `fetch` does with the least CPU time, since it is called for each image."""

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        """Returns whether a part of the object can be fetched without the rest."""

    def write_if(self, path: str, data: bytes, version: str | None) -> bool:
        """Writes an object only if it still has this version, or is still missing for None.

        Returns whether it was written.
        """

    def advice(self, error: Exception) -> str:
        """Returns a sentence that tells the user how to fix an error, or "" if there is none."""


def md5_signature(md5: bytes) -> int:
    """Returns the file signature for an MD5 digest. Receipts hold these, so it must not change."""
    return int.from_bytes(md5[:8]) + 1


def content_signature(data: bytes) -> int:
    """Returns the file signature that is derived from the MD5 of these bytes."""
    return md5_signature(hashlib.md5(data, usedforsecurity=False).digest())
