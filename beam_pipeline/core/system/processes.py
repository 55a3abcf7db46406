"""Starts child processes that end with their parent, and interprets how a process has ended.

A child runs a module of ours as its main program. Unlike one of `multiprocessing`, it never imports
the user's script, which therefore needs no `__main__` guard.
"""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import IO, Any, NoReturn

from beam_pipeline.core.system import IS_LINUX

# Windows has no fork. On macOS, system libraries can crash in a forked process, and the lookup of
# proxies that every HTTP client makes is one of those.
CAN_FORK = IS_LINUX

# The signals, other than Ctrl-C's, that ask a process to end. SIGBREAK is Windows's Ctrl-Break.
END_SIGNALS = tuple(
    getattr(signal, name) for name in ("SIGTERM", "SIGHUP", "SIGBREAK") if hasattr(signal, name)
)

# The exit statuses with which a process dies of its own fault. Any other death came from outside.
if sys.platform == "win32":
    _CRASHES = {
        3: "Aborted",
        0xC0000005: "Access violation",
        0xC0000006: "In-page error",
        0xC000001D: "Illegal instruction",
        0xC0000094: "Division by zero",
        0xC00000FD: "Stack overflow",
        0xC0000374: "Heap corruption",
        0xC0000409: "Aborted",
    }
else:
    _CRASHES = {
        -number: str(signal.strsignal(number))
        for number in (signal.SIGSEGV, signal.SIGABRT, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
    }


class ChildProcess:
    """A Python process that ends when it is released, or when this process ends in any way.

    For that, the child must call `exit_with_parent`, or watch its stdin in some other way.

    Args:
        module: The module to run. Its first arguments are those for `inherited_pipes`.
        pipes: Descriptors that the child inherits. They stay open here.
        arguments: Further arguments.
        environment: Its environment variables, but for its module search path, which is ours.
        stdout: As for `subprocess.Popen`.
        stderr: As for `subprocess.Popen`.
        in_background: Whether to keep it out of reach of the terminal's signals. On Windows, every
            child is.
    """

    def __init__(
        self,
        module: str,
        pipes: Sequence[int],
        arguments: Sequence[str] = (),
        *,
        environment: Mapping[str, str],
        stdout: IO[bytes] | int | None = None,
        stderr: IO[bytes] | int | None = None,
        in_background: bool = False,
    ) -> None:
        handles, options = _inheritance(pipes, in_background)
        search_path = os.pathsep.join(map(os.path.abspath, sys.path))
        # -P keeps the working folder off the child's path, so it imports what we would.
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-m", module, ",".join(map(str, handles)), *arguments],
            stdin=subprocess.PIPE,  # never written to
            stdout=stdout,
            stderr=stderr,
            env={**environment, "PYTHONPATH": search_path},
            **options,
        )
        # Closing any of these ends the child.
        self._held: list[Any] = [self._process.stdin]
        if sys.platform == "win32":
            from beam_pipeline.core.system import windows

            with suppress(OSError):  # it has died already, which its caller will find
                self._held.append(windows.kill_on_close(self._process.pid))

    def poll(self) -> int | None:
        """Returns the exit status, or None while the process runs."""
        return self._process.poll()

    def wait(self) -> int:
        """Waits for the process to end, and returns its exit status."""
        return self._process.wait()

    def wait_at_most(self, seconds: float) -> None:
        """Waits for the process to end, but no longer than this."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(seconds)

    def release(self) -> None:
        """Has the process end, with all that it has started, and does not wait for that."""
        for handle in self._held:
            with suppress(OSError):
                handle.close()

    def close(self) -> None:
        """Ends the process by force, and waits for that."""
        self._process.kill()
        self._process.wait()
        self.release()


def _inheritance(pipes: Sequence[int], in_background: bool) -> tuple[list[int], dict[str, Any]]:
    """Returns the numbers by which a child finds the pipes, and Popen's options to pass them on."""
    if sys.platform == "win32":
        import msvcrt

        handles = [msvcrt.get_osfhandle(pipe) for pipe in pipes]
        for handle in handles:
            os.set_handle_inheritable(handle, True)
        return handles, {
            "startupinfo": subprocess.STARTUPINFO(lpAttributeList={"handle_list": handles}),
            "creationflags": subprocess.CREATE_NEW_PROCESS_GROUP,
        }
    else:
        return list(pipes), {"pass_fds": pipes, "process_group": 0 if in_background else None}


def inherited_pipes() -> list[int]:
    """Returns, in a ChildProcess, the descriptors of the pipes that it was given."""
    handles = [int(handle) for handle in sys.argv[1].split(",")]
    if sys.platform == "win32":
        import msvcrt

        return [msvcrt.open_osfhandle(handle, os.O_BINARY) for handle in handles]
    else:
        return handles


def exit_with_parent() -> None:
    """Arranges, in a ChildProcess, for it to end when its parent ends or releases it.

    Its stdin is a pipe from the parent, which closes in either case. On Windows, nothing is needed,
    since the parent holds a job object.
    """
    if sys.platform != "win32":
        import fcntl

        # A library's warning to the terminal must not suspend a process in the background.
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)
        if IS_LINUX:  # SIGIO ends a process there, even while a decoder holds the interpreter lock
            fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
            fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC)
        else:
            threading.Thread(target=_exit_when_stdin_closes, daemon=True).start()


def _exit_when_stdin_closes() -> NoReturn:
    try:
        os.read(0, 1)
    finally:
        os._exit(0)


class ForkedProcess:
    """A fork of a ChildProcess, which runs `serve` in a thread. Use it only if CAN_FORK.

    It shares the stdin of that process, and ends when that closes.
    """

    def __init__(self, serve: Callable[[], object]) -> None:
        if sys.platform == "win32":
            raise NotImplementedError("Windows cannot fork.")
        self._pid: int = os.fork()
        if not self._pid:
            try:
                threading.Thread(target=serve, daemon=True).start()
            finally:
                _exit_when_stdin_closes()

    def wait(self) -> int:
        """Waits for the process to end, and returns its exit status. Call it only once."""
        _, wait_status = os.waitpid(self._pid, 0)
        return os.waitstatus_to_exitcode(wait_status)

    def release(self) -> None:
        """Does nothing, since the shared stdin is what releases this process."""


def has_crashed(status: int) -> bool:
    """Returns whether a process with this exit status died of its own fault."""
    return status in _CRASHES


def may_lack_memory(status: int) -> bool:
    """Returns whether this is the exit status of a process that is killed to free its memory."""
    return sys.platform != "win32" and status == -signal.SIGKILL


def cause_of_death(status: int) -> str | None:
    """Returns the name of the signal or crash behind an exit status, if it stands for one."""
    return signal.strsignal(-status) if status < 0 else _CRASHES.get(status)


def is_running(pid: int) -> bool:
    """Returns whether any process on this machine has this id."""
    if sys.platform == "win32":  # where signal 0 is Ctrl-C
        import psutil

        return bool(psutil.pid_exists(pid))
    else:
        try:
            os.kill(pid, 0)
        except OSError as error:
            return not isinstance(error, ProcessLookupError)
        return True
