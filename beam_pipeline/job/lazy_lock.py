"""Locks OUTPUT only once a job must write there: after planning, or earlier for a spool."""

import os
from contextlib import ExitStack
from functools import cached_property
from itertools import takewhile

from beam_pipeline.core.messages import log
from beam_pipeline.output import lock
from beam_pipeline.output.publish import finish_publishing
from beam_pipeline.output.workspace import SPOOL, Workspace
from beam_pipeline.storage import paths


class LazyOutputLock:
    """Takes the output lock when it is first needed, and holds it until `stack` is closed."""

    def __init__(self, work: Workspace, stack: ExitStack) -> None:
        self._work, self._stack = work, stack
        self._lock: lock.OutputLock | None = None
        self._made_folders: list[str] = []  # OUTPUT and its parents, if locking made them
        self.has_published = False  # whether it completed an earlier run's commit
        self.is_submitted = False  # from then on, workers may read the spool

    def acquire(self) -> lock.OutputLock:
        """Takes the lock, unless it is held already."""
        if self._lock is None:
            self._made_folders = _missing_folders(self._work)
            self._lock = self._stack.enter_context(lock.lock_output(self._work))
            if finish_publishing(self._work):
                log.info("Published the dataset that an earlier run had finished.")
                self.has_published = True
        return self._lock

    @cached_property
    def spool_folder(self) -> str:
        """An empty folder in OUTPUT/.work. Asking for it takes the lock."""
        work, store = self._work, self._work.store
        self.acquire()
        self._stack.callback(self._remove_unused_spool)
        store.remove_tree(work.path(SPOOL))  # a stopped run's
        store.make_folder(work.path(SPOOL))
        return work.path(SPOOL)

    def _remove_unused_spool(self) -> None:
        """Removes the spool unless a job was submitted, so that a refusal leaves nothing behind."""
        work, store = self._work, self._work.store
        if self.is_submitted:
            return
        store.remove_tree(work.path(SPOOL))
        if not store.remote:
            for folder in (work.path(), *self._made_folders):
                store.remove(folder)  # only if it is empty


def _missing_folders(work: Workspace) -> list[str]:
    """Returns those of a local OUTPUT and its parents that do not exist, the innermost first."""
    if work.store.remote:
        return []
    folders = paths.with_parents(work.output)
    return list(takewhile(lambda folder: not os.path.lexists(folder), folders))
