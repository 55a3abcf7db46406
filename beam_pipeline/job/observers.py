"""Who hears of a conversion's progress: nobody, or the notebook that it was called from."""

import sys
import time
from html import escape
from typing import Any

from beam_pipeline.job.source_summary import source_lines
from beam_pipeline.plan.planning import Plan

_UPDATE_SECONDS = 0.25


class Observer:
    """Receives a conversion's progress. This base class ignores it."""

    def planned(self, plan: Plan) -> None:
        """Is called once the plan is made, before any shard is written."""

    def started(self, rows_kept: int, rows: int) -> None:
        """Is called as the work begins. Of all `rows`, `rows_kept` are in finished shards."""

    def advanced(self, rows: int) -> None:
        """Is called by the runner as rows are converted."""


def observer_for_caller() -> Observer:
    """Returns an observer that shows progress if this process is a notebook's kernel."""
    ipython = sys.modules.get("IPython")
    shell = ipython.get_ipython() if ipython else None
    return _NotebookObserver() if hasattr(shell, "kernel") else Observer()


class _NotebookObserver(Observer):
    """Shows the source summary and a progress bar below the cell. It needs no widgets."""

    def __init__(self) -> None:
        from IPython.display import display

        self._summary = "Reading the source…"
        self._done = self._total = 0
        self._next_update = 0.0
        self._output: Any = display(self._bundle(), raw=True, display_id=True)

    def planned(self, plan: Plan) -> None:
        self._summary = "\n".join(source_lines(plan))
        self._update()

    def started(self, rows_kept: int, rows: int) -> None:
        self._done, self._total = rows_kept, rows
        self._update()

    def advanced(self, rows: int) -> None:
        self._done = min(self._done + rows, self._total)  # a shard may be tried twice
        if self._done == self._total or time.monotonic() >= self._next_update:
            self._update()

    def _update(self) -> None:
        self._next_update = time.monotonic() + _UPDATE_SECONDS
        self._output.update(self._bundle(), raw=True)

    def _bundle(self) -> dict[str, str]:
        text, html = self._summary, f"<pre>{escape(self._summary)}</pre>"
        if self._total:
            count = f"{self._done:,} of {self._total:,} images"
            text += f"\n{count}"
            html += f'<progress value="{self._done}" max="{self._total}"></progress> {count}'
        return {"text/plain": text, "text/html": html}
