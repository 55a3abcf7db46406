"""Runs the pipeline on this machine, through `local_runner`."""

import json
import logging
import math
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from beam_pipeline.core.errors import JobError, StorageError, UsageError
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.parallel import most_open_files, usable_cores
from beam_pipeline.encode.subprocess_pool import CRASHES
from beam_pipeline.output.lock import OutputLock
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline.failures import LOCAL_MEMORY_ADVICE, failure_from
from beam_pipeline.runners.base import Lanes, Runner
from beam_pipeline.runners.lanes import deal
from beam_pipeline.storage import waiting

if TYPE_CHECKING:  # this module loads before NumPy and OpenCV, so that the runner starts early
    from beam_pipeline.audit.record_scan import RecordScan
    from beam_pipeline.plan.task import Planning

_OPEN_FILES, _OPEN_FILES_PER_WORKER = 24, 3
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # no threads may run at the fork
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "no_grpc_proxy": "127.0.0.1",
    # Without these, glibc returns each batch's memory to the kernel and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
}


class _Crash(JobError):
    """A worker died by a fault of its own, such as a decoder's."""


class LocalRunner(Runner):
    def __init__(self, options: dict[str, Any], detach: bool, workers: int | None) -> None:
        if detach:
            raise UsageError("--detach needs a cluster's --runner.")
        self._options, self._is_started = options, False
        self._cores = workers or options.get("direct_num_workers") or usable_cores()
        # With too few, gRPC hangs or says only that a channel was closed.
        if (needed := _OPEN_FILES + _OPEN_FILES_PER_WORKER * self._cores) > most_open_files():
            fewer = ", or lower --workers" if self._cores > 1 else ""
            raise UsageError(
                f"A job with {counted(self._cores, 'worker')} needs {needed:,} open files, but the "
                f"limit is {most_open_files():,}. Raise it (ulimit -n){fewer}."
            )

    def deal(self, costs: dict[str, int]) -> tuple[Lanes, int]:
        return deal(costs, self._cores), self._cores

    def start(self, job: Job | None = None) -> None:
        """Beam is imported, and the job's graph is built, while the caller makes its plan."""
        if not self._is_started:
            self._spawn()
        if job:
            self._send({"output": job.work.output, "token": job.token})

    def _spawn(self) -> None:
        self._has_job, self._deadline = False, math.inf
        verbose = log.isEnabledFor(logging.DEBUG)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        self._events, theirs = os.pipe()
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        module = "beam_pipeline.runners.local_runner"
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, str(theirs), "INFO" if verbose else "ERROR"],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=None if verbose else self._log,
            pass_fds=[theirs],
            env={**_ENVIRONMENT, **os.environ, "PYTHONPATH": search_path},
        )
        os.close(theirs)
        self._is_started = True

    def work_on(self, task: "Planning | RecordScan", parts: int, schemes: Iterable[str]) -> None:
        self.start()
        with closing(self):
            kind = f"{type(task).__module__}:{type(task).__name__}"
            self._send({"scratch": task.scratch.folder, "kind": kind})
            self._attempt(min(parts, self._cores), lambda rows: None)

    def run(
        self, job: Job, claim: OutputLock, schemes: Iterable[str], on_rows: Callable[[int], None]
    ) -> None:
        """A shard's second attempt survives a decoder's crash, so a crash in a first is retried."""
        while True:
            self.start(job)
            begun = job.work.count_begun()
            try:
                return self._attempt(len(job.spec.lanes), on_rows)
            except _Crash as crash:
                self.close()
                if job.work.count_begun() <= begun:
                    raise
                log.warning(f"{crash} Trying its images one at a time.")

    def _send(self, request: dict[str, Any]) -> None:
        assert self._process.stdin is not None
        with suppress(BrokenPipeError):
            text = json.dumps({**request, "options": self._options}, default=str)
            self._process.stdin.write(text.encode() + b"\n")
            self._process.stdin.flush()

    def _attempt(self, lanes: int, on_rows: Callable[[int], None]) -> None:
        self._has_job = True
        self._send({"lanes": lanes})
        failure = None
        for kind, value in self._read_events():
            if kind == "rows":
                on_rows(value)
            elif kind == "waiting":
                waiting.announce(value)
            elif kind == "done":
                log.debug(f"Beam's metrics: {value}")
                return
            elif kind == "died":
                raise self._death(value)
            elif kind == "storage":
                raise StorageError(value)
            elif failure is None:  # it may be only the echo of a death, so listen a moment longer
                failure, self._deadline = JobError(value), time.monotonic() + 0.25
        if failure and self._process.poll() is None:
            raise failure
        raise self._death(self._process.wait())

    def _read_events(self) -> Iterator[list[Any]]:
        pending = b""
        while time.monotonic() < self._deadline:
            if not select.select([self._events], [], [], 0.25)[0]:
                if self._process.poll() is not None:
                    return
                continue
            if not (data := os.read(self._events, 1 << 16)):
                return
            *lines, pending = (pending + data).split(b"\n")
            yield from map(json.loads, lines)

    def _death(self, status: int) -> JobError:
        if status > 0:
            self._log.seek(0)
            trace = self._log.read().decode(errors="replace") or f"status {status}"
            return failure_from(trace, LOCAL_MEMORY_ADVICE)
        hint = " If memory ran out, lower --workers." if status == -signal.SIGKILL else ""
        return (_Crash if -status in CRASHES else JobError)(
            f"A worker died ({signal.strsignal(-status) if status else 'ended'}).{hint}"
        )

    def close(self) -> None:
        """Returns once the runner and all its workers are gone."""
        if not self._is_started:
            return
        self._is_started = False
        assert self._process.stdin is not None
        with suppress(OSError):
            self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(3 if self._has_job else 0)
        self._process.kill()
        self._process.wait()
        while select.select([self._events], [], [], 3)[0] and os.read(self._events, 1 << 16):
            pass  # the pipe closes with the last worker
        os.close(self._events)
        self._log.close()
