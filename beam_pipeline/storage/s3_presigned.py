"""Fetches small objects from S3 through presigned URLs, which takes less CPU time.

botocore spends several times as much CPU on a GET as a small image takes to convert. Having it only
sign the URL halves that. This is a shortcut and never the last word: on anything but plain success
the caller asks again the usual way, which knows about regions, proxies and errors.
"""

import atexit
import urllib.request
from http import HTTPStatus
from typing import Any

import aiohttp
import yarl
from fsspec.asyn import sync

from beam_pipeline.storage.slow_requests import CONNECT_SECONDS, SILENCE_SECONDS, watched

_TIMEOUT = aiohttp.ClientTimeout(sock_connect=CONNECT_SECONDS, sock_read=SILENCE_SECONDS)
# These mean that the bucket is in another region, or has a policy against presigned URLs.
_REFUSALS = (
    HTTPStatus.MOVED_PERMANENTLY,
    HTTPStatus.TEMPORARY_REDIRECT,
    HTTPStatus.BAD_REQUEST,
    HTTPStatus.FORBIDDEN,
)


class PresignedReader:
    """Reads through URLs that an s3fs file system signs. It turns itself off where those fail."""

    def __init__(self, s3: Any) -> None:
        self._s3 = s3
        self._session: aiohttp.ClientSession | None = None
        proxies = urllib.request.getproxies()
        self._is_enabled = "http" not in proxies and "https" not in proxies

    def read(self, path: str, start: int, end: int) -> tuple[bytes, str | None] | None:
        """Returns a range of bytes and the ETag, or None if the caller must ask the usual way."""
        if not self._is_enabled or self._s3.requester_pays:
            return None
        return sync(self._s3.loop, watched, self._read(path, start, end), "S3", None)

    async def _read(self, path: str, start: int, end: int) -> tuple[bytes, str | None] | None:
        if self._session is None:
            self._session = aiohttp.ClientSession(timeout=_TIMEOUT, auto_decompress=False)
            atexit.register(sync, self._s3.loop, self._session.close, timeout=1)
        try:
            url = yarl.URL(await self._s3._url(path), encoded=True)
            headers = {"Range": f"bytes={start}-{end - 1}"}
            async with self._session.get(url, headers=headers, allow_redirects=False) as response:
                data = await response.read()
        except Exception as error:
            if isinstance(error, aiohttp.ClientConnectorError | TimeoutError):
                self._is_enabled = False
            return None
        if response.status in _REFUSALS:
            self._is_enabled = False
        # A server that ignores the range sends the whole object, which will do if we start at 0.
        if response.status == HTTPStatus.PARTIAL_CONTENT or (
            response.status == HTTPStatus.OK and start == 0
        ):
            return data[: end - start], response.headers.get("ETag")
        return None
