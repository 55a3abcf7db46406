"""Implements the client of Google Cloud Storage, on gcsfs."""

import base64
import gzip
import io
import os
from http import HTTPStatus
from typing import Any

import aiohttp
from fsspec.asyn import sync_wrapper
from gcsfs.core import GCSFileSystem
from gcsfs.retry import GenerationMismatchError, HttpError

from beam_pipeline.storage import access, slow_requests
from beam_pipeline.storage.base import FileInfo
from beam_pipeline.storage.remote_client import UNCACHED, Fetched, content_signature, md5_signature

# aiohttp would decompress a part of a gzip stream, or a cut one, as if it were the whole.
_SESSION_OPTIONS = {"auto_decompress": False, "headers": {"Accept-Encoding": "identity"}}


class _WatchedFileSystem(GCSFileSystem):
    """gcsfs's file system, with a warning when a request is slow. See `slow_requests.watched`."""

    async def _call(self, *arguments: Any, **options: Any) -> Any:
        data = options.get("data") or b""
        sent = len(data.getvalue() if isinstance(data, io.BytesIO) else data)
        return await slow_requests.watched(super()._call(*arguments, **options), "GCS", None, sent)

    call = sync_wrapper(_call)  # the blocking form must lead to our `_call` too


class GcsClient:
    """The `Client` for gs:// URLs. An object's version is its generation."""

    def __init__(self) -> None:
        options = access.options("gs")
        if os.environ.get("STORAGE_EMULATOR_HOST"):
            options.setdefault("token", "anon")  # an emulator takes none, so none is looked for
        timeout = aiohttp.ClientTimeout(
            sock_connect=slow_requests.CONNECT_SECONDS, sock_read=slow_requests.SILENCE_SECONDS
        )
        options.setdefault("requests_timeout", timeout)
        options["session_kwargs"] = options.get("session_kwargs", {}) | _SESSION_OPTIONS
        self.system = _WatchedFileSystem(**options | UNCACHED)

    def file_info(self, entry: dict[str, Any]) -> FileInfo:
        # The signature comes from the generation, which every listing has. Listings lack the MD5
        # of composite and encrypted objects.
        version = str(entry.get("generation") or "")
        modified = entry.get("mtime")
        md5 = entry.get("md5Hash")
        return FileInfo(
            size=int(entry["size"]),
            modified=modified.timestamp() if modified else 0.0,
            signature=self.signature(version),
            version=version,
            md5_signature=md5_signature(base64.b64decode(md5)) if md5 else 0,
        )

    def signature(self, version: str) -> int:
        return content_signature(version.encode() or os.urandom(8))

    def fetch(self, path: str, start: int, end: int | None) -> Fetched:
        """Returns a range of an object's uncompressed bytes.

        An object that is stored gzip-encoded arrives compressed or not, as the server likes.
        """
        range_header = {} if end is None else {"Range": f"bytes={start}-{end - 1}"}
        try:
            headers, data = self._get(path, range_header)
        except HttpError as error:
            if error.code != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                raise
            headers, data = self._get(path, {})  # an empty object has no range to give
        if headers.get("Content-Encoding") == "gzip" and "Content-Range" in headers:
            headers, data = self._get(path, {})  # a part of a gzip stream is of no use
        if headers.get("Content-Encoding") == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(end)
        if "Content-Range" not in headers:  # the whole object came
            data = data[start:end]
        return Fetched(data, headers.get("x-goog-generation", ""))

    def _get(self, path: str, range_header: dict[str, str]) -> tuple[Any, bytes]:
        """Downloads as gcsfs's `cat_file` does, but also returns the response's headers."""
        headers = {"Accept-Encoding": "gzip", **range_header}
        return self.system.call("GET", self.system.url(path), headers=headers)

    def fetch_small(self, path: str, start: int, end: int) -> Fetched:
        return self.fetch(path, start, end)

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        return entry.get("contentEncoding") != "gzip"

    def write_if(self, path: str, data: bytes, version: str | None) -> bool:
        generation = int(version or 0)  # 0 matches only an object that does not exist
        try:
            self.system.pipe_file(path, data, if_generation_match=generation)
        except (FileExistsError, GenerationMismatchError):
            return False
        return True

    def advice(self, error: Exception) -> str:
        text = str(error)
        if "requester pays" in text.lower():
            return """Name the project that pays: FSSPEC_GS='{"requester_pays": "PROJECT"}'."""
        if text.startswith("Forbidden") or getattr(error, "code", None) == HTTPStatus.UNAUTHORIZED:
            return "Check the credentials and their rights."
        return ""
