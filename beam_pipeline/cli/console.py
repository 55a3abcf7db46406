"""What goes to stderr: notes, warnings, errors and progress."""

import logging
import os
import sys
import time
from typing import Any

from beam_pipeline.core.messages import duration_text, log, printable

_PLAIN_LINE_SECONDS = 10


class _Handler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        text = record.getMessage()
        # Looked up each time, since the progress bar replaces sys.stderr while it shows.
        print(
            prefix + (text if record.levelno < logging.INFO else printable(text)), file=sys.stderr
        )


def set_up_logging(verbose: bool, quiet: bool) -> None:
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    log.handlers[:] = [_Handler()]
    log.propagate = False
    log.setLevel(logging.DEBUG if verbose else logging.WARNING if quiet else logging.INFO)
    if verbose:
        logging.basicConfig(level=logging.INFO)
        return
    logging.basicConfig(handlers=[logging.NullHandler()])
    logging.captureWarnings(True)
    for name, value in (("GRPC_VERBOSITY", "NONE"), ("OPENCV_LOG_LEVEL", "SILENT")):
        os.environ.setdefault(name, value)


def report_error(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)


class Progress:
    """A bar on a terminal, and elsewhere a plain line now and then."""

    def __init__(self, done: int, total: int) -> None:
        self._done = self._first = done
        self._total = total
        self._started = self._last_line = time.monotonic()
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
        self._done = min(self._done + rows, self._total)  # a shard may be tried twice
        if self._bar:
            self._bar.update(self._task, completed=self._done, description=self._text())
        elif time.monotonic() - self._last_line >= _PLAIN_LINE_SECONDS:
            self._last_line = time.monotonic()
            print(self._text(), file=sys.stderr)

    def _text(self) -> str:
        text = f"{self._done:,} of {self._total:,} images"
        seconds = time.monotonic() - self._started
        if self._done == self._first or seconds < 1:
            return text
        rate = (self._done - self._first) / seconds
        left = duration_text(max(0, self._total - self._done) / rate)
        return f"{text}, {rate:,.0f} a second, {left} left"

    def close(self) -> None:
        if self._bar:
            self._bar.stop()
