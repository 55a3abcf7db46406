"""The interface through which the launcher uses any place where a job can run."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Protocol, TypeAlias

from beam_pipeline.output.lock import OutputLock
from beam_pipeline.output.workspace import Job

if TYPE_CHECKING:
    from beam_pipeline.audit.record_scan import RecordScan
    from beam_pipeline.output.spooling import Spooling
    from beam_pipeline.plan.task import Planning

SideTask: TypeAlias = "Planning | Spooling | RecordScan"
Lanes: TypeAlias = tuple[tuple[str, ...], ...]  # the names of the shards that each worker makes


class Runner(Protocol):
    """Runs tasks somewhere. Its constructor refuses unusable options, and starts nothing."""

    detach: bool = False  # whether `run` returns once the job is submitted
    plans_from_stores: bool = False  # whether its workers read a large label file in a bucket
    shared_folder: str | None = None  # Beam's --temp_location

    def start(self, job: Job | None = None) -> None:
        """Begins whatever can go on while the plan is made, unless that is under way."""
        return

    def check_path(self, role: str, path: str) -> None:
        """Refuses a path that the workers cannot reach."""
        return

    def deal(self, costs: dict[str, int]) -> tuple[Lanes, int]:
        """Returns the shards of each worker, and how many cores those workers share, or 0.

        A cluster balances the load itself, so there each shard is a lane.
        """
        return tuple((name,) for name in costs), 0

    def run_task(self, task: "SideTask", pieces: int | None, schemes: Iterable[str]) -> None:
        """Runs a task other than the conversion, and returns once it is done.

        `pieces` is how many workers it can keep busy, if that is known.
        """

    def run(
        self, job: Job, lock: OutputLock, schemes: Iterable[str], on_rows: Callable[[int], None]
    ) -> None:
        """Returns once the job has ended, or is detached. `schemes` are those of its stores."""

    def close(self) -> None:
        """Ends every process that was started here. It may be called twice."""
        return
