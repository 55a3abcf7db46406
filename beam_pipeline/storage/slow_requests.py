"""Warns when an object store is slow, and ends a request that its client would wait on forever."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from beam_pipeline.core.messages import duration_text, log

T = TypeVar("T")

CONNECT_SECONDS = 5
SILENCE_SECONDS = 15  # the longest pause within a response
NOTICE_SECONDS = 10  # how long a request may take before the first warning
_REPEAT_SECONDS = 30  # between two warnings

# A large upload gets more time. It needs a limit of ours, since the clients never time out on a
# server that has stopped accepting data.
_LARGE_UPLOAD_BYTES = 1 << 20
_UPLOAD_NOTICE_SECONDS = 60
_UPLOAD_SECONDS = 600

_warn: Callable[[str], None] = log.warning
_last_notice = -math.inf


def relay(warn: Callable[[str], None]) -> None:
    """Sends the warnings to `warn` instead of the log, in a process whose log nobody watches."""
    global _warn
    _warn = warn


def announce(text: str) -> None:
    """Shows a warning, unless one was shown recently, since many requests wait at once."""
    global _last_notice
    if time.monotonic() - _last_notice >= _REPEAT_SECONDS:
        _last_notice = time.monotonic()
        _warn(text)


async def watched(request: Awaitable[T], store: str, limit: float | None, sent: int = 0) -> T:
    """Awaits a request, and warns now and then while it is slow.

    Args:
        request: One request, with all its retries.
        store: The store's name, for messages.
        limit: The seconds after which it fails with an OSError, or None for no limit.
        sent: The bytes that it uploads. A large upload has its own delay and limit.
    """
    import asyncio  # a job without an object store is spared this import

    delay = NOTICE_SECONDS
    if sent > _LARGE_UPLOAD_BYTES:
        delay, limit = _UPLOAD_NOTICE_SECONDS, _UPLOAD_SECONDS
    loop = asyncio.get_running_loop()
    timer: asyncio.TimerHandle

    def notice(seconds: int) -> None:
        nonlocal timer
        announce(f"Waiting for {store}, which is busy, slow or out of reach ({seconds} s so far).")
        timer = loop.call_later(_REPEAT_SECONDS, notice, seconds + _REPEAT_SECONDS)

    timer = loop.call_later(delay, notice, delay)
    try:
        async with asyncio.timeout(limit) as deadline:
            return await request
    except TimeoutError:
        if limit and deadline.expired():  # s3fs would try again after a TimeoutError
            raise OSError(f"{store} stayed busy or silent for {duration_text(limit)}") from None
        raise
    finally:
        timer.cancel()
