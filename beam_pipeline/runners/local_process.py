"""The process that runs the pipeline on this machine. `local.py` starts it.

In a process of its own, Beam is imported while the launcher opens the source, the workers can be
forked safely on Linux, and the caller's logging, signals and gRPC stay untouched.
It serves one task after another, such as planning and then converting, with the same workers.

The launcher sends lines of JSON over a pipe: one that names a task, and then one that starts it.
When that pipe and stdin close, as they do however the launcher ends, all these processes end.
"""

import base64
import gc
import json
import os
import pickle
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

from beam_pipeline.core.system.processes import inherited_pipes
from beam_pipeline.pipeline import events, internals
from beam_pipeline.runners.local_worker import Worker, set_up_process


def main() -> NoReturn:
    events_pipe, requests_pipe = inherited_pipes()
    log_level = sys.argv[2]
    set_up_process(events_pipe, log_level)
    server = _Server(lambda: Worker(events_pipe, log_level))
    for requests in _read_requests(requests_pipe):
        for request in requests:
            if "task" in request:
                server.name_task(request)
            else:
                server.start(request["workers"], request["pool"])
        server.build()  # while the launcher is busy
    server.end_workers()
    os._exit(0)


def _read_requests(pipe: int) -> Iterator[list[dict[str, Any]]]:
    """Yields all requests that have arrived, whenever there are any."""
    pending = b""
    while data := os.read(pipe, 1 << 20):
        *lines, pending = (pending + data).split(b"\n")
        yield list(map(json.loads, lines))


class _Server:
    """Builds and runs the tasks that the launcher names, and keeps the workers between them."""

    def __init__(self, start_worker: Callable[[], Worker]) -> None:
        self._start_worker = start_worker
        self._request: dict[str, Any] | None = None  # names the next task
        self._pipeline: Any = None  # of that task, once it is built
        self._workers: list[Worker] | None = None
        self._watchers: list[threading.Thread] = []  # each ends with its worker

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
            self._workers = [self._start_worker() for _ in range(pool)]
            for worker in self._workers:
                watcher = threading.Thread(target=_report_death, args=(worker,), daemon=True)
                watcher.start()
                self._watchers.append(watcher)
        for worker in self._workers[pool:]:
            worker.dismiss()
        del self._workers[pool:]
        pipes = [worker.pipe for worker in self._workers[:workers]] if workers > 1 else []
        threading.Thread(target=_run, args=(pipeline, pipes), daemon=True).start()

    def end_workers(self) -> None:
        """Returns once all workers are gone."""
        for worker in self._workers or ():
            worker.process.release()
        for watcher in self._watchers:
            watcher.join()


def _report_death(worker: Worker) -> None:
    """Waits for a worker to end, and tells the launcher unless it was dismissed."""
    status = worker.process.wait()
    if not worker.is_dismissed:
        with suppress(OSError):  # the launcher has ended too
            events.send("died", status)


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
