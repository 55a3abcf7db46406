"""Runs the pipeline on this machine, through `local_process`."""

import base64
import json
import logging
import math
import os
import pickle
import queue
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any

from beam_pipeline.core.errors import JobError, StorageError, UsageError
from beam_pipeline.core.messages import counted, log
from beam_pipeline.core.system import processes
from beam_pipeline.core.system.resources import max_open_files, usable_cores
from beam_pipeline.output.lock import OutputLock
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline.failures import LOCAL_MEMORY_ADVICE, cause_in, failure_from
from beam_pipeline.runners.base import Lanes, Runner, SideTask
from beam_pipeline.runners.lanes import deal
from beam_pipeline.storage import slow_requests

_OPEN_FILES, _OPEN_FILES_PER_WORKER = 24, 3
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",  # no threads may run at the fork
    "GRPC_ENABLE_FORK_SUPPORT": "0",
    "no_grpc_proxy": "127.0.0.1",
    # Without these, glibc returns each batch's memory to the kernel and faults it in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(64 << 20),
    # A worker can give back what planning has freed only if that lies in glibc's main arena.
    "MALLOC_ARENA_MAX": "1",
}


class WorkerCrash(JobError):
    """A worker crashed, as a decoder can make it do, and was not killed from outside."""


class LocalRunner(Runner):
    """Runs tasks in a child process, and turns that process's events into progress and errors."""

    def __init__(self, options: dict[str, Any], detach: bool, workers: int | None) -> None:
        if detach:
            raise UsageError("--detach needs a cluster's --runner.")
        self._options, self._is_started = options, False
        self._cores = workers or options.get("direct_num_workers") or usable_cores()
        # With too few, gRPC hangs or says only that a channel was closed.
        if (needed := _OPEN_FILES + _OPEN_FILES_PER_WORKER * self._cores) > max_open_files():
            fewer = ", or lower --workers" if self._cores > 1 else ""
            raise UsageError(
                f"A job with {counted(self._cores, 'worker')} needs {needed:,} open files, but the "
                f"limit is {max_open_files():,}. Raise it (ulimit -n){fewer}."
            )

    def deal(self, costs: dict[str, int]) -> tuple[Lanes, int]:
        return deal(costs, self._cores), self._cores

    def start(self, job: Job | None = None) -> None:
        """Has Beam imported, and the job's graph built, while the caller makes its plan."""
        if not self._is_started:
            self._spawn()
        if job:
            self._name_task(job)

    def _spawn(self) -> None:
        self._has_task = False
        verbose = log.isEnabledFor(logging.DEBUG)
        self._log = tempfile.TemporaryFile()  # noqa: SIM115
        events, their_events = os.pipe()
        their_requests, requests = os.pipe()
        self._requests = open(requests, "wb", buffering=0)  # noqa: SIM115
        self._process = processes.ChildProcess(
            "beam_pipeline.runners.local_process",
            [their_events, their_requests],
            ["INFO" if verbose else "ERROR"],
            environment={**_ENVIRONMENT, **os.environ},
            stdout=self._log,
            stderr=None if verbose else self._log,
        )
        os.close(their_events)
        os.close(their_requests)
        # A thread reads the events, since Windows cannot wait for a pipe with a timeout.
        self._lines: queue.SimpleQueue[bytes] = queue.SimpleQueue()
        self._reader = threading.Thread(target=_read_lines, args=(events, self._lines), daemon=True)
        self._reader.start()
        self._is_started = True

    def run_task(self, task: SideTask, pieces: int | None, schemes: Iterable[str]) -> None:
        """Runs a task, and keeps the process and its workers for the next one."""
        self.start()
        self._name_task(task)
        try:
            self._attempt(min(pieces or self._cores, self._cores), self._cores, lambda rows: None)
        except BaseException:
            self.close()
            raise

    def run(
        self, job: Job, lock: OutputLock, schemes: Iterable[str], on_rows: Callable[[int], None]
    ) -> None:
        """Runs the job, and again after a crash: a shard's second attempt survives that."""
        lanes = len(job.spec.lanes)
        while True:
            self.start(job)
            begun = job.work.count_begun()
            try:
                return self._attempt(lanes, lanes, on_rows)
            except WorkerCrash as crash:
                self.close()
                if job.work.count_begun() <= begun:
                    raise
                log.warning(f"{crash} Trying its images one at a time.")

    def _name_task(self, task: "Job | SideTask") -> None:
        self._send(
            {"task": base64.b64encode(pickle.dumps(task)).decode(), "options": self._options}
        )

    def _send(self, request: dict[str, Any]) -> None:
        with suppress(OSError):  # it has died, which its events will show
            self._requests.write(json.dumps(request, default=str).encode() + b"\n")

    def _attempt(self, workers: int, pool: int, on_rows: Callable[[int], None]) -> None:
        """Runs the named task on `workers` workers, and keeps `pool` of them alive."""
        self._has_task, self._deadline = True, math.inf
        self._send({"workers": workers, "pool": pool})
        failure = None
        for kind, value in self._read_events():
            if kind == "rows":
                on_rows(value)
            elif kind == "waiting":
                slow_requests.announce(value)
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
        while time.monotonic() < self._deadline:
            try:
                line = self._lines.get(timeout=0.25)
            except queue.Empty:
                if self._process.poll() is not None:
                    return
                continue
            if not line.endswith(b"\n"):  # the pipe has closed
                return
            yield json.loads(line)

    def _death(self, status: int) -> JobError:
        """Returns the error for a process that has ended with this exit status."""
        cause = processes.cause_of_death(status)
        if status and not cause:
            self._log.seek(0)
            trace = self._log.read().decode(errors="replace")
            if "Traceback" in trace:
                return failure_from(trace, LOCAL_MEMORY_ADVICE)
            # On Windows, a process that was killed has just such a status.
            cause = f"status {status}: {cause_in(trace)}" if trace.strip() else f"status {status}"
        hint = " If memory ran out, lower --workers." if processes.may_lack_memory(status) else ""
        error = WorkerCrash if processes.has_crashed(status) else JobError
        return error(f"A worker died ({cause or 'ended'}).{hint}")

    def close(self) -> None:
        """Returns once the runner and all its workers are gone."""
        if not self._is_started:
            return
        self._is_started = False
        self._requests.close()
        self._process.release()
        self._process.wait_at_most(3 if self._has_task else 0)
        self._process.close()
        self._reader.join(3)  # the pipe closes with the last worker
        self._log.close()


def _read_lines(pipe: int, lines: queue.SimpleQueue[bytes]) -> None:
    """Puts each line of a pipe in the queue, and an empty one when the pipe has closed."""
    with open(pipe, "rb") as file:
        for line in file:
            lines.put(line)
    lines.put(b"")
