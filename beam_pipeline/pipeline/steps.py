"""Runs the numbered steps of a task in parallel. Only the task and the numbers are shuffled.

A task is a small value whose methods do the work, and hand their results on through storage.
"""

import pickle
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, NamedTuple, TypeVar

import apache_beam as beam

from beam_pipeline.pipeline.spreading import Spread, Spreading, WaitForAll
from beam_pipeline.storage.archives.cursors import close_shared_cursors

Task = TypeVar("Task")


class Step(NamedTuple):
    """One step of a task. The task comes as pickled bytes, by which a worker recognizes it."""

    task: bytes
    number: int | None  # None if the task has no steps, and only passes through


class ListSteps(beam.PTransform, Generic[Task]):
    """Takes one task, and spreads its `count(task)` steps over the workers."""

    def __init__(self, count: Callable[[Task], int], spreading: Spreading) -> None:
        super().__init__()
        self._count, self._spreading = count, spreading

    def expand(self, tasks: beam.PCollection[Task]) -> beam.PCollection[Step]:
        steps = tasks | "List" >> beam.FlatMap(_list_steps, self._count).with_output_types(Any)
        return steps | Spread(self._spreading)


class RunSteps(beam.PTransform, Generic[Task]):
    """Takes one task, and calls `run(task, number)` for each number below `count(task)`.

    With `waits`, it outputs the task once all of them are done.
    """

    def __init__(
        self,
        count: Callable[[Task], int],
        run: Callable[[Task, int], None],
        spreading: Spreading,
        waits: bool = True,
    ) -> None:
        super().__init__()
        self._count, self._run, self._spreading, self._waits = count, run, spreading, waits

    def expand(self, tasks: beam.PCollection[Task]) -> beam.PCollection[Task]:
        steps = tasks | ListSteps(self._count, self._spreading)
        first = steps | "Run" >> beam.ParDo(_RunStepFn(self._run)).with_output_types(bytes)
        if not self._waits:
            return first
        return first | WaitForAll() | "Resume" >> beam.Map(_only_task).with_output_types(Any)


class TaskCache:
    """Unpickles a task once for a bundle, so that its steps share what it has loaded."""

    def __init__(self) -> None:
        self._pickled, self._task = b"", None

    def task_of(self, step: Step) -> Any:
        if step.task != self._pickled:
            self._pickled, self._task = step.task, pickle.loads(step.task)
        return self._task


def _list_steps(task: Task, count: Callable[[Task], int]) -> list[tuple[int, Step]]:
    pickled = pickle.dumps(task)
    steps = [(number, Step(pickled, number)) for number in range(count(task))]
    return steps or [(0, Step(pickled, None))]


def _only_task(pickled: Iterable[bytes]) -> Any:
    return pickle.loads(next(iter(pickled)))


class _RunStepFn(beam.DoFn):
    def __init__(self, run: Callable[[Any, int], None]) -> None:
        self._run = run

    def start_bundle(self) -> None:
        self._cache = TaskCache()

    def process(self, step: Step) -> Iterator[bytes]:
        if step.number is not None:
            self._run(self._cache.task_of(step), step.number)
        if not step.number:  # the task goes on once
            yield step.task

    def finish_bundle(self) -> None:
        self._cache = TaskCache()
        close_shared_cursors()
