"""Runs the command, and prints when its first and its last images were done."""

import sys
import time

import psutil

from beam_pipeline.cli import console
from beam_pipeline.cli.main import main

moments = []
advance = console.Progress.advance


def note(self: console.Progress, rows: int) -> None:
    moments.append(time.time())
    advance(self, rows)


console.Progress.advance = note  # type: ignore[method-assign]
age = time.clock_gettime(time.CLOCK_BOOTTIME) - (
    psutil.Process().create_time() - psutil.boot_time()
)
born = time.time() - age
status = main()
print(moments[0] - born, time.time() - moments[-1])
sys.exit(status)
