"""Finds which shards in an output folder still fit the plan, and clears the way for the rest."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Manifest, Shard, all_shards, dump_manifest
from beam_pipeline.core.messages import counted, log, printable
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.dataset.folder import find_manifest
from beam_pipeline.encode.encoder import fetch
from beam_pipeline.encode.tally import content_value, fingerprint
from beam_pipeline.fields.catalog import Entry
from beam_pipeline.images.formats import NO_HEIC_DECODER, has_heic_decoder
from beam_pipeline.output.commit import owned_files
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.summary import describe, file_names
from beam_pipeline.output.workspace import FOLDERS, STORE_THREADS, Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan
from beam_pipeline.records.framing import ChecksumReader
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import Stamps


@dataclass(frozen=True)
class Survey:
    kept: dict[str, Receipt]
    is_finished: bool  # the folder already holds exactly this dataset


def survey(work: Workspace, plan: Plan, config: Config) -> Survey:
    """Raises UsageError if the job would replace what it may not."""
    try:
        old = find_manifest(work.output)
    except DatasetError as error:
        raise UsageError(
            f"{error} It is left as it is: move it, or choose another OUTPUT."
        ) from None
    owned_files(work, file_names(plan.spec), old, UsageError)
    checker = _Checker(work, plan, config.repair)
    committed = work.committed_receipts()
    if (old or committed) and not config.overwrite:
        _refuse_other_dataset(work, plan, old, committed, checker)
    unfinished = [receipt for receipt in work.receipts("done") if receipt.file]
    kept = checker.usable(unfinished)
    if stale := len(unfinished) - len(kept):
        log.warning(
            f"{counted(stale, 'shard')} of the stopped run will be made again, since the "
            "settings, labels or images have changed."
        )
    listed = set(all_shards(old) if old else map(_shard, committed))
    in_place = checker.usable([r for r in committed if r.shard not in kept and _shard(r) in listed])
    finished = len(in_place) == len(plan.spec.shards) and _same_files(work, plan, in_place)
    return Survey(in_place | kept, finished)


def prepare(work: Workspace, plan: Plan, kept: dict[str, Receipt]) -> None:
    """Leave in .work the kept shards, their receipts, and the rows of all other shards."""
    store = work.store
    needed = {("done", f"{name}.json") for name in kept}
    needed |= {("data", f"{r.file}{end}") for r in kept.values() for end in ("", ".idx")}
    for folder in ("jobs", "done", "runs", "rows", "data"):  # receipts go before their files
        stale = [work.path(folder, n) for n in work.files(folder) if (folder, n) not in needed]
        list(ordered_map(store.remove, stale, STORE_THREADS))
    for folder in FOLDERS:
        store.make_folder(work.path(folder))

    def write(name: str) -> None:
        if name in kept:
            work.keep(kept[name], whole=True)
        else:
            store.write(work.path("rows", f"{name}.json"), plan.row_lists[name])

    list(ordered_map(write, plan.row_lists, STORE_THREADS))


class _Checker:
    def __init__(self, work: Workspace, plan: Plan, read_shards: bool) -> None:
        self._work, self._plan, self._read_shards = work, plan, read_shards
        self._stamps = Stamps()
        self._stamps_of, self._contents_of = cache(self._read_stamps), cache(self._read_contents)

    def usable(self, receipts: list[Receipt]) -> dict[str, Receipt]:
        current = list(filter(None, map(self.current, receipts)))
        intact = ordered_map(self._is_intact, current, max(4, usable_cores()))
        return {receipt.shard: receipt for receipt, ok in zip(current, intact, strict=True) if ok}

    def current(self, receipt: Receipt) -> Receipt | None:
        """The receipt with today's stamps, if its settings, rows and images are today's."""
        planned = self._plan.spec.by_name.get(receipt.shard)
        if planned is None or planned.recipe != receipt.recipe or _now_has_decoder(receipt):
            return None
        stamps = self._stamps_of(receipt.shard)
        # A file that was only copied or touched has another stamp, so its bytes decide.
        if (
            stamps != receipt.tally.stamps
            and self._stamps_of(receipt.shard, by_md5=True) != receipt.tally.stamps
            and self._contents_of(receipt.shard) != receipt.tally.contents
        ):
            return None
        return replace(receipt, tally=replace(receipt.tally, stamps=stamps))

    def _entries(self, shard: str) -> Iterator[Entry]:
        return self._plan.spec.catalog.entries(json.loads(self._plan.row_lists[shard]), "")

    def _read_stamps(self, shard: str, by_md5: bool = False) -> int:
        usable = (entry for entry in self._entries(shard) if not entry.problem)
        return fingerprint((entry.id, self._stamps.of(entry.path, by_md5)) for entry in usable)

    def _read_contents(self, shard: str) -> int:
        threads = STORE_THREADS if paths.scheme(self._plan.first_image) else 1
        images = ordered_map(fetch, self._entries(shard), threads)
        return fingerprint((entry.id, content_value(image)) for entry, image in images)

    def _is_intact(self, receipt: Receipt) -> bool:
        work, store = self._work, self._work.store
        path, index = work.final(receipt.shard), work.final(names.index_name(receipt.shard))
        if receipt.file:
            path, index = work.path("data", receipt.file), work.path("data", f"{receipt.file}.idx")
        info = store.info(path)
        if info is None or info.size != receipt.num_bytes:
            return False
        if self._plan.spec.has_index and store.info(index) is None:
            return False
        if not self._read_shards:
            return True
        with store.open(path) as file:
            return ChecksumReader(file).finish() == receipt.checksum


def _now_has_decoder(receipt: Receipt) -> bool:
    """For rows that were rejected through no fault of their files."""
    reasons = (row["reason"] for row in receipt.tally.rejected)
    return NO_HEIC_DECODER in reasons and has_heic_decoder()


def _shard(receipt: Receipt) -> Shard:
    return Shard(receipt.shard, receipt.tally.records, receipt.num_bytes, receipt.checksum)


def _refuse_other_dataset(
    work: Workspace, plan: Plan, old: Manifest | None, committed: list[Receipt], checker: _Checker
) -> None:
    settings = plan.spec.settings
    recipes = [(shard.name, shard.recipe) for shard in plan.spec.shards]
    before = old.settings if old else settings
    if changed := [name for name in settings | before if before.get(name) != settings.get(name)]:
        name = "bits" if "bits" in changed else changed[0]  # which can change the encoding too
        values = (before.get(name), settings.get(name))
        was, now = ("not set" if value is None else value for value in values)
        cause = f"with other settings ({name.replace('_', '-')} was {was}, and is now {now})"
    elif old and len(committed) != len(all_shards(old)):
        cause = f"whose {names.RECEIPTS} is missing or damaged"
    elif [(receipt.shard, receipt.recipe) for receipt in committed] != recipes:
        cause = "made from other rows or labels"
    elif any(map(_now_has_decoder, committed)):
        cause = "that lacks its HEIC images, which can now be read"
    elif moved_on := next((r for r in committed if checker.current(r) is None), None):
        cause = f"whose images have since changed (first in {moved_on.shard})"
    else:
        return
    raise UsageError(
        printable(f"{paths.shown(work.output)} holds a dataset {cause}. ")
        + "Add --overwrite to replace it, which keeps the shards that are still right, "
        "or choose another OUTPUT."
    )


def _same_files(work: Workspace, plan: Plan, receipts: dict[str, Receipt]) -> bool:
    manifest, files = describe(plan.spec, [receipts[shard.name] for shard in plan.spec.shards])
    files[names.MANIFEST] = dump_manifest(manifest)
    del files[names.RECEIPTS]  # new stamps alone are no reason to write
    store = work.store
    return all(
        store.info(work.final(name)) and store.read(work.final(name)) == content
        for name, content in files.items()
    )
