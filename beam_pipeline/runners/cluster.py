"""What all clusters have in common: submit a job, follow it by its receipts, cancel it."""

import copy
import tempfile
import threading
import traceback
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import apache_beam as beam
from apache_beam.options import pipeline_options as beam_options
from apache_beam.runners.runner import PipelineState

from beam_pipeline.core.errors import Error, JobError, UsageError
from beam_pipeline.core.messages import counted, duration_text, log, printable
from beam_pipeline.output.lock import OutputLock
from beam_pipeline.output.workspace import Job
from beam_pipeline.pipeline import graph, internals
from beam_pipeline.pipeline.failures import failure_from, why_no_worker
from beam_pipeline.pipeline.spreading import Spreading
from beam_pipeline.runners.base import Runner, SideTask
from beam_pipeline.runners.following import Follower
from beam_pipeline.runners.shipping import build_wheel
from beam_pipeline.storage import paths

START_SECONDS = 300  # Dataflow takes a few minutes to start its workers


class _Wording(NamedTuple):
    job_name: str
    activity: str


_SIDE_TASKS = {
    "Planning": _Wording("plan", "Reading the labels"),
    "Spooling": _Wording("spool", "Copying the images that cannot be read by range"),
    "RecordScan": _Wording("audit", "Reading the records"),
}


class ClusterRunner(Runner):
    """Runs tasks as Beam jobs on a cluster. A subclass adds what is particular to its kind."""

    extra: ClassVar[str | None] = None  # our extra, if its Beam runner needs one
    has_own_options: ClassVar[bool] = True  # that Beam's Python does not know, and passes on
    spreading = Spreading.KEYS
    plans_from_stores = True
    far_workers: str | None = None  # what to call them, if they cannot see this machine's files
    hosts_workers = False  # whether they live in this process, and so end with it
    memory_advice = "Give the workers more memory, or run fewer of them on each machine."
    needs_wheel = True  # whether Beam must bring this package to the workers

    def __init__(self, options: Any, detach: bool, workers: int | None) -> None:
        if workers:
            raise UsageError("--workers is for local runs. A cluster has its runner's own options.")
        self.options, self.detach = options, detach
        self.is_alive = False  # whether a job of ours may still be running
        self.shared_folder = options.view_as(beam_options.GoogleCloudOptions).temp_location
        self.check_options()

    @classmethod
    def load(cls, runner: Any) -> Any:
        """Returns Beam's runner or its name. Raises ImportError, or ValueError if it is unknown."""
        if isinstance(runner, str):
            beam.runners.create_runner(runner)
        return runner

    def check_options(self) -> None:
        pass

    def describe(self, result: Any) -> str:
        return f"job {internals.job_id(result)}"

    def state(self, result: Any) -> str:
        """Returns one of Beam's PipelineState. Raises if the runner cannot be asked."""
        return str(result.state)

    def errors(self, result: Any) -> str:
        """Returns what the runner reports of a job that has failed."""
        return internals.errors_of(result)

    def without_cause(self, state: str | None) -> str:
        return f"it ended in the state {state}, and gave no cause"

    def cancel(self, result: Any) -> None:
        internals.cancel(result)

    def check_path(self, role: str, path: str) -> None:
        if not paths.scheme(path) and (who := self.far_workers):
            raise UsageError(
                f"{role} is the local path {printable(path)}, which {who} cannot reach. "
                "Use a gs:// or s3:// URL."
            )

    def run_task(self, task: SideTask, pieces: int | None, schemes: Iterable[str]) -> None:
        with self._submitted(task, schemes) as result:
            activity = _SIDE_TASKS[type(task).__name__].activity
            log.info(f"{activity} in {counted(pieces or 1, 'part')}, in {self.describe(result)}")
            self._conclude(result, Follower(lambda: self._end_of(result)).wait())

    def run(
        self, job: Job, lock: OutputLock, schemes: Iterable[str], on_rows: Callable[[int], None]
    ) -> None:
        lock.mark(outlives_us=lambda: self.is_alive and not self.hosts_workers)
        waiting = {name for lane in job.spec.lanes for name in lane}

        def advance() -> bool:
            """Reports progress by the receipts, since not every runner gives metrics meanwhile."""
            with suppress(JobError):
                waiting.difference_update(finished := waiting & job.work.done())
                on_rows(sum(job.spec.by_name[name].rows for name in finished))
                return bool(finished)
            return False

        def has_committed() -> bool:
            with suppress(JobError):
                return not job.is_open() and not job.work.has_journal()
            return False

        def warn_if_no_worker_began() -> None:
            with suppress(JobError):
                if job.is_open() and job.work.count_begun() == begun:
                    waited = duration_text(START_SECONDS)
                    log.warning(f"No worker has begun a shard in {waited}. {why_no_worker()}")

        begun = job.work.count_begun()
        reminder = threading.Timer(START_SECONDS, warn_if_no_worker_began)
        with self._submitted(job, schemes) as result, ExitStack() as stack:
            log.info(f"Submitted {self.describe(result)}")
            if not self.detach:
                stack.callback(reminder.cancel)
                reminder.start()
                follower = Follower(lambda: self._end_of(result))
                every = 5 if job.work.store.remote else 0.5
                self._conclude(result, follower.wait(advance, has_committed, every))

    @contextmanager
    def _submitted(self, task: graph.Task, schemes: Iterable[str]) -> Iterator[Any]:
        with tempfile.TemporaryDirectory() as folder:
            try:
                result = self.submit(task, build_wheel(Path(folder), schemes))
            except Error:
                raise
            except Exception as error:
                log.debug(traceback.format_exc())
                cause = printable(" ".join(str(error).split())[:600]) or type(error).__name__
                raise JobError(f"The job could not be submitted: {cause.rstrip('.')}.") from error
        self.is_alive = True
        try:
            yield result
        except KeyboardInterrupt:
            self._cancel(result)
            raise

    def submit(self, task: graph.Task, wheel: Path) -> Any:
        # Beam changes the options that it is given, and the conversion still needs them.
        options = self.options if isinstance(task, Job) else copy.deepcopy(self.options)
        cloud = options.view_as(beam_options.GoogleCloudOptions)
        if isinstance(task, Job):
            cloud.job_name = cloud.job_name or f"img2tfrecord-{task.token}"
        else:
            step = _SIDE_TASKS[type(task).__name__].job_name
            cloud.job_name = f"{cloud.job_name or 'img2tfrecord'}-{step}-{uuid.uuid4().hex[:6]}"
        setup = options.view_as(beam_options.SetupOptions)
        theirs = setup.extra_packages
        if self.needs_wheel:
            setup.extra_packages = [*(theirs or ()), str(wheel)]
        try:
            try:
                pipeline = beam.Pipeline(options=options)
            except ValueError as error:
                raise UsageError(printable(" ".join(str(error).split()))) from None
            graph.build(pipeline, task, self.spreading)
            return pipeline.run()
        finally:
            setup.extra_packages = theirs

    def _end_of(self, result: Any) -> str | None:
        state = self.state(result)
        return state if PipelineState.is_terminal(state) else None

    def _conclude(self, result: Any, state: str | None) -> None:
        """Raises the job's error, if it has one. With no state, its files show that it is done."""
        self.is_alive = False
        has_failed = state not in (PipelineState.DONE, PipelineState.CANCELLED, None)
        try:
            trace = self.errors(result) if has_failed else ""
        finally:
            internals.release(result)
        if state == PipelineState.CANCELLED:
            raise JobError("The job was cancelled on its cluster.")
        if has_failed:
            log.debug(trace)
            raise failure_from(trace or self.without_cause(state), self.memory_advice)

    def _cancel(self, result: Any) -> None:
        def cancel() -> None:
            with suppress(Exception):
                self.cancel(result)
                self.is_alive = False

        canceller = threading.Thread(target=cancel, daemon=True)
        canceller.start()
        canceller.join(10)
        if self.is_alive and not self.hosts_workers:
            log.warning(
                "The runner has not confirmed that the job is cancelled. Check on it there."
            )
