"""Prints the command line's notes, warnings, errors and progress to stderr."""

import logging
import os
import sys
import time
from typing import Any

from beam_pipeline.core.messages import duration_text, log, printable

_PLAIN_LINE_SECONDS = 10  # between two lines of progress, where there is no terminal


class _StderrHandler(logging.Handler):
    """Prints log records as plain lines, with "warning: " before a warning."""

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        if record.levelno >= logging.INFO:  # a debug message keeps its line breaks
            text = printable(text)
        if record.levelno >= logging.WARNING:
            text = f"warning: {text}"
        # sys.stderr is looked up each time, since the progress bar replaces it while it shows.
        print(text, file=sys.stderr)


def set_up_streams() -> None:
    """Has stdout and stderr escape what their encoding lacks, so that nothing fails to print."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


def set_up_logging(verbose: bool, quiet: bool) -> None:
    """Sends our log to stderr, and silences the libraries' logs unless `verbose` is set."""
    log.handlers[:] = [_StderrHandler()]
    log.propagate = False
    if verbose:
        log.setLevel(logging.DEBUG)
        logging.basicConfig(level=logging.INFO)
        return
    log.setLevel(logging.WARNING if quiet else logging.INFO)
    logging.basicConfig(handlers=[logging.NullHandler()])
    logging.captureWarnings(True)
    os.environ.setdefault("GRPC_VERBOSITY", "NONE")
    os.environ.setdefault("OPENCV_LOG_LEVEL", "SILENT")


def report_error(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


class Progress:
    """Shows a conversion's progress: as a bar on a terminal, and elsewhere as a line now and then.

    `done` is the number of rows that an earlier run has finished, out of `total`.
    """

    def __init__(self, done: int, total: int) -> None:
        self._done = self._done_at_start = done
        self._total = total
        self._started = self._last_line_time = time.monotonic()
        self._bar: Any = None
        if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            from rich import console, progress

            self._bar = progress.Progress(
                progress.BarColumn(bar_width=24),
                progress.TextColumn("{task.description}"),
                console=console.Console(stderr=True),
                transient=True,
                refresh_per_second=4,
                redirect_stdout=False,
            )
            self._task = self._bar.add_task(self._text(), total=total, completed=done)
            self._bar.start()

    def advance(self, rows: int) -> None:
        """Counts this many further rows as done."""
        self._done = min(self._done + rows, self._total)  # a shard may be tried twice
        if self._bar:
            self._bar.update(self._task, completed=self._done, description=self._text())
        elif time.monotonic() - self._last_line_time >= _PLAIN_LINE_SECONDS:
            self._last_line_time = time.monotonic()
            print(self._text(), file=sys.stderr)

    def _text(self) -> str:
        """Returns the count so far, and the rate and the time left once those can be estimated."""
        text = f"{self._done:,} of {self._total:,} images"
        seconds = time.monotonic() - self._started
        if self._done == self._done_at_start or seconds < 1:
            return text
        rate = (self._done - self._done_at_start) / seconds
        left = duration_text(max(0, self._total - self._done) / rate)
        return f"{text}, {rate:,.0f} a second, {left} left"

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
