"""Runs the command with Beam's own multi_processing workers in place of our forked ones."""

import sys

from beam_pipeline.cli.main import main
from beam_pipeline.job import planner
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import internals
from beam_pipeline.runners.local import LocalRunner


def run(self: LocalRunner, job: Job, *_: object) -> None:
    import apache_beam as beam
    from apache_beam.options.pipeline_options import PipelineOptions

    from beam_pipeline.pipeline import graph

    internals.listen_on_loopback_only()
    internals.stop_timed_flushes()
    mode = {"direct_running_mode": "multi_processing", "direct_num_workers": len(job.spec.lanes)}
    with beam.Pipeline("FnApiRunner", PipelineOptions([], **mode)) as pipeline:
        graph.build(pipeline, job)


planner._needs_workers = lambda source, config: False  # the launcher plans, so none is forked
LocalRunner.start = lambda self, job=None: None  # type: ignore[method-assign]
LocalRunner.run = run  # type: ignore[method-assign, assignment]
sys.exit(main())
