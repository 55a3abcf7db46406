"""Follows a cluster's job until its runner says that it has ended."""

import threading
import time
from collections.abc import Callable

from beam_pipeline.core.errors import JobError
from beam_pipeline.core.messages import duration_text, log
from beam_pipeline.pipeline.failures import cause_in

PATIENCE = 600  # seconds without an answer or a sign of progress
_WARN_AFTER = 15  # seconds of silence before a warning
_MOST_PAUSE = 5


class Follower:
    """Polls a job. `poll` returns the state in which it has ended, or None; and it may fail."""

    def __init__(self, poll: Callable[[], str | None]) -> None:
        self._poll = poll
        self._heard, self._cause = time.monotonic(), "it does not answer"
        self._stopped = threading.Event()
        self._state: str | None = None

    def wait(
        self,
        advance: Callable[[], bool] = bool,
        is_over: Callable[[], bool] = bool,
        every: float = 0.5,
    ) -> str | None:
        """Returns the job's final state, or None if the runner is silent and `is_over` is true.

        `advance` is called every `every` seconds, and returns whether the job has progressed.
        """
        poller = threading.Thread(target=self._keep_polling, daemon=True)  # a poll may hang
        poller.start()
        progressed, has_warned = time.monotonic(), False
        try:
            while poller.is_alive():
                poller.join(every)
                if advance():
                    progressed = time.monotonic()
                silence = time.monotonic() - self._heard
                if self._state or silence < _WARN_AFTER:
                    has_warned = False
                elif is_over():
                    return None
                elif min(silence, time.monotonic() - progressed) > PATIENCE:
                    raise JobError(
                        f"The runner has not told the job's state for {duration_text(silence)}: "
                        f"{self._cause}. The job may still be running. Check on it there."
                    )
                elif not has_warned:
                    log.warning(f"The runner cannot be asked: {self._cause}. Trying again.")
                    has_warned = True
        finally:
            self._stopped.set()
        return self._state

    def _keep_polling(self) -> None:
        pause = 0.1
        while self._state is None and not self._stopped.wait(pause):
            try:
                self._state, self._heard = self._poll(), time.monotonic()
            except Exception as error:
                self._cause = cause_in(str(error) or type(error).__name__)
            pause = min(_MOST_PAUSE, pause * 1.1)
