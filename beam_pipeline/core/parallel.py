"""Says how many cores, bytes and open files this process may use, and maps work over threads."""

import math
import os
import resource
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from typing import TypeVar

from beam_pipeline.core import cgroups

T = TypeVar("T")
R = TypeVar("R")

_AMPLE_OPEN_FILES = 8192  # the limit is never raised beyond this


def usable_cores() -> int:
    """Returns how many cores this process may use, by its affinity and its container's quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return math.ceil(min(cores or 1, cgroups.cpu_quota()))


@cache
def usable_memory() -> int:
    """Returns the bytes of memory that the machine or its container has, in use or not."""
    machine = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return int(min(machine, cgroups.memory_limit()))


def most_open_files() -> int:
    """Returns the limit on open files that `allow_open_files` would set."""
    _, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if hard_limit == resource.RLIM_INFINITY:
        return _AMPLE_OPEN_FILES
    return min(hard_limit, _AMPLE_OPEN_FILES)


def allow_open_files() -> None:
    """Raises the soft limit on open files, if it is low.

    The limit holds for the whole process, so call this only in one that is ours, and not a user's.
    """
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft_limit < most_open_files():
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (most_open_files(), hard_limit))


def ordered_map(function: Callable[[T], R], items: Iterable[T], threads: int) -> Iterator[R]:
    """Yields the results of `map(function, items)` in order, computed in `threads` threads.

    At most twice that many results are pending at a time, so memory stays bounded.
    """
    if threads <= 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(threads)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) >= 2 * threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
