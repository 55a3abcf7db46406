"""One audit from start to end: find the records, have a runner look at each, and conclude."""

import uuid
from collections.abc import Sequence
from contextlib import closing
from tempfile import gettempdir

from beam_pipeline.audit.findings import Findings, conclude
from beam_pipeline.audit.record_scan import RecordScan, slices_of
from beam_pipeline.core.errors import JobError
from beam_pipeline.runners.base import Runner
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.recovery import Recovery, open_records
from beam_pipeline.storage import paths
from beam_pipeline.storage.scratch import Scratch


def audit(
    patterns: Sequence[str], options: LabelOptions, runner: Runner
) -> tuple[Findings, Recovery]:
    """Audits the records. Returns the findings, and the way to turn a record back into a row."""
    found, reading = open_records(patterns, options, keeps_all=False)
    splits = {file: split or "all" for file, split in found.items()}
    parts, shared = slices_of([*splits]), runner.shared_folder
    runner.check_path("PATH", first := parts[0].file.path)
    runner.check_path("--temp_location", shared or gettempdir())
    with closing(Scratch()) as scratch, closing(runner):
        own = f"img2tfrecord-audit-{uuid.uuid4().hex[:12]}"
        scratch.spill(shared and paths.join(paths.absolute(shared), own))
        task = RecordScan.create(parts, reading.recovery, scratch)
        runner.run_task(task, len(parts), {paths.scheme(first), paths.scheme(shared or "")})
        try:
            seen = list(map(task.result, task.numbers()))
        except FileNotFoundError:
            raise JobError("The job ended without having read every record.") from None
    return conclude(splits, parts, seen), reading.recovery
