"""One job at a time in an output folder: a lock where there is one, and else a marker file."""

import fcntl
import os
import socket
import threading
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Annotated

import msgspec

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.messages import duration_text, log, printable
from beam_pipeline.output.workspace import MARKER, Workspace
from beam_pipeline.storage import paths
from beam_pipeline.storage.base import FileInfo, failure

_REFRESH_SECONDS = 60
_STALE_SECONDS = 600  # Dataflow can take minutes to start its first worker
_RELEASE_SECONDS = 10
_MARKER_BYTES = 1000


class _Owner(msgspec.Struct):
    host: str
    pid: Annotated[int, msgspec.Meta(gt=0, lt=1 << 31)]
    cluster: bool
    token: str = ""  # tells one claim from every other


class OutputLock:
    """A job's hold on its output folder."""

    def __init__(self, work: Workspace) -> None:
        self._work, self._path = work, work.path(MARKER)
        self._owner = _Owner(socket.gethostname(), os.getpid(), False, uuid.uuid4().hex)
        self._released = threading.Event()
        self._outlives_us: Callable[[], bool] | None = None
        self._keeper: threading.Thread | None = None

    def mark(self, outlives_us: Callable[[], bool] | None = None) -> None:
        """Say that the job lives, to launchers that cannot see our lock.

        A job on a cluster passes `outlives_us`, which is asked before the marker is removed.
        """
        self._outlives_us, self._owner.cluster = outlives_us, bool(outlives_us)
        self._work.store.make_folder(self._work.path())
        # After a lost write, a look shows the winner. That is us, if only the answer was lost.
        if not any(self._take() for _ in range(3)):
            raise JobError(f"{_busy(self._work)} If none is, delete {_shown(self._path)}.")
        if self._keeper is None:
            self._keeper = threading.Thread(target=self._keep, daemon=True)
            self._keeper.start()

    def _take(self) -> bool:
        seen, owner = _look(self._work)
        if not self._is_ours(owner):
            _refuse_if_live(self._work, seen, owner)
        return self._write(seen)

    def _is_ours(self, owner: _Owner | None) -> bool:
        return owner is not None and owner.token == self._owner.token

    def _write(self, seen: FileInfo | None) -> bool:
        return self._work.store.write_if(self._path, msgspec.json.encode(self._owner), seen)

    def _keep(self) -> None:
        """Refresh the marker, and remove it in the end, unless another job has taken over."""
        while not self._released.wait(_REFRESH_SECONDS):
            with suppress(JobError, OSError):
                seen, owner = _look(self._work)
                if self._is_ours(owner):
                    self._write(seen)
        if not (self._outlives_us and self._outlives_us()):
            with suppress(JobError, OSError):
                if self._is_ours(_look(self._work)[1]):
                    self._work.store.remove(self._path)

    def release(self) -> None:
        self._released.set()
        if self._keeper:  # a store that has just failed the job must not hold up its end as well
            self._keeper.join(_RELEASE_SECONDS)


@contextmanager
def claim(work: Workspace) -> Iterator[OutputLock]:
    work.store.make_folder(work.output)
    held = OutputLock(work)
    with _folder_lock(work) as is_locked:
        try:
            if is_locked:
                _refuse_if_live(work, *_look(work))
            else:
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


def _shown(path: str) -> str:
    return printable(paths.shown(path))


def _busy(work: Workspace) -> str:
    return f"Another job is writing to {_shown(work.output)}."


def _look(work: Workspace) -> tuple[FileInfo | None, _Owner | None]:
    """The marker, if there is one, and its owner, if it can be read."""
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
    if marker is None:
        return
    path, store = work.path(MARKER), work.store
    if owner is None:  # a marker is written all at once, so this is no live job's
        log.warning(f"{_shown(path)} is damaged, and is ignored.")
        return
    if owner.host == socket.gethostname() and not owner.cluster and _is_gone(owner.pid):
        return
    receipts = store.infos(work.path("done")).values()
    age = time.time() - max(info.modified for info in (marker, *receipts))
    if age < _STALE_SECONDS:
        raise JobError(
            f"{_busy(work)} It was started on {printable(owner.host)}, and last seen "
            f"{duration_text(max(age, 0))} ago. If it has ended, wait until that is "
            f"{_STALE_SECONDS // 60} minutes, or delete {_shown(path)}."
        )


def _is_gone(pid: int) -> bool:
    try:
        os.kill(pid, 0)
    except OSError as error:
        return isinstance(error, ProcessLookupError)
    return False
