"""Planning as steps that any worker can take, once the source is read.

measure or digest the images ─▶ place the rows ─▶ sort partitions ─▶ collect buckets
"""

from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import captured_log, log
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.plan import image_facts
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.exclusions import ExcludedName, read_exclude_file
from beam_pipeline.plan.planning import Plan, listing_for, place_rows
from beam_pipeline.plan.selection import select_anew
from beam_pipeline.plan.shard_rows import ShardRowsBuilder
from beam_pipeline.plan.shuffling import RowNumbers, numbers_below
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.read_task import Messages, ReadTask
from beam_pipeline.storage.scratch import Scratch


class _Settings(NamedTuple):
    config: Config
    exclude: list[ExcludedName] | None
    base_dataset: BaseDataset | None


class _Checked(NamedTuple):
    messages: Messages
    result: Listing | UsageError


class _Answer(NamedTuple):
    messages: Messages
    result: Plan | UsageError


@dataclass(frozen=True)
class Planning:
    """The planning of one job. All that a Beam graph holds of it is the name of a folder."""

    read_task: ReadTask
    inspects_images: bool = False  # whether workers read every image first; see `image_facts`
    # Whether a worker may decode a plain JPEG or PNG itself. If it crashes, it must be replaced.
    trusts_images: bool = False

    @classmethod
    def submit(cls, config: Config, read_task: ReadTask, base: BaseDataset | None) -> "Planning":
        exclude = read_exclude_file(config)  # which a cluster's workers may not see
        settings = _Settings(replace(config, source="", output="unused"), exclude, base)
        read_task.scratch.put("settings", settings)
        return cls(read_task, inspects_images=config.image.cuts or _needs_digests(config, base))

    @property
    def scratch(self) -> Scratch:
        return self.read_task.scratch

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickles the task without what this process has loaded."""
        return Planning, (self.read_task, self.inspects_images, self.trusts_images)

    def count_image_chunks(self) -> int:
        """Checks the whole source, and returns in how many chunks its images are to be read."""
        checked = self._check()
        self.scratch.put("checked", checked)
        if isinstance(checked.result, UsageError):
            return 0
        config, exclude, base = self._settings
        rows = numbers_below(len(checked.result))
        if base is None:
            try:
                with captured_log():  # `place` selects again, and then warns and refuses
                    rows = select_anew(checked.result, config, exclude).numbers()
            except UsageError:
                return 0
        self.scratch.put("rows-to-inspect", rows)
        return image_facts.count_chunks(rows)

    def inspect_images(self, chunk: int) -> None:
        (listing, rows), (config, _, base) = self._rows_to_inspect, self._settings
        with self.read_task.mounted():
            image_facts.inspect_chunk(listing, rows, chunk, config, _needs_digests(config, base))

    def place(self) -> int:
        """Gives each row its shard. Returns how many partitions are to sort: none if it refuses."""
        messages, result = self.scratch.get("checked") if self.inspects_images else self._check()
        if isinstance(result, Listing):
            (config, exclude, base), opened = self._settings, self.read_task.opened()[0]
            with (
                self.read_task.mounted(),
                captured_log() as logged,
                closing(SubprocessPool()) as pool,
            ):
                try:
                    result = place_rows(
                        config,
                        exclude,
                        result,
                        opened.reference,
                        pool,
                        base,
                        self.trusts_images,
                        self.inspects_images,
                    )
                except UsageError as refusal:
                    result = refusal
            messages = messages + logged
        self.scratch.put("answer", _Answer(messages, result))
        return len(result.builder.partitions) if isinstance(result, Plan) else 0

    def sort_partition(self, index: int) -> None:
        with self.read_task.mounted():
            self._builder.sort_partition(index)

    def count_buckets(self) -> int:
        is_refused = isinstance(self.scratch.get("answer").result, UsageError)
        return 0 if is_refused else self._builder.buckets

    def collect_bucket(self, number: int) -> None:
        self._builder.collect_bucket(number)

    def answer(self) -> Plan:
        """Returns the plan, once all steps are done. It warns and raises as if it had run them."""
        answer: _Answer = self.scratch.get("answer")
        for level, message in answer.messages:
            log.log(level, message)
        if isinstance(answer.result, UsageError):
            raise answer.result
        return answer.result.with_fingerprints()

    def _check(self) -> _Checked:
        result: Listing | UsageError
        with self.read_task.mounted(), captured_log() as logged:
            try:
                config, _, base = self._settings
                result = listing_for(*self.read_task.opened(), self.scratch, config, base)
            except UsageError as refusal:
                result = refusal
        return _Checked(self.read_task.messages + logged, result)

    @cached_property
    def _settings(self) -> _Settings:
        settings: _Settings = self.scratch.get("settings")
        return settings

    @cached_property
    def _rows_to_inspect(self) -> tuple[Listing, RowNumbers]:
        return self.scratch.get("checked").result, self.scratch.get("rows-to-inspect")

    @cached_property
    def _builder(self) -> ShardRowsBuilder:
        builder: ShardRowsBuilder = self.scratch.get("answer").result.builder
        return builder


def _needs_digests(config: Config, base: BaseDataset | None) -> bool:
    """Returns whether workers are to digest every image before the rows are placed.

    An append digests only its new rows, and those are known only while they are placed.
    """
    return config.drop_duplicates and base is None
