"""Google Cloud Storage, through gcsfs."""

import base64
import gzip
import io
import os
from typing import Any

import aiohttp
from fsspec.asyn import sync_wrapper
from gcsfs.core import GCSFileSystem
from gcsfs.retry import GenerationMismatchError, HttpError

from beam_pipeline.storage import access, waiting
from beam_pipeline.storage.base import FileInfo
from beam_pipeline.storage.client import UNCACHED, Piece, content_signature, md5_signature

# aiohttp would unpack a part of a gzip stream, or a cut one, as if it were the whole.
_SESSION = {"auto_decompress": False, "headers": {"Accept-Encoding": "identity"}}


class _System(GCSFileSystem):
    async def _call(self, *arguments: Any, **options: Any) -> Any:
        data = options.get("data") or b""
        sent = len(data.getvalue() if isinstance(data, io.BytesIO) else data)
        return await waiting.watched(super()._call(*arguments, **options), "GCS", None, sent)

    call = sync_wrapper(_call)


class GcsClient:
    def __init__(self) -> None:
        options = access.options("gs")
        if os.environ.get("STORAGE_EMULATOR_HOST"):
            options.setdefault("token", "anon")  # an emulator takes none, so none is looked for
        timeout = aiohttp.ClientTimeout(
            sock_connect=waiting.CONNECT_SECONDS, sock_read=waiting.SILENCE_SECONDS
        )
        options.setdefault("requests_timeout", timeout)
        options["session_kwargs"] = options.get("session_kwargs", {}) | _SESSION
        self.system = _System(**options | UNCACHED)

    def file_info(self, entry: dict[str, Any]) -> FileInfo:
        """Listings lack the MD5 of composite and encrypted objects, but never the generation."""
        version, modified = str(entry.get("generation") or ""), entry.get("mtime")
        seconds = modified.timestamp() if modified else 0.0
        by_md5 = md5_signature(base64.b64decode(md5)) if (md5 := entry.get("md5Hash")) else 0
        return FileInfo(int(entry["size"]), seconds, self.signature(version), version, by_md5)

    def signature(self, version: str) -> int:
        return content_signature(version.encode() or os.urandom(8))

    def fetch(self, path: str, start: int, end: int | None) -> Piece:
        """An object that is stored gzip-encoded comes packed or unpacked, as the server likes."""
        try:
            part = {} if end is None else {"Range": f"bytes={start}-{end - 1}"}
            headers, data = self._get(path, part)
        except HttpError as error:
            if error.code != 416:
                raise
            headers, data = self._get(path, {})  # an empty object has no range to give
        if headers.get("Content-Encoding") == "gzip" and "Content-Range" in headers:
            headers, data = self._get(path, {})
        if headers.get("Content-Encoding") == "gzip":
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(end)
        if "Content-Range" not in headers:
            data = data[start:end]
        return Piece(data, headers.get("x-goog-generation", ""))

    def _get(self, path: str, part: dict[str, str]) -> tuple[Any, bytes]:
        """gcsfs's `cat_file`, which does not tell the headers."""
        headers = {"Accept-Encoding": "gzip", **part}
        return self.system.call("GET", self.system.url(path), headers=headers)

    def fetch_cheaply(self, path: str, start: int, end: int) -> Piece:
        return self.fetch(path, start, end)

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        return entry.get("contentEncoding") != "gzip"

    def write_if(self, path: str, data: bytes, version: str | None) -> bool:
        try:
            self.system.pipe_file(path, data, if_generation_match=int(version or 0))
        except (FileExistsError, GenerationMismatchError):
            return False
        return True

    def cure(self, error: Exception) -> str:
        text = str(error)
        if "requester pays" in text.lower():
            return """Name the project that pays: FSSPEC_GS='{"requester_pays": "PROJECT"}'."""
        if text.startswith("Forbidden") or getattr(error, "code", None) == 401:
            return "Check the credentials and their rights."
        return ""
