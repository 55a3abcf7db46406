"""Limits the CPU time and the memory of the current process, as far as the system can."""

import os
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from beam_pipeline.core.system import IS_LINUX

if sys.platform == "win32":
    TIMED_OUT_STATUS = 1460  # ERROR_TIMEOUT
else:
    import resource

    TIMED_OUT_STATUS = -signal.SIGVTALRM


def become_expendable() -> None:
    """Prepares a process that may well crash or run out of memory, so that it does so quietly."""
    if sys.platform == "win32":
        import msvcrt

        msvcrt.SetErrorMode(msvcrt.SEM_FAILCRITICALERRORS | msvcrt.SEM_NOGPFAULTERRORBOX)
    else:
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if IS_LINUX:
        with suppress(OSError):  # when memory runs out, Linux should kill us rather than a worker
            Path("/proc/self/oom_score_adj").write_text("1000")


@contextmanager
def cpu_time_limit(seconds: float) -> Iterator[None]:
    """Ends the process with TIMED_OUT_STATUS if the block uses more CPU time than this."""
    if sys.platform == "win32":
        # A thread stands in for the timer. It can run, since decoders release the interpreter lock.
        is_done = threading.Event()
        deadline = time.process_time() + seconds
        threading.Thread(target=_exit_at, args=(deadline, is_done), daemon=True).start()
        try:
            yield
        finally:
            is_done.set()
    else:
        signal.setitimer(signal.ITIMER_VIRTUAL, seconds)
        try:
            yield
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)


def _exit_at(cpu_time: float, is_done: threading.Event) -> None:
    while not is_done.wait(0.1):
        if time.process_time() > cpu_time:
            os._exit(TIMED_OUT_STATUS)


def data_bytes() -> int:
    """Returns how much of what `memory_limit` counts is in use, or 0 if that is unknown."""
    if sys.platform != "win32" and IS_LINUX:
        with suppress(OSError):
            data_pages = int(Path("/proc/self/statm").read_text().split()[5])  # data and stack
            return data_pages * resource.getpagesize()
    return 0


@contextmanager
def memory_limit(total_bytes: int) -> Iterator[None]:
    """Makes allocations in the block fail beyond this total. Only Linux enforces it."""
    if sys.platform != "win32" and IS_LINUX:
        soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_DATA)
        with suppress(ValueError, OSError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (total_bytes, hard_limit))
        try:
            yield
        finally:
            resource.setrlimit(resource.RLIMIT_DATA, (soft_limit, hard_limit))
    else:
        yield
