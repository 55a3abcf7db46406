"""Calls a function in a child process, under limits on its CPU time and its memory.

An image is rejected only on evidence against the call itself: it ran out of CPU time once, or it
twice crashed, ran out of memory or raised an unexpected error. The limits count what the child
uses, so the load on the machine plays no part. Only Linux enforces the one on memory.

The child runs this module as its main program. Requests and replies are pickled over pipes.
"""

import os
import pickle
import subprocess
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple, NoReturn, TypeVar

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import duration_text, size_text
from beam_pipeline.core.system import limits, processes
from beam_pipeline.core.system.allocator import reuse_freed_memory
from beam_pipeline.core.system.resources import usable_memory

R = TypeVar("R")

MAY_LACK_MEMORY = "perhaps for lack of memory"  # the launcher adds advice that fits its runner
_PAUSES = (0, 0, 1, 4)  # the seconds before each attempt, in which others can free their memory
_USUAL_START_SECONDS = 0.25  # the CPU time in which a child starts, on a machine of usual speed
_STACK_BYTES = 16 << 20  # for each core, on which a decoder may start a thread

# A reply is one of these outcomes, with the function's result or else a message. They are plain
# strings because the child knows this module as `__main__`, whose classes we could not unpickle.
_RETURNED = "returned"
_REJECTED = "rejected"  # the function raised Rejected
_TIMED_OUT = "timed out"  # it exceeded its limit of CPU time
_SUSPECT = "suspect"  # it crashed, ran out of memory or raised an error; perhaps by its own fault
_TRANSIENT = "transient"  # it failed in a way that says nothing against its arguments
_Reply = tuple[str, Any]


class Budget(NamedTuple):
    """The most that one call may use."""

    seconds: float  # of CPU time, on a machine of the usual speed
    memory: int  # in bytes, beyond what the idle process has


class TransientDecodeError(Exception):
    """The call failed, but that says nothing against its arguments. The message is the cause."""


class SubprocessPool:
    """A pool with one child process for each thread that calls it at the same time.

    The children are started when they are needed.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._idle: list[_Child] = []
        self._all: set[_Child] = set()
        self._is_closed = False

    def warm_up(self) -> None:
        """Starts a child now, so that the first call need not wait for one."""
        self._idle.append(self._start_child())

    def call(self, budget: Budget, function: Callable[..., R], *arguments: Any) -> R:
        """Returns `function(*arguments)`, computed in a child. A failed call is retried.

        Raises:
            Rejected: The function raised it, timed out, or failed twice by its own fault.
            TransientDecodeError: Every attempt failed, but not provably by the call's own fault.
        """
        num_suspect = 0
        for attempt, pause in enumerate(_PAUSES):
            if pause:
                time.sleep(pause)
            # A retry gets a new process, which no earlier call can have corrupted.
            child = self._take_child() if attempt == 0 else self._start_child()
            outcome, value = child.call(budget, function, arguments)
            if outcome in (_RETURNED, _REJECTED):
                self._idle.append(child)
                if outcome == _REJECTED:
                    raise Rejected(value)
                return value
            self._all.discard(child)
            child.close()
            if outcome == _SUSPECT:
                num_suspect += 1
            # Once is no proof, since an earlier call may have corrupted the process.
            if outcome == _TIMED_OUT or num_suspect == 2:
                raise Rejected(value)
        raise TransientDecodeError(value)

    def _take_child(self) -> "_Child":
        """Returns an idle child, or else a new one."""
        try:
            return self._idle.pop()
        except IndexError:
            return self._start_child()

    def _start_child(self) -> "_Child":
        with self._lock:
            if self._is_closed:
                raise TransientDecodeError("the job was stopped")
            child = _Child()
            self._all.add(child)
            return child

    def close(self) -> None:
        """Ends all children, and so also the calls that other threads have under way."""
        with self._lock:
            self._is_closed = True
        while self._all:
            with suppress(KeyError):  # another thread has just removed the last one
                self._all.pop().close()


class _Child:
    """The parent's handle on one child process."""

    def __init__(self) -> None:
        their_requests, requests = os.pipe()
        replies, their_replies = os.pipe()
        self._requests, self._replies = open(requests, "wb"), open(replies, "rb")  # noqa: SIM115
        try:
            self._process = processes.ChildProcess(
                __name__,
                [their_requests, their_replies],
                environment={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
                stdout=subprocess.DEVNULL,
                in_background=True,  # out of reach of Ctrl-C
            )
        finally:
            os.close(their_requests)
            os.close(their_replies)
        self._has_started = False

    def call(self, budget: Budget, function: Callable[..., Any], arguments: Any) -> _Reply:
        """Sends one call to the child, and returns its reply, or one that says how it died."""
        with suppress(OSError, EOFError, ValueError, pickle.UnpicklingError):
            if not self._has_started:
                self._has_started = pickle.load(self._replies)  # it sends True once it is ready
            _send((budget, function, arguments), self._requests)
            return pickle.load(self._replies)
        # In a virtual environment on Windows, a launcher has yet to pass the exit status on.
        self._process.wait_at_most(5)
        self.close()
        return self._explain_death(budget)

    def _explain_death(self, budget: Budget) -> _Reply:
        """Returns the reply that stands for the exit status of a child that has ended."""
        status = self._process.wait()
        if status == limits.TIMED_OUT_STATUS:
            limit = duration_text(budget.seconds)
            reason = f"decoding it takes over {limit} of CPU time, far too long for its size"
            return _TIMED_OUT, reason
        if processes.has_crashed(status) and self._has_started:
            return _SUSPECT, "it crashes the decoder"
        cause = processes.cause_of_death(status) or f"status {status}"
        hint = f", {MAY_LACK_MEMORY}" if processes.may_lack_memory(status) else ""
        return _TRANSIENT, f"the decoder's process died ({cause}){hint}"

    def close(self) -> None:
        self._process.close()
        for stream in (self._requests, self._replies):
            with suppress(OSError, ValueError):
                stream.close()


def _send(value: Any, stream: Any) -> None:
    pickle.dump(value, stream, pickle.HIGHEST_PROTOCOL)
    stream.flush()


# The rest of this module runs in the child.


class _Machine(NamedTuple):
    """What a child measures as it starts, in order to turn a Budget into limits."""

    slowness: float  # how many times slower than usual the machine is; at least 1
    idle_bytes: int  # the memory of the idle process, with a stack for a thread on each core
    max_bytes: int  # the most memory that any call may add to that


def _serve() -> NoReturn:
    """Answers the parent's calls, one at a time, until it closes the pipes."""
    processes.exit_with_parent()
    limits.become_expendable()
    import cv2

    cv2.setNumThreads(0)
    reuse_freed_memory()
    machine = _measure_machine()

    requests_pipe, replies_pipe = processes.inherited_pipes()
    requests, replies = open(requests_pipe, "rb"), open(replies_pipe, "wb")  # noqa: SIM115
    with suppress(OSError, EOFError, pickle.UnpicklingError):
        _send(True, replies)
        while True:
            # Neither the request nor the reply is kept, so their memory is free for the next call.
            _send(_call_within_limits(machine, *pickle.load(requests)), replies)
    os._exit(0)


def _measure_machine() -> _Machine:
    """Measures the machine by the time and memory that this process has taken to start."""
    slowness = max(1, time.process_time() / _USUAL_START_SECONDS)
    idle_bytes = limits.data_bytes() + _STACK_BYTES * (os.cpu_count() or 1)
    return _Machine(slowness, idle_bytes, max_bytes=usable_memory() // 2)


def _call_within_limits(
    machine: _Machine, budget: Budget, function: Callable[..., Any], arguments: Any
) -> _Reply:
    """Makes one call. If its CPU time runs out, the process ends."""
    allowed_bytes = min(budget.memory, machine.max_bytes)
    try:
        with (
            limits.memory_limit(machine.idle_bytes + allowed_bytes),
            limits.cpu_time_limit(budget.seconds * machine.slowness),
        ):
            return _RETURNED, function(*arguments)
    except Rejected as reason:
        return _REJECTED, str(reason)
    except (ImportError, OSError) as error:
        return _TRANSIENT, f"{type(error).__name__}: {error}"
    except Exception as error:
        import cv2  # `_serve` has loaded it already

        if isinstance(error, MemoryError) or getattr(error, "code", 0) == cv2.Error.StsNoMem:
            return _SUSPECT, _out_of_memory(budget, allowed_bytes)
        return _SUSPECT, f"it cannot be converted: {' '.join(str(error).split())}"


def _out_of_memory(budget: Budget, allowed: int) -> str:
    """Returns the reason of rejection for a call that needed more than `allowed` bytes."""
    if allowed < budget.memory:
        return (
            f"decoding it takes over {size_text(allowed)}, half of the machine's memory; "
            "shrink it, or convert into a new OUTPUT on a larger machine"
        )
    return f"decoding it runs out of memory, with up to {size_text(allowed)} for its size"


if __name__ == "__main__":
    _serve()
