"""Times a whole process, and watches the memory of all its descendants."""

import os
import subprocess
import tempfile
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

import psutil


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

    def watch(root: psutil.Process) -> None:
        nonlocal peak, own_seconds
        while not ended.wait(0.2):
            with suppress(psutil.Error):
                own_seconds = sum(root.cpu_times()[:2])
                family = [root, *root.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
                for member in family if by_thread else ():
                    threads.update({t.id: t.user_time + t.system_time for t in member.threads()})

    with tempfile.TemporaryFile("w+") as log:
        started = time.monotonic()
        process = psutil.Popen([*map(str, command)], stdout=subprocess.PIPE, stderr=log, text=True)
        threading.Thread(target=watch, args=(process,), daemon=True).start()
        output = process.communicate()[0]
        seconds = time.monotonic() - started
        ended.set()
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{command} failed:\n{log.read()[-3000:]}")
    return Run(started, seconds, peak / 1e6, output, list(threads.values()), own_seconds)
