"""S3, through s3fs and botocore."""

import os
import random
import re
from typing import Any

from botocore.exceptions import ClientError, NoCredentialsError
from fsspec.asyn import sync, sync_wrapper
from s3fs.core import S3FileSystem, _error_wrapper

from beam_pipeline.storage import access, waiting
from beam_pipeline.storage.base import FileInfo
from beam_pipeline.storage.client import UNCACHED, Piece, content_signature, md5_signature
from beam_pipeline.storage.signed_reads import SignedReads

REQUEST_SECONDS = 90
_CONFIG = {
    "max_pool_connections": 128,
    "signature_version": "s3v4",
    "connect_timeout": waiting.CONNECT_SECONDS,
    "read_timeout": waiting.SILENCE_SECONDS,
    # The standard mode allows all threads together 100 retries, which 32 spend in seconds.
    "retries": {"mode": "legacy", "total_max_attempts": 6},
}
_MD5 = re.compile("[0-9a-fA-F]{32}")


def _pause_if_throttled(response: Any, **_: Any) -> float | None:
    """Has botocore go on past its last attempt, since S3 takes a while to scale up."""
    return random.uniform(1, 15) if response and response[0].status_code in (429, 503) else None


def _status(error: Exception) -> int | None:
    if not isinstance(error.__cause__, ClientError):
        return None
    return error.__cause__.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


def _version(etag: str | None) -> str:
    return (etag or "").strip('"')  # some servers quote it in answers, but not in listings


class _System(S3FileSystem):
    _hooked: Any = None

    async def _call_s3(self, method: str, *options: Any, **arguments: Any) -> Any:
        await self.set_session()
        client = await self.get_s3(arguments.get("Bucket"))
        if client is not self._hooked:  # each registration empties botocore's cache of handlers
            client.meta.events.register("needs-retry.s3", _pause_if_throttled, unique_id=__name__)
            self._hooked = client
        request = super()._call_s3(method, *options, **arguments)
        sent = len(arguments.get("Body", b""))
        return await waiting.watched(request, "S3", REQUEST_SECONDS, sent)

    call_s3 = sync_wrapper(_call_s3)  # which open files use


class S3Client:
    def __init__(self) -> None:
        options = access.options("s3")
        options["config_kwargs"] = _CONFIG | options.get("config_kwargs", {})
        self.system = _System(**options | UNCACHED)
        self._shortcut = SignedReads(self.system)

    def file_info(self, entry: dict[str, Any]) -> FileInfo:
        version, modified = _version(entry.get("ETag")), entry.get("LastModified")
        seconds = modified.timestamp() if modified else 0.0
        return FileInfo(int(entry["size"]), seconds, self.signature(version), version)

    def signature(self, version: str) -> int:
        """An ETag is the object's MD5, except after a multipart upload and some encryption."""
        if _MD5.fullmatch(version):
            return md5_signature(bytes.fromhex(version))
        return content_signature(version.encode() or os.urandom(8))

    def fetch(self, path: str, start: int, end: int | None) -> Piece:
        try:
            return sync(self.system.loop, self._fetch, path, start, end)
        except OSError as error:
            if _status(error) != 416 or end is None:
                raise
        data, version = self.fetch(path, 0, None)  # an empty object has no range to give
        return Piece(data[start:end], version)

    async def _fetch(self, path: str, start: int, end: int | None) -> Piece:
        """s3fs's `cat_file`, which does not tell the ETag."""
        bucket, key, _ = self.system.split_path(path)
        part = {} if end is None else {"Range": f"bytes={start}-{end - 1}"}

        async def get() -> Piece:
            answer = await self.system._call_s3("get_object", Bucket=bucket, Key=key, **part)
            try:
                data = await waiting.watched(answer["Body"].read(), "S3", None)
            finally:
                answer["Body"].close()
            return Piece(data, _version(answer.get("ETag")))

        return await _error_wrapper(get, retries=self.system.retries)  # for a body that breaks off

    def fetch_cheaply(self, path: str, start: int, end: int) -> Piece:
        if found := self._shortcut.read(path, start, end):
            return Piece(found[0], _version(found[1]))
        return self.fetch(path, start, end)

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        return True

    def write_if(self, path: str, data: bytes, version: str | None) -> bool:
        condition = {"IfNoneMatch": "*"} if version is None else {"IfMatch": f'"{version}"'}
        try:
            self.system.pipe_file(path, data, **condition)
        except OSError as error:
            if _status(error) in (409, 412) or (version and _status(error) == 404):
                return False
            if _status(error) != 501:
                raise
            self.system.pipe_file(path, data)  # the server knows no conditions
        return True

    def cure(self, error: Exception) -> str:
        if isinstance(error, NoCredentialsError):
            return """For a public bucket, set FSSPEC_S3='{"anon": true}'."""
        if _status(error) != 403:
            return ""
        if self.system.anon:
            return "The request was anonymous, as fsspec's setting `anon` asks."
        if self.system.requester_pays:
            return "Check the credentials and their rights."
        return (
            "Check the credentials and their rights. For a requester-pays bucket, set "
            """FSSPEC_S3='{"requester_pays": true}'."""
        )
