"""One job at a time in an output folder: a lock where there is one, and else a marker file."""

import fcntl
import json
import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.messages import duration_text, printable
from beam_pipeline.output.workspace import MARKER, Workspace
from beam_pipeline.storage import paths
from beam_pipeline.storage.base import failure

_REFRESH_SECONDS = 60
_STALE_SECONDS = 600  # Dataflow can take minutes to start its first worker


class Claim:
    """A job's hold on its output folder."""

    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._released = threading.Event()
        self._outlives_us: Callable[[], bool] | None = None
        self._is_marked = False

    def mark(self, outlives_us: Callable[[], bool] | None = None) -> None:
        """Say that the job lives, to launchers that cannot see our lock.

        A job on a cluster passes `outlives_us`, which is asked before the marker is removed.
        """
        self._outlives_us = outlives_us
        path, store = self._work.path(MARKER), self._work.store
        owner = {"host": socket.gethostname(), "pid": os.getpid(), "cluster": bool(outlives_us)}
        store.make_folder(self._work.path())
        store.write(path, json.dumps(owner).encode())
        self._is_marked = True

        def refresh() -> None:
            while not self._released.wait(_REFRESH_SECONDS):
                with suppress(JobError, OSError):
                    if store.info(path):
                        store.write(path, json.dumps(owner).encode())

        threading.Thread(target=refresh, daemon=True).start()

    def release(self) -> None:
        self._released.set()
        if self._is_marked and not (self._outlives_us and self._outlives_us()):
            with suppress(JobError):
                self._work.store.remove(self._work.path(MARKER))


@contextmanager
def claim(work: Workspace) -> Iterator[Claim]:
    work.store.make_folder(work.output)
    held = Claim(work)
    with _folder_lock(work) as is_locked:
        _refuse_live_marker(work)
        try:
            if not is_locked:
                held.mark()
            yield held
        finally:
            held.release()


@contextmanager
def _folder_lock(work: Workspace) -> Iterator[bool]:
    """Locks the folder itself: nothing is written, and the kernel frees it when we die."""
    if work.store.remote:
        yield False
        return
    try:
        descriptor = os.open(work.output, os.O_RDONLY)
    except OSError as error:
        raise failure("open", work.output, error) from error
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            is_locked = True
        except BlockingIOError:
            raise JobError(f"{_busy(work)} Wait for it, or choose another OUTPUT.") from None
        except OSError:  # NFS cannot lock a folder
            is_locked = False
        yield is_locked
    finally:
        os.close(descriptor)


def _busy(work: Workspace) -> str:
    return f"Another job is writing to {printable(paths.shown(work.output))}."


def _refuse_live_marker(work: Workspace) -> None:
    path, store = work.path(MARKER), work.store
    if (marker := store.info(path)) is None:
        return
    owner = json.loads(store.read(path))
    if owner["host"] == socket.gethostname() and not owner["cluster"] and _is_gone(owner["pid"]):
        return
    receipts = store.infos(work.path("done")).values()
    age = time.time() - max(info.modified for info in (marker, *receipts))
    if age < _STALE_SECONDS:
        raise JobError(
            f"{_busy(work)} It was started on {printable(owner['host'])}, and last seen "
            f"{duration_text(max(age, 0))} ago. If it has ended, wait until that is "
            f"{_STALE_SECONDS // 60} minutes, or delete {printable(paths.shown(path))}."
        )


def _is_gone(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
