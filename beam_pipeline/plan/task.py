"""Planning as a task for a pipeline: what the launcher asks, and what comes back to it."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import held_back, log
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan, place_rows
from beam_pipeline.plan.shard_rows import ShardGrouping
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.sources.reading import Opened
from beam_pipeline.storage.scratch import Scratch


class _Answer(NamedTuple):
    messages: list[tuple[int, str]]
    result: Plan | UsageError


@dataclass(frozen=True)
class Planning:
    """All that the Beam graph holds of it is the name of a folder."""

    scratch: Scratch

    @classmethod
    def ask(
        cls, config: Config, opened: Opened, scratch: Scratch, base_dataset: BaseDataset | None
    ) -> "Planning":
        scratch.put("config", config)
        scratch.put("opened", opened)
        scratch.put("earlier", base_dataset)
        return cls(scratch)

    def place(self) -> ShardGrouping | None:
        """Once every part is read. None if the source is refused."""
        config, opened, base_dataset = map(self.scratch.get, ("config", "opened", "earlier"))
        result: Plan | UsageError
        with held_back() as messages, closing(SubprocessPool()) as children:
            try:
                result = place_rows(
                    config, opened, len(opened.parts), self.scratch, children, base_dataset
                )
            except UsageError as error:
                result = error
        self.scratch.put("answer", _Answer(messages, result))
        return result.grouping if isinstance(result, Plan) else None

    @cached_property
    def grouping(self) -> ShardGrouping:
        """Once the rows are placed."""
        grouping: ShardGrouping = self.scratch.get("answer").result.grouping
        return grouping

    def answer(self) -> Plan:
        """Warns and raises as if this process had planned."""
        answer: _Answer = self.scratch.get("answer")
        for level, message in answer.messages:
            log.log(level, message)
        if isinstance(answer.result, UsageError):
            raise answer.result
        return answer.result.with_fingerprints()
