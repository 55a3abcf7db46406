"""What all clusters have in common: submit a job, follow it by its receipts, cancel it."""

import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any, ClassVar

import apache_beam as beam
from apache_beam.options import pipeline_options as beam_options
from apache_beam.runners.runner import PipelineState

from beam_pipeline.core.errors import Error, JobError, UsageError
from beam_pipeline.core.messages import log, printable
from beam_pipeline.output.lock import Claim
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import graph, internals
from beam_pipeline.pipeline.events import failure_from
from beam_pipeline.runners.base import Runner
from beam_pipeline.runners.shipping import build_wheel
from beam_pipeline.storage import paths


class ClusterRunner(Runner):
    """A subclass says what is particular to its kind of cluster."""

    extra: ClassVar[str | None] = None  # of ours, which brings what its Beam runner needs
    seeds_each_lane: ClassVar[bool] = False  # see graph.DealShards
    far_workers: str | None = None  # what to call them, if they cannot see this machine's files
    needs_wheel = True  # whether Beam must bring this package to the workers

    def __init__(self, options: Any, detach: bool, workers: int | None) -> None:
        if workers:
            raise UsageError("--workers is for local runs. A cluster has its runner's own options.")
        self.options, self.detach = options, detach
        self.is_alive = False  # whether a job of ours may still be running
        self.check_options()

    @classmethod
    def load(cls, runner: Any) -> Any:
        """Beam's runner, or its name. Raises ImportError, or ValueError for an unknown one."""
        if isinstance(runner, str):
            beam.runners.create_runner(runner)
        return runner

    def check_options(self) -> None:
        pass

    def describe(self, result: Any) -> str:
        return f"job {internals.job_id(result)}"

    def cancel(self, result: Any) -> None:
        internals.cancel(result)

    def check_path(self, role: str, path: str) -> None:
        if not paths.scheme(path) and (who := self.far_workers):
            raise UsageError(
                f"{role} is the local path {printable(path)}, which {who} cannot reach. "
                "Use a gs:// or s3:// URL."
            )

    def run(
        self, job: Job, claim: Claim, schemes: Iterable[str], on_rows: Callable[[int], None]
    ) -> None:
        claim.mark(outlives_us=lambda: self.is_alive)
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = self.submit(job, build_wheel(Path(folder), schemes))
            except Error:
                raise
            except Exception as error:
                log.debug(traceback.format_exc())
                cause = printable(" ".join(str(error).split())[:600]) or type(error).__name__
                raise JobError(f"The job could not be submitted: {cause.rstrip('.')}.") from error
        self.is_alive = True
        try:
            log.info(f"Submitted {self.describe(result)}")
            if not self.detach:
                self._wait(job, result, on_rows)
        except KeyboardInterrupt:
            self._cancel(result)
            raise

    def submit(self, job: Job, wheel: Path) -> Any:
        options = self.options
        cloud = options.view_as(beam_options.GoogleCloudOptions)
        cloud.job_name = cloud.job_name or f"img2tfrecord-{job.token}"
        setup = options.view_as(beam_options.SetupOptions)
        theirs = setup.extra_packages
        internals.listen_on_loopback_only()  # what Beam serves from here, it calls localhost
        if cloud.no_auth:
            internals.skip_google_credentials()
        if self.needs_wheel:
            setup.extra_packages = [*(theirs or ()), str(wheel)]
        try:
            try:
                pipeline = beam.Pipeline(options=options)
            except ValueError as error:
                raise UsageError(printable(" ".join(str(error).split()))) from None
            graph.build(pipeline, job, self.seeds_each_lane)
            return pipeline.run()
        finally:
            setup.extra_packages = theirs

    def _wait(self, job: Job, result: Any, on_rows: Callable[[int], None]) -> None:
        """Progress comes from the receipts, since not every runner reports metrics as it goes."""
        failures: list[str] = []

        def wait() -> None:
            try:
                if (state := result.wait_until_finish()) not in (PipelineState.DONE, None):
                    failures.append(f"it ended in the state {state}")
            except BaseException:
                failures.append(traceback.format_exc())

        waiter = threading.Thread(target=wait, daemon=True)
        waiter.start()
        waiting = {name for lane in job.spec.lanes for name in lane}
        while waiter.is_alive():
            waiter.join(5 if job.work.store.remote else 0.5)
            with suppress(JobError):
                finished = waiting & job.work.done()
                waiting -= finished
                on_rows(sum(job.spec.by_name[name].rows for name in finished))
        self.is_alive = False
        if failures:
            log.debug(failures[0])
            raise failure_from(failures[0])

    def _cancel(self, result: Any) -> None:
        def cancel() -> None:
            with suppress(Exception):
                self.cancel(result)
                self.is_alive = False

        canceller = threading.Thread(target=cancel, daemon=True)
        canceller.start()
        canceller.join(10)
        if self.is_alive:
            log.warning(
                "The runner has not confirmed that the job is cancelled. Check on it there."
            )
