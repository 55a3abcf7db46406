"""Calls a function in a child process, under limits on its CPU time and its memory.

A call is given up only on evidence against the call itself: it passed a limit, or it crashed its
process twice. The limits count what the child uses, so the load on the machine plays no part.
"""

import fcntl
import os
import pickle
import resource
import signal
import socket
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, NoReturn, TypeVar

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import duration_text, size_text
from beam_pipeline.core.parallel import usable_memory

R = TypeVar("R")

# What a fault of its own ends a process with. Any other signal came from outside.
MAY_LACK_MEMORY = "perhaps for lack of memory"  # the launcher adds advice that fits its runner
CRASHES = {signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL}
_PAUSES = (0, 0, 1, 4)  # the seconds before each attempt, in which others can free their memory
_USUAL_START_SECONDS = 0.25
_STACK_BYTES = 16 << 20  # for each core, on which a decoder may start a thread


class Budget(NamedTuple):
    seconds: float  # of CPU time, on a machine of the usual speed
    memory: int  # in bytes, beyond what the idle process has


class TransientDecodeError(Exception):
    """The call failed, but that says nothing against its arguments. The message is the cause."""


class SubprocessPool:
    """One child for each thread that calls at the same time. They start when they are needed."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()
        self._is_closed = False

    def warm_up(self) -> None:
        self._idle.append(self._start())

    def call(self, budget: Budget, function: Callable[..., R], *arguments: Any) -> R:
        """Raises Rejected, as the function may, or NoVerdict."""
        charges = 0
        for attempt, pause in enumerate(_PAUSES):
            if pause:
                time.sleep(pause)
            child = self._start() if attempt else self._take()
            kind, value = child.ask((budget, function, arguments))
            if kind in ("result", "rejected"):
                self._idle.append(child)
                if kind == "rejected":
                    raise Rejected(value)
                return value
            self._all.discard(child)
            child.close()
            charges += kind == "charged"  # at first, an earlier call may have spoilt the process
            if kind == "overdue" or charges == 2:
                raise Rejected(value)
        raise TransientDecodeError(value)

    def _take(self) -> "_Child":
        try:
            return self._idle.pop()
        except IndexError:
            return self._start()

    def _start(self) -> "_Child":
        with self._lock:
            if self._is_closed:
                raise TransientDecodeError("the job was stopped")
            self._all.add(child := _Child())
            return child

    def close(self) -> None:
        """Calls that other threads have under way end too."""
        with self._lock:
            self._is_closed = True
        while self._all:
            with suppress(KeyError):
                self._all.pop().close()


class _Child:
    def __init__(self) -> None:
        ours, theirs = socket.socketpair()
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        with ours, theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env={**os.environ, "OPENBLAS_NUM_THREADS": "1", "PYTHONPATH": search_path},
                process_group=0,  # out of reach of Ctrl-C
            )
            ours.setblocking(True)  # whatever default the caller has set
            self._stream = ours.makefile("rwb")
        self._has_started = False

    def ask(self, request: tuple[Budget, Any, Any]) -> tuple[str, Any]:
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            self._has_started = self._has_started or pickle.load(self._stream)
            _send(request, self._stream)
            return pickle.load(self._stream)
        self.close()
        if (status := self._process.returncode) == -signal.SIGVTALRM:
            took = duration_text(request[0].seconds)
            return (
                "overdue",
                f"decoding it takes over {took} of CPU time, far too long for its size",
            )
        if -status in CRASHES and self._has_started:
            return "charged", "it crashes the decoder"
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        hint = f", {MAY_LACK_MEMORY}" if status == -signal.SIGKILL else ""
        return "failed", f"the decoder's process died ({cause}){hint}"

    def close(self) -> None:
        self._process.kill()
        self._process.wait()
        for stream in (self._stream, self._process.stdin):
            with suppress(OSError, ValueError):
                stream.close()  # type: ignore[union-attr]


def _send(value: Any, stream: Any) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


def _serve() -> NoReturn:
    # When stdin closes, as it does however the parent ends, SIGIO ends us, even within a decoder.
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
    signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # a library's warning must not suspend us
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    import cv2
    import numpy as np

    cv2.setNumThreads(0)
    np.empty(16 << 20, np.uint8)  # once this is freed, glibc reuses memory without mapping it anew
    slowness = max(1, time.process_time() / _USUAL_START_SECONDS)
    idle_bytes, most_bytes = _STACK_BYTES * (os.cpu_count() or 1), usable_memory() // 2
    with suppress(OSError):
        idle_bytes += int(Path("/proc/self/statm").read_text().split()[5]) * resource.getpagesize()
        Path("/proc/self/oom_score_adj").write_text("1000")  # rather us than a worker
    connection = socket.socket(fileno=int(sys.argv[1]))
    stream = connection.makefile("rwb")

    def answer(budget: Budget, function: Callable[..., Any], arguments: Any) -> tuple[str, Any]:
        memory = min(budget.memory, most_bytes)
        before = resource.getrlimit(resource.RLIMIT_DATA)
        with suppress(ValueError, OSError):  # the user's own limit is lower
            resource.setrlimit(resource.RLIMIT_DATA, (idle_bytes + memory, before[1]))
        signal.setitimer(signal.ITIMER_VIRTUAL, budget.seconds * slowness)
        try:
            return "result", function(*arguments)
        except Rejected as reason:
            return "rejected", str(reason)
        except (ImportError, OSError) as error:
            return "failed", f"{type(error).__name__}: {error}"
        except Exception as error:
            if isinstance(error, MemoryError) or getattr(error, "code", 0) == cv2.Error.StsNoMem:
                return "charged", _out_of_memory(budget, memory)
            return "charged", f"it cannot be converted: {' '.join(str(error).split())}"
        finally:
            signal.setitimer(signal.ITIMER_VIRTUAL, 0)
            resource.setrlimit(resource.RLIMIT_DATA, before)

    with suppress(OSError, EOFError, pickle.UnpicklingError):
        _send(True, stream)
        while True:
            _send(answer(*pickle.load(stream)), stream)
    os._exit(0)


def _out_of_memory(budget: Budget, allowed: int) -> str:
    if allowed < budget.memory:
        return (
            f"decoding it takes over {size_text(allowed)}, half of the machine's memory; "
            "shrink it, or convert into a new OUTPUT on a larger machine"
        )
    return f"decoding it runs out of memory, with up to {size_text(allowed)} for its size"


if __name__ == "__main__":
    _serve()
