"""The output lock, which lets only one job at a time write to an output folder.

On a local disk it is the operating system's lock on the folder. Object stores and network file
systems have none, and a job on a cluster can outlive its launcher. There the lock is a marker file
that names its owner, who refreshes it. A marker that is no longer refreshed lapses.
"""

import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Annotated

import msgspec

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.messages import duration_text, log, printable
from beam_pipeline.core.system.files import lock_folder
from beam_pipeline.core.system.processes import is_running
from beam_pipeline.output.workspace import MARKER, Workspace
from beam_pipeline.storage import paths
from beam_pipeline.storage.base import FileInfo, failure

_REFRESH_SECONDS = 60
_STALE_SECONDS = 600  # Dataflow can take minutes to start its first worker
_RELEASE_SECONDS = 10
_MARKER_BYTES = 1000
_MARKER_ATTEMPTS = 3


class _Owner(msgspec.Struct):
    """The content of the marker file: which launcher holds the lock."""

    host: str
    pid: Annotated[int, msgspec.Meta(gt=0, lt=1 << 31)]
    cluster: bool  # whether the job can go on after that process has ended
    token: str = ""  # unique to one OutputLock


class OutputLock:
    """A job's lock on its output folder. It manages the marker file, where one is needed."""

    def __init__(self, work: Workspace) -> None:
        self._work, self._path = work, work.path(MARKER)
        self._owner = _Owner(socket.gethostname(), os.getpid(), False, uuid.uuid4().hex)
        self._released = threading.Event()
        self._outlives_us: Callable[[], bool] | None = None
        self._refresher: threading.Thread | None = None

    def mark(self, outlives_us: Callable[[], bool] | None = None) -> None:
        """Writes the marker and keeps it fresh, for launchers that cannot see the folder's lock.

        A job on a cluster passes `outlives_us`, which is asked before the marker is removed.
        Raises JobError if another live job has the marker.
        """
        self._outlives_us = outlives_us
        self._owner.cluster = outlives_us is not None
        self._work.store.make_folder(self._work.path())
        # If a write fails, the next attempt reads who won. That is us, if only the reply was lost.
        if not any(self._try_to_mark() for _ in range(_MARKER_ATTEMPTS)):
            raise JobError(f"{_busy_text(self._work)} If none is, delete {_shown(self._path)}.")
        if self._refresher is None:
            self._refresher = threading.Thread(target=self._refresh_until_released, daemon=True)
            self._refresher.start()

    def _try_to_mark(self) -> bool:
        """Tries once to write the marker, and returns whether that succeeded."""
        seen, owner = _read_marker(self._work)
        if not self._is_ours(owner):
            _refuse_if_live(self._work, seen, owner)
        return self._write(seen)

    def _is_ours(self, owner: _Owner | None) -> bool:
        return owner is not None and owner.token == self._owner.token

    def _write(self, seen: FileInfo | None) -> bool:
        """Writes the marker, provided that it is still as it was `seen`."""
        return self._work.store.write_if(self._path, msgspec.json.encode(self._owner), seen)

    def _refresh_until_released(self) -> None:
        """Refreshes the marker, and removes it in the end, unless another job has taken over."""
        while not self._released.wait(_REFRESH_SECONDS):
            with suppress(JobError, OSError):
                seen, owner = _read_marker(self._work)
                if self._is_ours(owner):
                    self._write(seen)
        if not (self._outlives_us and self._outlives_us()):
            with suppress(JobError, OSError):
                _, owner = _read_marker(self._work)
                if self._is_ours(owner):
                    self._work.store.remove(self._path)

    def release(self) -> None:
        """Stops refreshing the marker, and removes it unless the job goes on on a cluster."""
        self._released.set()
        if self._refresher:  # a store that has just failed the job must not hold up its end as well
            self._refresher.join(_RELEASE_SECONDS)


@contextmanager
def lock_output(work: Workspace) -> Iterator[OutputLock]:
    """Holds the lock on the output folder, which it creates. Raises JobError if a job has it."""
    work.store.make_folder(work.output)
    lock = OutputLock(work)
    with _folder_lock(work) as is_locked:
        try:
            if is_locked:
                _refuse_if_live(work, *_read_marker(work))
            else:
                lock.mark()
            yield lock
        finally:
            lock.release()


@contextmanager
def _folder_lock(work: Workspace) -> Iterator[bool]:
    """Locks the folder itself, and yields whether its store can do that."""
    with ExitStack() as stack:
        try:
            is_locked = not work.store.remote and stack.enter_context(lock_folder(work.output))
        except BlockingIOError:
            raise JobError(f"{_busy_text(work)} Wait for it, or choose another OUTPUT.") from None
        except OSError as error:
            raise failure("open", work.output, error) from error
        yield is_locked


def _shown(path: str) -> str:
    return printable(paths.shown(path))


def _busy_text(work: Workspace) -> str:
    return f"Another job is writing to {_shown(work.output)}."


def _read_marker(work: Workspace) -> tuple[FileInfo | None, _Owner | None]:
    """Returns the marker file's metadata, if there is one, and its owner, if that can be read."""
    path = work.path(MARKER)
    if (marker := work.store.info(path)) is None:
        return None, None
    try:
        return marker, msgspec.json.decode(work.store.read(path, _MARKER_BYTES), type=_Owner)
    except FileNotFoundError:
        return None, None
    except (msgspec.DecodeError, ValueError, RecursionError):
        return marker, None


def _refuse_if_live(work: Workspace, marker: FileInfo | None, owner: _Owner | None) -> None:
    """Raises JobError if the marker's job may still be running. Its receipts show that too."""
    if marker is None:
        return
    path, store = work.path(MARKER), work.store
    if owner is None:  # a marker is written all at once, so this is no live job's
        log.warning(f"{_shown(path)} is damaged, and is ignored.")
        return
    if owner.host == socket.gethostname() and not owner.cluster and not is_running(owner.pid):
        return
    receipts = store.infos(work.path("done")).values()
    age = time.time() - max(info.modified for info in (marker, *receipts))
    if age < _STALE_SECONDS:
        raise JobError(
            f"{_busy_text(work)} It was started on {printable(owner.host)}, and last seen "
            f"{duration_text(max(age, 0))} ago. If it has ended, wait until that is "
            f"{_STALE_SECONDS // 60} minutes, or delete {_shown(path)}."
        )
