"""Implements the client of S3, on s3fs and botocore."""

import os
import random
import re
from http import HTTPStatus
from typing import Any

from botocore.exceptions import ClientError, NoCredentialsError
from fsspec.asyn import sync, sync_wrapper
from s3fs.core import S3FileSystem, _error_wrapper

from beam_pipeline.storage import access, slow_requests
from beam_pipeline.storage.base import FileInfo
from beam_pipeline.storage.remote_client import UNCACHED, Fetched, content_signature, md5_signature
from beam_pipeline.storage.s3_presigned import PresignedReader

REQUEST_SECONDS = 90  # the longest that one request may take, with all its retries
_BOTOCORE_CONFIG = {
    "max_pool_connections": 128,
    "signature_version": "s3v4",
    "connect_timeout": slow_requests.CONNECT_SECONDS,
    "read_timeout": slow_requests.SILENCE_SECONDS,
    # The standard mode allows all threads together 100 retries, which 32 spend in seconds.
    "retries": {"mode": "legacy", "total_max_attempts": 6},
}
_MD5 = re.compile("[0-9a-fA-F]{32}")
_THROTTLED = (HTTPStatus.TOO_MANY_REQUESTS, HTTPStatus.SERVICE_UNAVAILABLE)
_CONDITION_FAILED = (HTTPStatus.CONFLICT, HTTPStatus.PRECONDITION_FAILED)


def _pause_if_throttled(response: Any, **_: Any) -> float | None:
    """Returns the seconds after which botocore should retry a throttled request, or else None.

    As a retry handler, it has botocore go on past its last attempt, since S3 takes a while to
    scale up.
    """
    if not response:
        return None
    http_response, _parsed = response
    return random.uniform(1, 15) if http_response.status_code in _THROTTLED else None


def _http_status(error: Exception) -> int | None:
    """Returns the HTTP status behind one of s3fs's errors, if there is one."""
    if not isinstance(error.__cause__, ClientError):
        return None
    return error.__cause__.response.get("ResponseMetadata", {}).get("HTTPStatusCode")


def _version(etag: str | None) -> str:
    return (etag or "").strip('"')  # some servers quote it in responses, but not in listings


class _WatchedFileSystem(S3FileSystem):
    """s3fs's file system, which outlasts throttling, and warns of and limits slow requests."""

    _hooked_client: Any = None  # the botocore client that has our retry handler

    async def _call_s3(self, method: str, *options: Any, **arguments: Any) -> Any:
        await self.set_session()
        client = await self.get_s3(arguments.get("Bucket"))
        # Register only once, since each registration empties botocore's cache of handlers.
        if client is not self._hooked_client:
            client.meta.events.register("needs-retry.s3", _pause_if_throttled, unique_id=__name__)
            self._hooked_client = client
        request = super()._call_s3(method, *options, **arguments)
        sent = len(arguments.get("Body", b""))
        return await slow_requests.watched(request, "S3", REQUEST_SECONDS, sent)

    call_s3 = sync_wrapper(_call_s3)  # open files use this blocking form


class S3Client:
    """The `Client` for s3:// URLs. An object's version is its ETag."""

    def __init__(self) -> None:
        options = access.options("s3")
        options["config_kwargs"] = _BOTOCORE_CONFIG | options.get("config_kwargs", {})
        self.system = _WatchedFileSystem(**options | UNCACHED)
        self._presigned = PresignedReader(self.system)

    def file_info(self, entry: dict[str, Any]) -> FileInfo:
        version, modified = _version(entry.get("ETag")), entry.get("LastModified")
        seconds = modified.timestamp() if modified else 0.0
        return FileInfo(int(entry["size"]), seconds, self.signature(version), version)

    def signature(self, version: str) -> int:
        """Returns the file signature for an ETag.

        An ETag is the object's MD5, except after a multipart upload and with some kinds of
        encryption.
        """
        if _MD5.fullmatch(version):
            return md5_signature(bytes.fromhex(version))
        return content_signature(version.encode() or os.urandom(8))

    def fetch(self, path: str, start: int, end: int | None) -> Fetched:
        try:
            return sync(self.system.loop, self._fetch, path, start, end)
        except OSError as error:
            if _http_status(error) != HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE or end is None:
                raise
        data, version = self.fetch(path, 0, None)  # an empty object has no range to give
        return Fetched(data[start:end], version)

    async def _fetch(self, path: str, start: int, end: int | None) -> Fetched:
        """Downloads as s3fs's `cat_file` does, but also returns the ETag."""
        bucket, key, _ = self.system.split_path(path)
        range_argument = {} if end is None else {"Range": f"bytes={start}-{end - 1}"}

        async def get() -> Fetched:
            response = await self.system._call_s3(
                "get_object", Bucket=bucket, Key=key, **range_argument
            )
            try:
                data = await slow_requests.watched(response["Body"].read(), "S3", None)
            finally:
                response["Body"].close()
            return Fetched(data, _version(response.get("ETag")))

        # botocore retries the request, but not a body that breaks off. This wrapper does.
        return await _error_wrapper(get, retries=self.system.retries)

    def fetch_small(self, path: str, start: int, end: int) -> Fetched:
        result = self._presigned.read(path, start, end)
        if result is None:
            return self.fetch(path, start, end)
        data, etag = result
        return Fetched(data, _version(etag))

    def has_ranges(self, entry: dict[str, Any]) -> bool:
        return True

    def write_if(self, path: str, data: bytes, version: str | None) -> bool:
        condition = {"IfNoneMatch": "*"} if version is None else {"IfMatch": f'"{version}"'}
        try:
            self.system.pipe_file(path, data, **condition)
        except OSError as error:
            status = _http_status(error)
            if status in _CONDITION_FAILED or (version and status == HTTPStatus.NOT_FOUND):
                return False
            if status != HTTPStatus.NOT_IMPLEMENTED:
                raise
            self.system.pipe_file(path, data)  # the server does not support conditions
        return True

    def advice(self, error: Exception) -> str:
        if isinstance(error, NoCredentialsError):
            return """For a public bucket, set FSSPEC_S3='{"anon": true}'."""
        if _http_status(error) != HTTPStatus.FORBIDDEN:
            return ""
        if self.system.anon:
            return "The request was anonymous, as fsspec's setting `anon` asks."
        if self.system.requester_pays:
            return "Check the credentials and their rights."
        return (
            "Check the credentials and their rights. For a requester-pays bucket, set "
            """FSSPEC_S3='{"requester_pays": true}'."""
        )
