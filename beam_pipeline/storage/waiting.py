"""Says so when a store keeps us waiting, and ends a wait that its client would not."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import TypeVar

from beam_pipeline.core.messages import duration_text, log

T = TypeVar("T")

CONNECT_SECONDS = 5
SILENCE_SECONDS = 15  # the longest pause within an answer
NOTICE_SECONDS = 10
_REPEAT_SECONDS = 30
_LARGE_UPLOAD = 1 << 20
_UPLOAD_NOTICE_SECONDS = 60
_UPLOAD_SECONDS = 600  # the clients time no server that has stopped taking an upload in

_say: Callable[[str], None] = log.warning
_last_notice = -math.inf


def relay(say: Callable[[str], None]) -> None:
    """For a process whose log nobody watches."""
    global _say
    _say = say


def announce(text: str) -> None:
    """Many requests and many workers wait at once, and one line speaks for them all."""
    global _last_notice
    if time.monotonic() - _last_notice >= _REPEAT_SECONDS:
        _last_notice = time.monotonic()
        _say(text)


async def watched(request: Awaitable[T], store: str, limit: float | None, sent: int = 0) -> T:
    """One request that sends `sent` bytes, with all its retries, in `limit` seconds at most."""
    import asyncio  # a job without a store is spared it

    delay = NOTICE_SECONDS
    if sent > _LARGE_UPLOAD:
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
