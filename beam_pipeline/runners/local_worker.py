"""A worker of the local runner. It runs Beam's SDK harness for one task after another.

Where forking is safe, a worker is a fork of `local_process`, and shares its import of Beam.
Elsewhere it is a new process that runs this module, and imports Beam itself.
"""

import gc
import io
import logging
import os
import signal
import sys
import threading
import traceback
from contextlib import suppress

from beam_pipeline.core.system import processes
from beam_pipeline.core.system.allocator import return_freed_memory
from beam_pipeline.core.system.processes import ChildProcess, ForkedProcess
from beam_pipeline.core.system.resources import allow_open_files
from beam_pipeline.pipeline import events, internals
from beam_pipeline.storage import slow_requests

_QUIT = b"quit\n"


class Worker:
    """The handle on a worker, which starts it. It must not be made while other threads run."""

    def __init__(self, events_pipe: int, log_level: str) -> None:
        tasks, self.pipe = os.pipe()  # on which it waits for the address of each task's runner
        self.process: ChildProcess | ForkedProcess
        if processes.CAN_FORK:
            self.process = ForkedProcess(lambda: _serve_tasks(tasks))
        else:
            self.process = ChildProcess(
                __name__, [events_pipe, tasks], [log_level], environment=os.environ
            )
        os.close(tasks)
        self.is_dismissed = False

    def dismiss(self) -> None:
        """Has the worker end, as one that no further task needs."""
        self.is_dismissed = True
        with suppress(OSError):  # it has died, which is reported
            os.write(self.pipe, _QUIT)


class _Stderr(io.TextIOBase):
    """Ignores failed writes. Beam prints a failure before it reports it, even on a full disk."""

    def write(self, text: str) -> int:
        with suppress(OSError):
            os.write(2, text.encode(errors="replace"))
        return len(text)


def set_up_process(events_pipe: int, log_level: str) -> None:
    """Connects a new process of the local runner to the launcher, and imports Beam."""
    sys.stderr = _Stderr()
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the launcher decides what Ctrl-C means
    allow_open_files()
    gc.disable()
    events.connect(events_pipe)
    logging.basicConfig(level=log_level)
    slow_requests.relay(lambda text: events.send("waiting", text))
    internals.import_lean_beam()
    import beam_pipeline.images.convert  # before any fork, so that the workers share it
    import beam_pipeline.pipeline.graph  # noqa: F401

    gc.freeze()
    gc.enable()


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


def _main() -> None:
    processes.exit_with_parent()
    events_pipe, tasks = processes.inherited_pipes()
    set_up_process(events_pipe, log_level=sys.argv[2])
    _serve_tasks(tasks)
    threading.Event().wait()  # after a failure, an exit would be reported in its place


if __name__ == "__main__":
    _main()
