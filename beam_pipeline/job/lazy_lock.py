"""A job's hold on OUTPUT. It begins after planning, or earlier if images must be set aside."""

from contextlib import ExitStack
from functools import cached_property

from beam_pipeline.core.messages import log
from beam_pipeline.output import lock
from beam_pipeline.output.publish import finish_publishing
from beam_pipeline.output.workspace import SPOOL, Workspace


class LazyOutputLock:
    def __init__(self, work: Workspace, stack: ExitStack) -> None:
        self._work, self._stack = work, stack
        self.has_published = False
        self.is_submitted = False  # from then on, workers may read what was set aside

    @cached_property
    def claim(self) -> lock.OutputLock:
        claim = self._stack.enter_context(lock.claim(self._work))
        if finish_publishing(self._work):
            log.info("Completed the switch to the dataset that an earlier run had finished.")
            self.has_published = True
        return claim

    def make_spool_folder(self) -> str:
        work, store = self._work, self._work.store
        is_new = not store.is_folder(work.output)
        _ = self.claim
        self._stack.callback(self._tidy, is_new)
        store.remove_tree(work.path(SPOOL))  # a stopped run's
        store.make_folder(work.path(SPOOL))
        return work.path(SPOOL)

    def _tidy(self, is_new: bool) -> None:
        """A source that is refused leaves nothing behind."""
        work, store = self._work, self._work.store
        if not self.is_submitted:
            store.remove_tree(work.path(SPOOL))
            for folder in () if store.remote else [work.path(), *[work.output] * is_new]:
                store.remove(folder)
