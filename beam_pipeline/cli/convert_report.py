"""Runs the `convert` command's job, and reports what it will do and what it did.

This is apart from `convert.py` because its imports are slow, and should overlap the runner's start.
"""

import os
import time

from beam_pipeline.cli.console import Progress
from beam_pipeline.core import names
from beam_pipeline.core.errors import JobError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import (
    counted,
    duration_text,
    filtered_text,
    log,
    printable,
    size_text,
)
from beam_pipeline.encode.tally import STAND_IN
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.job import launch
from beam_pipeline.job.observers import Observer
from beam_pipeline.job.source_summary import source_lines
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan
from beam_pipeline.runners.base import Runner
from beam_pipeline.storage import paths
from beam_pipeline.tools.describe import feature_lines, load_call, split_lines


class _Reporter(Observer):
    """Prints the source summary and the progress as the job reports them."""

    def __init__(self, quiet: bool) -> None:
        self._quiet = quiet
        self._progress: Progress | None = None
        self.has_started = False

    def planned(self, plan: Plan) -> None:
        for line in source_lines(plan):
            log.info(line)

    def started(self, rows_kept: int, rows: int) -> None:
        self.has_started = True
        self._progress = None if self._quiet else Progress(rows_kept, rows)

    def advanced(self, rows: int) -> None:
        if self._progress:
            self._progress.advance(rows)

    def close(self) -> None:
        if self._progress:
            self._progress.close()


def convert(config: Config, runner: Runner, quiet: bool) -> None:
    """Runs a conversion, and prints its outcome. `quiet` hides the progress."""
    start_time = time.monotonic()
    output = os.fspath(config.output)
    reporter = _Reporter(quiet)
    try:
        outcome = launch.run(config, runner, reporter)
    except JobError as error:
        if not reporter.has_started:
            raise
        raise JobError(f"{error} Finished shards are kept for a rerun.") from error
    finally:
        reporter.close()

    manifest = outcome.manifest
    if manifest is None:  # --detach
        print(f"The job goes on without us. It is done once {printable(output)} has a manifest.")
    elif outcome.was_finished:
        print(f"{printable(output)} is up to date. Nothing was written.")
        _print_dataset(manifest, output)
    else:
        print(_headline(manifest, output, outcome, time.monotonic() - start_time))
        _print_dataset(manifest, output, outcome.stand_ins)


def _headline(manifest: Manifest, output: str, outcome: launch.Outcome, seconds: float) -> str:
    """Returns the line that says what was written."""
    size = size_text(sum(split.num_bytes for split in manifest.splits.values()))
    records = counted(manifest.num_records, "record")
    duration = duration_text(seconds)
    if outcome.added is None:
        return f"Wrote {records}, {size}, to {printable(output)} in {duration}."
    if outcome.updated or outcome.removed:
        action = (
            f"Added {outcome.added:,}, updated {outcome.updated:,} and removed "
            f"{counted(outcome.removed, 'record')} of"
        )
    else:
        action = f"Added {counted(outcome.added, 'record')} to" if outcome.added else "Renewed"
    return f"{action} {printable(output)} in {duration}. It has {records}, {size}."


def _print_dataset(manifest: Manifest, output: str, stand_ins: int = 0) -> None:
    """Prints a finished dataset's splits and counts, and the code that loads it."""
    print(*split_lines(manifest), sep="\n")
    if manifest.filtered:
        print(f"Filtered out: {filtered_text(manifest.filtered)}.")
    if manifest.num_rejected:
        rejected_file = paths.join(output.rstrip("/"), names.REJECTED)
        print(f"Rejected: {manifest.num_rejected:,}, listed in {printable(rejected_file)}.")
    else:
        print("Rejected: 0.")
    if stand_ins:
        print(f"Stand-ins: {counted(stand_ins, 'image')} {STAND_IN}.")
    for kind in KINDS:
        if issubclass(kind, HasStatistics):
            for line in kind.report(manifest):
                print(line)
    print(f"Load it with:\n  from beam_pipeline import reader; {load_call(manifest, output)}")


def show_plan(config: Config, runner: Runner) -> None:
    """Plans a conversion for --dry-run, and prints the source, the features and the splits."""
    plan, changes = launch.dry_run(config, runner)
    spec = plan.spec
    print(*source_lines(plan), sep="\n")
    print(
        f"Layout {printable(spec.record.layout)}:", *feature_lines(spec.record.features), sep="\n"
    )
    print("Shards to write:" if spec.growth else "Splits:")
    for split in dict.fromkeys(shard.split for shard in spec.shards):
        shards = [shard for shard in spec.shards if shard.split == split]
        rows = sum(shard.rows for shard in shards)
        size = size_text(rows * spec.sizes.stored_record)
        print(f"  {split}: {counted(rows, 'row')} in {counted(len(shards), 'shard')}, about {size}")
    if changes:
        print("Changes:", *(f"  {line}" for line in changes), sep="\n")
    print("Dry run: nothing was written.")
