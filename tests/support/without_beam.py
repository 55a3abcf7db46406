"""Makes a job's shards in this process, which spares each conversion Beam's import.

The steps are the graph's own. Tests that start the command as a process still go through Beam.
"""

from beam_pipeline.output.commit import commit
from beam_pipeline.pipeline.shard_encoder import encode_shard
from beam_pipeline.pipeline.shard_writer import BatchWriter
from beam_pipeline.runners.local import LocalRunner


def _run_here(runner, job, lock, schemes, on_rows):
    writer = BatchWriter(job)
    try:
        for name in (name for lane in job.spec.lanes for name in lane):
            for batch in encode_shard(job, name):
                writer.write(batch)
    finally:
        writer.close()
    commit(job)


def skip_beam(monkeypatch):
    start, run_task = LocalRunner.start, LocalRunner.run_task

    def run_task_with_beam(runner, *arguments):
        start(runner)
        run_task(runner, *arguments)

    monkeypatch.setattr(LocalRunner, "start", lambda runner, job=None: None)
    monkeypatch.setattr(LocalRunner, "run", _run_here)
    monkeypatch.setattr(LocalRunner, "run_task", run_task_with_beam)
