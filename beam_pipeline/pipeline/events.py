"""What local workers tell the launcher, over a pipe. On a cluster nothing is sent."""

import json
import os
import time

from beam_pipeline.core.errors import StorageError
from beam_pipeline.pipeline.failures import LOCAL_MEMORY_ADVICE, failure_from

_pipe: int | None = None


def connect(pipe: int) -> None:
    global _pipe
    _pipe = pipe


def send(kind: str, value: object = None) -> None:
    """Sends an event in one write of a short line, so that processes can share the pipe."""
    if _pipe is not None:
        os.write(_pipe, json.dumps([kind, value]).encode() + b"\n")


def send_failure(trace: str) -> None:
    error = failure_from(trace, LOCAL_MEMORY_ADVICE)
    send("storage" if isinstance(error, StorageError) else "failed", str(error)[:1000])


class RowCounter:
    """Reports the rows done, a few times a second."""

    def __init__(self) -> None:
        self._rows, self._due = 0, 0.0

    def add(self, rows: int) -> None:
        self._rows += rows
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        send("rows", self._rows)
        self._rows, self._due = 0, time.monotonic() + 0.25
