"""What --group-column and --balance add to the cost of planning."""

import resource
from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.bench import PRODUCT, Bench, Row

_ROWS = 500_000
_FACES, _ATTRIBUTES = 200_000, 40


def groups(bench: Bench) -> Iterator[Row]:
    table = data.grouped_table(bench.folder, _ROWS) / "labels.csv"
    options = ("--label-column", "label", "--folds", 5)
    plain = _plan(bench, table, *options)
    yield f"Planning {_ROWS:,} rows in 5 folds", _against(plain)
    for column, count in data.GROUP_COLUMNS.items():
        grouped = _plan(bench, table, *options, "--group-column", column)
        yield f"The same, with groups drawn from {count:,} ids", _against(grouped, plain)


def balancing(bench: Bench) -> Iterator[Row]:
    table = data.attribute_table(bench.folder, _FACES, _ATTRIBUTES) / "labels.csv"
    plain = _plan(bench, table, "--folds", 5)
    yield f"Planning {_FACES:,} rows of {_ATTRIBUTES} attributes in 5 folds", _against(plain)
    balanced = _plan(bench, table, "--folds", 5, "--balance")
    yield "The same, with `--balance`", _against(balanced, plain)


def _plan(bench: Bench, table: Path, *options: object) -> tuple[float, float]:
    """Returns the median CPU seconds of a dry run with all its processes, and its peak in MB."""
    command = [*PRODUCT, "convert", table, bench.out, "--dry-run", "--workers", 2, *options]
    seconds, peaks = [], []
    for _ in range(bench.repeats):
        before = _child_seconds()
        peaks.append(bench.once(command).megabytes)
        seconds.append(_child_seconds() - before)
    return sorted(seconds)[len(seconds) // 2], max(peaks)


def _child_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _against(cost: tuple[float, float], plain: tuple[float, float] | None = None) -> str:
    seconds, megabytes = cost
    text = f"{seconds:.1f} s of CPU, {megabytes:,.0f} MB"
    if plain:
        text += f": {seconds / plain[0]:.2f}× the time and {megabytes / plain[1]:.2f}× the memory"
    return text
