"""Runs the pipeline on Flink, Dataflow, Dask, or any other Beam runner."""

import tempfile
import threading
import traceback
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options import pipeline_options as beam_options
from apache_beam.runners.runner import PipelineState

from beam_pipeline.core.errors import Error, JobError, UsageError
from beam_pipeline.core.messages import log, printable
from beam_pipeline.job import dask_cluster, graph, internals
from beam_pipeline.job.events import failure_from
from beam_pipeline.job.runner_options import Target
from beam_pipeline.job.shipping import build_wheel
from beam_pipeline.job.workspace import Job
from beam_pipeline.storage import paths


class ClusterRunner:
    def __init__(self, target: Target, detach: bool) -> None:
        """Refuses options that cannot work."""
        self._name, self._options, self._detach = target.runner, target.options, detach
        if self._name == "dask":
            dask_cluster.check_options(self._options)
        if self._name == "dataflow":
            cloud = self._options.view_as(beam_options.GoogleCloudOptions)
            for name in ("project", "region", "temp_location"):
                if not getattr(cloud, name):
                    raise UsageError(f"Dataflow needs --{name}.")
            if not cloud.temp_location.startswith("gs://"):
                raise UsageError("Dataflow needs a gs:// URL for --temp_location.")
        if detach and self._environment() == "LOOPBACK":
            raise UsageError(
                "--detach cannot go with LOOPBACK workers, which live in this process."
            )
        flink = self._options.view_as(beam_options.FlinkRunnerOptions)
        portable = self._options.view_as(beam_options.PortableOptions)
        if (
            detach
            and self._name == "flink"
            and not (flink.flink_submit_uber_jar or portable.job_endpoint)
        ):
            raise UsageError("--detach on Flink needs --flink_submit_uber_jar or --job_endpoint.")
        if self._name == "portable" and not portable.job_endpoint:
            raise UsageError("PortableRunner needs --job_endpoint.")
        self.is_alive = False  # whether a job of ours may still be running

    def _environment(self) -> str:
        if self._name in ("dask", "dataflow"):
            return self._name
        given = self._options.view_as(beam_options.PortableOptions).environment_type
        master = self._options.view_as(beam_options.FlinkRunnerOptions).flink_master
        embedded = self._name == "prism" or (self._name == "flink" and master.startswith("["))
        return given or ("LOOPBACK" if embedded else "DOCKER")

    def check_paths(self, places: dict[str, str]) -> None:
        """`places` are what the workers read and write. The labels are read by the launcher."""
        workers = {"dataflow": "Dataflow's workers", "DOCKER": "workers in Docker"}
        for role, path in places.items():
            if not paths.scheme(path) and (who := workers.get(self._environment())):
                raise UsageError(
                    f"{role} is the local path {printable(path)}, which {who} cannot reach. "
                    "Use a gs:// or s3:// URL."
                )

    def run(self, job: Job, schemes: Iterable[str], on_rows: Callable[[int], None]) -> None:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = self._submit(job, build_wheel(Path(folder), schemes))
            except Error:
                raise
            except Exception as error:
                log.debug(traceback.format_exc())
                cause = printable(" ".join(str(error).split())[:600]) or type(error).__name__
                raise JobError(f"The job could not be submitted: {cause.rstrip('.')}.") from error
        self.is_alive = True
        try:
            log.info(f"Submitted {self._describe(result)}")
            if not self._detach:
                self._wait(job, result, on_rows)
        except KeyboardInterrupt:
            self._cancel(result)
            raise

    def _submit(self, job: Job, wheel: Path) -> Any:
        options = self._options
        cloud = options.view_as(beam_options.GoogleCloudOptions)
        cloud.job_name = cloud.job_name or f"img2tfrecord-{job.token}"
        setup = options.view_as(beam_options.SetupOptions)
        theirs = setup.extra_packages
        internals.listen_on_loopback_only()  # what Beam serves from here, it calls localhost
        if cloud.no_auth:
            internals.skip_google_credentials()
        if self._name == "dask":
            dask_cluster.install(wheel, options)
        elif self._environment() != "LOOPBACK":
            setup.extra_packages = [*(theirs or ()), str(wheel)]
        try:
            try:
                pipeline = beam.Pipeline(options=options)
            except ValueError as error:
                raise UsageError(printable(" ".join(str(error).split()))) from None
            graph.build(pipeline, job, seed_each_lane=self._name == "dask")
            result = pipeline.run()
        finally:
            setup.extra_packages = theirs
        if self._name == "dask":
            dask_cluster.keep_running(result)
        return result

    def _describe(self, result: Any) -> str:
        job_id = internals.job_id(result)
        if self._name == "dataflow":
            cloud = self._options.view_as(beam_options.GoogleCloudOptions)
            jobs = "https://console.cloud.google.com/dataflow/jobs"
            return f"job {job_id}: {jobs}/{cloud.region}/{job_id}?project={cloud.project}"
        if self._name == "dask":
            return f"to Dask: {result.client.dashboard_link}"
        return f"job {job_id}"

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
                if self._name == "dask":
                    result.client.cancel(result.futures, force=True)
                else:
                    internals.cancel(result)
                self.is_alive = False

        canceller = threading.Thread(target=cancel, daemon=True)
        canceller.start()
        canceller.join(10)
        if self.is_alive:
            log.warning(
                "The runner has not confirmed that the job is cancelled. Check on it there."
            )
