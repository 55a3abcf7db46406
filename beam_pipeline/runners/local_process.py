"""The process that runs the pipeline on this machine. `local.py` starts it.

In a process of its own, Beam is imported while the launcher opens the source, the workers can be
forked safely and share that import, and the caller's logging, signals and gRPC stay untouched.
It serves one task after another, such as planning and then converting, with the same workers.

The launcher sends lines of JSON over a pipe: one that names a task, and then one that starts it.
When that pipe and stdin close, as they do however the launcher ends, all these processes end.
"""

import base64
import gc
import io
import json
import logging
import os
import pickle
import signal
import sys
import threading
import traceback
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn

from beam_pipeline.core.memory import return_freed_memory
from beam_pipeline.core.resources import allow_open_files
from beam_pipeline.pipeline import events, internals
from beam_pipeline.storage import slow_requests

_QUIT = b"quit\n"


class _Worker(NamedTuple):
    pid: int
    pipe: int  # on which it waits for the address of each task's runner


class _Stderr(io.TextIOBase):
    """Ignores failed writes. Beam prints a failure before it reports it, even on a full disk."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            os.write(2, text.encode(errors="replace"))
        return len(text)


def main() -> NoReturn:
    events_pipe, requests_pipe, log_level = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    sys.stderr = _Stderr()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher decides what Ctrl-C means
    allow_open_files()
    gc.disable()
    events.connect(events_pipe)
    logging.basicConfig(level=log_level)
    slow_requests.relay(lambda text: events.send("waiting", text))
    internals.import_lean_beam()
    import beam_pipeline.images.convert  # before the fork, so that the workers share it
    import beam_pipeline.pipeline.graph  # noqa: F401

    gc.freeze()
    gc.enable()
    server = _Server()
    for requests in _read_requests(requests_pipe):
        for request in requests:
            if "task" in request:
                server.name_task(request)
            else:
                server.start(request["workers"], request["pool"])
        server.build()  # while the launcher is busy
    server.wait_for_workers()
    os._exit(0)


def _read_requests(pipe: int) -> Iterator[list[dict[str, Any]]]:
    """Yields all requests that have arrived, whenever there are any."""
    pending = b""
    while data := os.read(pipe, 1 << 20):
        *lines, pending = (pending + data).split(b"\n")
        yield list(map(json.loads, lines))


class _Server:
    def __init__(self) -> None:
        self._request: dict[str, Any] | None = None  # names the next task
        self._pipeline: Any = None  # of that task, once it is built
        self._workers: list[_Worker] | None = None
        self._pids: list[int] = []

    def name_task(self, request: dict[str, Any]) -> None:
        if request != self._request:
            self._request, self._pipeline = request, None

    def build(self) -> None:
        if self._request and self._pipeline is None:
            self._pipeline = _build(self._request)

    def start(self, workers: int, pool: int) -> None:
        """Starts the named task on `workers` workers, and keeps `pool` of them for later tasks.

        A single worker is a thread of this process.
        """
        self.build()
        pipeline, self._request, self._pipeline = self._pipeline, None, None
        pool = pool if pool > 1 else 0
        if self._workers is None:  # after a first task, gRPC's threads would make forking unsafe
            gc.freeze()  # so that collections in the workers do not copy the shared pages
            self._workers = [_fork_worker() for _ in range(pool)]
            self._pids = [worker.pid for worker in self._workers]
            if self._workers:
                threading.Thread(target=_watch_workers, daemon=True).start()
        for worker in self._workers[pool:]:
            os.write(worker.pipe, _QUIT)
        del self._workers[pool:]
        pipes = [worker.pipe for worker in self._workers[:workers]] if workers > 1 else []
        threading.Thread(target=_run, args=(pipeline, pipes), daemon=True).start()

    def wait_for_workers(self) -> None:
        for pid in self._pids:
            with suppress(ChildProcessError):
                os.waitpid(pid, 0)


def _fork_worker() -> _Worker:
    read_end, write_end = os.pipe()
    if pid := os.fork():
        os.close(read_end)
        return _Worker(pid, write_end)
    try:
        threading.Thread(target=_serve_tasks, args=(read_end,), daemon=True).start()
        os.read(0, 1)  # returns once the launcher has ended
    finally:
        os._exit(0)


def _serve_tasks(pipe: int) -> None:
    try:
        internals.report_worker_failures(events.send_failure)
        for line in open(pipe, "rb"):  # noqa: SIM115
            if line == _QUIT:
                os._exit(0)
            internals.serve_worker(*line.decode().split())
            gc.collect()
            return_freed_memory()
    except BaseException:
        events.send_failure(traceback.format_exc())


def _watch_workers() -> None:
    """Tells the launcher of the first worker that dies."""
    with suppress(ChildProcessError):
        while True:
            _, wait_status = os.wait()
            if status := os.waitstatus_to_exitcode(wait_status):
                events.send("died", status)
                return


def _build(request: dict[str, Any]) -> Any:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    from beam_pipeline.pipeline import graph

    ours = {"direct_running_mode": "in_memory", "pipeline_type_check": False}
    options = PipelineOptions([], **{**request["options"], **ours})
    pipeline = beam.Pipeline(internals.local_runner([]), options)
    os.rmdir(pipeline.local_tempdir)  # we need none, and only a run would remove it
    graph.build(pipeline, pickle.loads(base64.b64decode(request["task"])))
    return pipeline


def _run(pipeline: Any, worker_pipes: list[int]) -> None:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import DirectOptions

    from beam_pipeline.pipeline import metrics

    try:
        pipeline.options.view_as(DirectOptions).direct_num_workers = len(worker_pipes) or 1
        pipeline.runner = internals.local_runner(worker_pipes)
        result = pipeline.run()
        query = beam.metrics.MetricsFilter().with_namespace(metrics.NAMESPACE)
        counters = result.metrics().query(query)["counters"]
        events.send("done", {counter.key.metric.name: counter.result for counter in counters})
    except BaseException:
        traceback.print_exc()
        events.send_failure(traceback.format_exc())


if __name__ == "__main__":
    main()
