"""Runs the command, and prints when its first and its last images were done."""

import sys
import time

from beam_pipeline.cli import console
from beam_pipeline.cli.main import main

moments = []
advance = console.Progress.advance


def note(self: console.Progress, rows: int) -> None:
    moments.append(time.monotonic())
    advance(self, rows)


console.Progress.advance = note  # type: ignore[method-assign]
status = main()
print(moments[0], moments[-1])
sys.exit(status)
