"""Finds which shards in an output folder still fit the plan, and clears the way for the rest."""

from dataclasses import dataclass, field, replace
from functools import cache

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Manifest, all_files, all_shards, dump_manifest
from beam_pipeline.core.messages import counted, log, printable
from beam_pipeline.core.parallel import ordered_map, usable_cores
from beam_pipeline.dataset.ledger import StoredLedger, has_ledger
from beam_pipeline.dataset.offsets import has_offsets
from beam_pipeline.encode.fetch import content_checksum, signature_of
from beam_pipeline.encode.tally import sum_by_row
from beam_pipeline.images.formats import NO_HEIC_DECODER, has_heic_decoder
from beam_pipeline.output.appended_manifest import grown
from beam_pipeline.output.integrity import is_intact
from beam_pipeline.output.ledger import keep_row_digests
from beam_pipeline.output.overwrite_warning import warn_of_overwriting
from beam_pipeline.output.ownership import Previous, find_previous, has_index, owned_files
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.summary import Described, describe, fits, outline
from beam_pipeline.output.workspace import FOLDERS, ROW_DIGESTS, STORE_THREADS, Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.fetching import fetch_all
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.spec import JobSpec, changed_setting
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import FileSignatures


@dataclass(frozen=True)
class Survey:
    kept: dict[str, Receipt]
    is_finished: bool  # the folder already holds exactly this dataset
    expected: dict[str, str] = field(default_factory=dict)  # see JobSpec


def survey(work: Workspace, plan: Plan, config: Config) -> Survey:
    """Raises UsageError if the job would replace what it may not."""
    if plan.spec.growth:
        return _survey_growth(work, plan, config)
    spec, previous = plan.spec, _previous(work, config)
    owned = owned_files(work, spec, all_files(outline(spec)), previous, UsageError)
    # A receipt that has the right fingerprint and cannot be right is as good as lost.
    fingerprints = {shard.fingerprint for shard in spec.shards}
    sound = [r for r in previous.receipts if r.fingerprint not in fingerprints or fits(spec, r)]
    previous = replace(previous, receipts=sound)
    old, checker = previous.manifest, _Checker(work, plan, previous)
    expected = {}
    if (old or previous.receipts) and not config.overwrite:
        _refuse_other_dataset(work, spec, previous, checker)
        expected = _without_receipts(work, previous, config.repair)
    elif old and (fingerprints != {r.fingerprint for r in previous.receipts}):
        warn_of_overwriting(work.output, old, plan)
    listed = set(all_shards(old)) if old else None
    committed = [r for r in previous.receipts if listed is None or r.listed in listed]
    in_place = checker.usable(committed, config.repair)
    # A dataset of an earlier release gains these only when it is repaired.
    without = {names.OFFSETS, names.LEDGER} - {*old.files} if old and not config.repair else set()
    if len(in_place) == len(spec.shards) and _same_files(work, plan, in_place, sound[0], without):
        return Survey(in_place, True)
    return Survey(_kept(work, plan, config, checker, in_place, owned), False, expected)


def _kept(
    work: Workspace,
    plan: Plan,
    config: Config,
    checker: "_Checker",
    in_place: dict[str, Receipt],
    owned: set[str],
) -> dict[str, Receipt]:
    work.refuse_links(UsageError, indexes=plan.spec.has_index or has_index(owned))
    # On a disk, reading is cheap enough for every shard that a new manifest is to name.
    read_all = config.repair or not work.store.remote
    unfinished = [r for r in work.receipts("done") if r.file and r.shard not in in_place]
    kept = checker.usable([*in_place.values(), *unfinished], read_all)
    if stale := sum(receipt.shard not in kept for receipt in unfinished):
        log.warning(
            f"{counted(stale, 'shard')} of the stopped run will be made again, since the "
            "settings, labels, images or its files have changed."
        )
    return kept


def _survey_growth(work: Workspace, plan: Plan, config: Config) -> Survey:
    """The plan holds only the shards that are new or damaged."""
    spec, previous = plan.spec, find_previous(work)
    described, _ = grown(work, spec, [])
    wanted = [*all_files(described.manifest), *all_files(outline(spec))]
    owned = owned_files(work, spec, wanted, previous, UsageError)
    is_as_made = previous.manifest and not (previous.manifest.appends or config.repair)
    is_whole = {r.listed for r in previous.receipts} == {*all_shards(described.manifest)}
    if not spec.shards and (is_as_made or (is_whole and _is_in_place(work, described))):
        return Survey({}, True)
    kept = _kept(work, plan, config, _Checker(work, plan, previous), {}, owned)
    return Survey(kept, False, spec.expected)


def _previous(work: Workspace, config: Config) -> Previous:
    try:
        previous = find_previous(work)
    except DatasetError as error:
        raise UsageError(
            f"{error} It is left as it is: move it, or choose another OUTPUT."
        ) from None
    if previous.damage and not (config.repair or config.overwrite):
        raise UsageError(f"{previous.damage} Add --repair to write it again.")
    return previous


def prepare(work: Workspace, plan: Plan, kept: dict[str, Receipt]) -> None:
    """Leave in .work the kept shards, their receipts, and the rows of all other shards."""
    store = work.store
    needed = {("done", f"{name}.json") for name in kept}
    needed |= {
        ("data", f"{r.file}{end}") for r in kept.values() for end in ("", ".idx", ROW_DIGESTS)
    }
    for folder in ("jobs", "done", "runs", "rows", "data"):  # receipts go before their files
        stale = [work.path(folder, n) for n in work.files(folder) if (folder, n) not in needed]
        list(ordered_map(store.remove, stale, STORE_THREADS))
    for folder in FOLDERS:
        store.make_folder(work.path(folder))

    def write(name: str) -> None:
        if name in kept:
            keep_row_digests(work, plan, kept[name], ledger)
            work.keep(kept[name], whole=True)
        else:
            store.write(work.path("rows", f"{name}.json"), plan.rows(name))
            if plan.spec.has_members:
                store.write(work.path("rows", f"{name}.members"), plan.members(name))

    ledger = StoredLedger(work.output)
    list(ordered_map(write, plan.spec.by_name, STORE_THREADS))
    for name, section in plan.learned_row_digests().items():
        store.write(work.path("rows", name + ROW_DIGESTS), section)


class _Checker:
    def __init__(self, work: Workspace, plan: Plan, previous: Previous) -> None:
        self._work, self._plan = work, plan
        manifest = work.store.info(work.final(names.MANIFEST)) if previous.manifest else None
        self._published = manifest.modified if manifest else None
        self._read: set[str] = set()  # the files that were found right
        self._signatures = FileSignatures()
        self._signatures_of, self._contents_of = (
            cache(self._read_signatures),
            cache(self._read_contents),
        )

    def usable(self, receipts: list[Receipt], read_all: bool) -> dict[str, Receipt]:
        current = list(filter(None, map(self.current, receipts)))
        intact = ordered_map(
            lambda receipt: self._is_intact(receipt, read_all), current, max(4, usable_cores())
        )
        return {receipt.shard: receipt for receipt, ok in zip(current, intact, strict=True) if ok}

    def current(self, receipt: Receipt) -> Receipt | None:
        """The receipt with today's signatures, if its settings, rows and images are today's."""
        if not fits(self._plan.spec, receipt) or _now_has_decoder(receipt):
            return None
        signatures = self._signatures_of(receipt.shard)
        # A file that was only copied or touched has another signature, so its bytes decide.
        if (
            signatures != receipt.tally.signatures
            and self._signatures_of(receipt.shard, by_md5=True) != receipt.tally.signatures
            and self._contents_of(receipt.shard) != receipt.tally.contents
        ):
            return None
        return replace(receipt, tally=replace(receipt.tally, signatures=signatures))

    def _read_signatures(self, shard: str, by_md5: bool = False) -> int:
        usable = (entry for entry in self._plan.checked_rows(shard) if not entry.problem)
        return sum_by_row(
            (entry.id, signature_of(entry, self._signatures, by_md5)) for entry in usable
        )

    def _read_contents(self, shard: str) -> int:
        images = fetch_all(self._plan.checked_rows(shard), self._plan.first_image)
        return sum_by_row((one.row.id, content_checksum(one)) for one in images)

    def _is_intact(self, receipt: Receipt, read_all: bool) -> bool:
        path, index = self._work.places(receipt, self._plan.spec.has_index)
        if path in self._read:
            return True
        # Unfinished files have names that no other shard ever had.
        read = read_all or not (receipt.file or all(map(self._is_published, {path, index or path})))
        if (found := is_intact(receipt.listed, path, index, read)) and read:
            self._read.add(path)
        return found

    def _is_published(self, path: str) -> bool:
        """The manifest is written last, so it vouches for files that were not written since."""
        info = self._work.store.info(path)
        return bool(info and self._published is not None and info.modified <= self._published)


def _now_has_decoder(receipt: Receipt) -> bool:
    """For rows that were rejected through no fault of their files."""
    reasons = (row["reason"] for row in receipt.tally.rejected)
    return NO_HEIC_DECODER in reasons and has_heic_decoder()


def _refuse_other_dataset(
    work: Workspace, spec: JobSpec, previous: Previous, checker: _Checker
) -> None:
    old, committed, settings = previous.manifest, previous.receipts, spec.settings
    fingerprints = {shard.name: shard.fingerprint for shard in spec.shards}
    before = old.settings if old else settings
    files = "images or masks" if "mask_classes" in spec.catalog.names else "images"
    if changed := changed_setting(before, settings):
        cause = changed
    elif any(fingerprints.get(receipt.shard) != receipt.fingerprint for receipt in committed) or (
        old and _rows_and_labels(old) != _rows_and_labels(outline(spec))
    ):
        cause = "made from other rows or labels" + ("" if old else ", or with other settings")
    elif not old and fingerprints.keys() - {receipt.shard for receipt in committed}:
        cause = "that has no manifest, and no receipt for some of these shards"
    elif any(map(_now_has_decoder, committed)):
        cause = "that lacks its HEIC images, which can now be read"
    elif moved_on := next((r for r in committed if checker.current(r) is None), None):
        cause = f"whose {files} have since changed (first in {moved_on.shard})"
    else:
        return
    raise UsageError(
        printable(f"{paths.shown(work.output)} holds a dataset {cause}. ")
        + "Add --overwrite to replace it, which keeps the shards that are still right, "
        "or choose another OUTPUT."
        + " To add only the new rows, give --append."
        * cause.startswith("made from other")
    )


def _rows_and_labels(manifest: Manifest) -> list[object]:
    shards = [shard.file for shard in all_shards(manifest)]
    return [shards, manifest.classes, manifest.box_classes, manifest.attributes]


def _without_receipts(work: Workspace, previous: Previous, repair: bool) -> dict[str, str]:
    """The checksums of such shards. Only making them again shows that the source is the same."""
    known = {receipt.shard for receipt in previous.receipts}
    shards = all_shards(previous.manifest) if previous.manifest else []
    lacking = {shard.file: shard.checksum for shard in shards if shard.file not in known}
    if lacking and not repair:
        raise UsageError(
            f"{printable(paths.shown(work.output))} holds a dataset whose {names.RECEIPTS} is "
            "missing or damaged. Add --repair to write that again, or --overwrite to replace the "
            "dataset."
        )
    return lacking


def _same_files(
    work: Workspace, plan: Plan, receipts: dict[str, Receipt], first: Receipt, without: set[str]
) -> bool:
    described = describe(plan.spec, [receipts[shard.name] for shard in plan.spec.shards], without)
    if first.dataset_files and set(first.dataset_files) != set(all_files(described.manifest)):
        return False
    return _is_in_place(work, described)


def _is_in_place(work: Workspace, described: Described) -> bool:
    manifest, store = described.manifest, work.store
    for name, is_sound in ((names.OFFSETS, has_offsets), (names.LEDGER, has_ledger)):
        if name in manifest.files and not is_sound(work.output, manifest):
            return False
    files = described.files | {names.MANIFEST: dump_manifest(manifest)}
    del files[names.RECEIPTS]  # new signatures alone are no reason to write
    return all(
        store.info(work.final(name)) and store.read(work.final(name)) == content
        for name, content in files.items()
    )
