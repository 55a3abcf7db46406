"""Times a whole process, watches the memory of all its descendants, and lets none outlive it."""

import ctypes
import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import psutil

_PR_SET_CHILD_SUBREAPER = 36
_SECONDS_TO_END = 3  # for processes that are still there when their command has exited


@dataclass(frozen=True)
class Run:
    started: float  # by time.monotonic, which all processes share
    seconds: float
    megabytes: float  # the peak of the summed RSS, so shared pages count once for each process
    output: str
    thread_seconds: list[float]  # the CPU time of each thread of each process, when last seen
    own_seconds: float  # the CPU time of the command's own process, without its children


def measure(command: Sequence[object], by_thread: bool = False) -> Run:
    """`by_thread` costs the measured process some of its cores' time."""
    os.sync()  # no run pays for the writes of the one before
    peak, own_seconds, ended = 0, 0.0, threading.Event()
    threads: dict[int, float] = {}

    def watch(root: psutil.Process, family: Callable[[], list[psutil.Process]]) -> None:
        nonlocal peak, own_seconds
        while not ended.wait(0.2):
            total = 0
            for member in family():
                with suppress(psutil.Error):  # it has just ended, and the others still count
                    total += member.memory_info().rss
                    if member == root:
                        own_seconds = sum(root.cpu_times()[:2])
                    for thread in member.threads() if by_thread else ():
                        threads[thread.id] = thread.user_time + thread.system_time
            peak = max(peak, total)

    # Files take the output, since a process that stays behind would hold a pipe open.
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        with _new_descendants() as family:
            started = time.monotonic()
            process = subprocess.Popen([*map(str, command)], stdout=output, stderr=log)
            root = psutil.Process(process.pid)
            threading.Thread(target=watch, args=(root, family), daemon=True).start()
            try:
                process.wait()
                seconds = time.monotonic() - started
            finally:
                ended.set()
        output.seek(0)
        log.seek(0)
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
        return Run(started, seconds, peak / 1e6, output.read(), list(threads.values()), own_seconds)


@contextmanager
def _new_descendants() -> Iterator[Callable[[], list[psutil.Process]]]:
    """Gives a function that lists the processes started in this block, and ends them after it.

    This process adopts their orphans meanwhile, so a daemon cannot leave the list.
    """
    this, prctl = psutil.Process(), ctypes.CDLL(None).prctl
    earlier = set(this.children(recursive=True))  # such as the slow store

    def family() -> list[psutil.Process]:
        return [child for child in this.children(recursive=True) if child not in earlier]

    prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    try:
        yield family
    finally:
        psutil.wait_procs(family(), _SECONDS_TO_END)
        while remaining := family():
            for member in remaining:
                with suppress(psutil.NoSuchProcess):
                    member.kill()
            psutil.wait_procs(remaining, _SECONDS_TO_END)
        prctl(_PR_SET_CHILD_SUBREAPER, 0, 0, 0, 0)
