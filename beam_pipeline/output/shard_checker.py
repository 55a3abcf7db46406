"""Checks whether a shard that an earlier run wrote can be kept."""

from dataclasses import replace

from beam_pipeline.core import names
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.resources import usable_cores
from beam_pipeline.encode.fetch import content_checksum
from beam_pipeline.encode.tally import sum_by_row
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.images.dicom import has_dicom_codec
from beam_pipeline.images.formats import (
    NO_DICOM_CODEC,
    NO_DICOM_DECODER,
    NO_HEIC_DECODER,
    has_dicom_decoder,
    has_heic_decoder,
)
from beam_pipeline.output.existing_output import ExistingOutput
from beam_pipeline.output.integrity import is_intact
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.fetching import fetch_all
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.plan.update.changed_files import FileChangeDetector


class ShardChecker:
    """Checks receipts against the plan, the source's files and the shards' own files.

    It remembers what it has found, so that asking twice reads no file twice.
    """

    def __init__(self, work: Workspace, plan: Plan, existing: ExistingOutput) -> None:
        self._work = work
        self._plan = plan
        manifest = work.store.info(work.final(names.MANIFEST)) if existing.manifest else None
        self._manifest_time = manifest.modified if manifest else None
        self._detector = FileChangeDetector()
        self._content_sums: dict[str, int] = {}  # by shard
        self._verified_paths: set[str] = set()  # of the shards that were read and found intact

    def keepable(self, receipts: list[Receipt], read_all: bool) -> dict[str, Receipt]:
        """Returns, by shard, the receipts that are up to date and whose files are intact.

        Without `read_all`, a shard is read only if nothing else vouches for it.
        """
        current = [self._refreshed(receipt) for receipt in receipts if self.is_up_to_date(receipt)]
        verdicts = ordered_map(
            lambda receipt: self._is_intact(receipt, read_all), current, max(4, usable_cores())
        )
        pairs = zip(current, verdicts, strict=True)
        return {receipt.shard: receipt for receipt, intact in pairs if intact}

    def is_up_to_date(self, receipt: Receipt) -> bool:
        """Returns whether the shard was made from this job's settings, rows and images."""
        if not fits_plan(self._plan.spec, receipt) or newly_decodable_format(receipt):
            return False
        return not self._files_have_changed(receipt)

    def _files_have_changed(self, receipt: Receipt) -> bool:
        shard, tally = receipt.shard, receipt.tally
        if not self._detector.has_rows(shard):
            for row in self._plan.checked_rows(shard):
                if not row.problem:
                    self._detector.add_row(shard, row.id, row)

        def with_other_bytes(shards: list[str]) -> list[str]:
            return [name for name in shards if self._content_sum(name) != tally.contents]

        return shard in self._detector.find_changes({shard: tally.signatures}, with_other_bytes)

    def _content_sum(self, shard: str) -> int:
        """Reads the files of a shard's rows, and returns what its receipt would say of them."""
        if shard not in self._content_sums:
            rows = list(self._plan.checked_rows(shard))
            if self._plan.spec.has_regions:  # so that each image is read once
                rows.sort(key=lambda row: row.path)
            files = fetch_all(rows, self._plan.first_image)
            checksums = ((fetched.row.id, content_checksum(fetched)) for fetched in files)
            self._content_sums[shard] = sum_by_row(checksums)
        return self._content_sums[shard]

    def _refreshed(self, receipt: Receipt) -> Receipt:
        """Returns the receipt with the signatures that its files have now."""
        signatures = self._detector.signature_sum(receipt.shard)
        return replace(receipt, tally=replace(receipt.tally, signatures=signatures))

    def _is_intact(self, receipt: Receipt, read_all: bool) -> bool:
        path, index = self._work.places(receipt, self._plan.spec.has_index)
        if path in self._verified_paths:
            return True
        read = read_all or not self._is_vouched_for(receipt, {path, index or path})
        intact = is_intact(receipt.listed, path, index, read)
        if intact and read:
            self._verified_paths.add(path)
        return intact

    def _is_vouched_for(self, receipt: Receipt, paths: set[str]) -> bool:
        """Returns whether these files can only be the receipt's, so that their size is enough."""
        if receipt.file:
            return True  # unfinished files have names that no other shard ever had
        return all(map(self._predates_manifest, paths))

    def _predates_manifest(self, path: str) -> bool:
        """Returns whether a file was not written since the manifest, which is written last."""
        info = self._work.store.info(path)
        if info is None or self._manifest_time is None:
            return False
        return info.modified <= self._manifest_time


def fits_plan(spec: JobSpec, receipt: Receipt) -> bool:
    """Returns whether a receipt is for a whole shard of this job, with counts that can be right."""
    planned, tally = spec.by_name.get(receipt.shard), receipt.tally
    if planned is None or planned.fingerprint != receipt.fingerprint:
        return False
    if tally.records + len(tally.rejected) != planned.rows:
        return False
    num_classes = _classes_by_tally_key(spec)
    return all(_is_possible(count, num_classes.get(key)) for key, count in tally.counts.items())


def newly_decodable_format(receipt: Receipt) -> str | None:
    """Returns a format whose files were rejected for want of a decoder that is installed now."""
    reasons = {row["reason"] for row in receipt.tally.rejected}
    if NO_HEIC_DECODER in reasons and has_heic_decoder():
        return "HEIC"
    lacked_codec = [reason for reason in reasons if reason.startswith(NO_DICOM_CODEC)]
    if NO_DICOM_DECODER in reasons and has_dicom_decoder():
        return "DICOM"
    if lacked_codec and has_dicom_decoder() and any(map(has_dicom_codec, lacked_codec)):
        return "DICOM"
    return None


def _classes_by_tally_key(spec: JobSpec) -> dict[str, int]:
    """Returns how many classes this job has, for each key under which a tally counts by class."""
    num_classes = {}
    for kind in KINDS:
        if issubclass(kind, HasStatistics) and kind.counted:
            tally_key, _, _ = kind.counted
            num_classes[tally_key] = 0
    for field in spec.catalog.schema.fields:
        if isinstance(field, HasStatistics) and field.counted:
            tally_key, _, _ = field.counted
            num_classes[tally_key] = field.countable(spec.catalog.names_of(field))
    return num_classes


def _is_possible(count: int | dict[int, int], num_classes: int | None) -> bool:
    """Checks one of a tally's counts. `num_classes` is None for one that is not kept by class."""
    if isinstance(count, int):
        return num_classes is None and count >= 0
    if num_classes is None:
        return False
    return all(0 <= number < num_classes and n >= 0 for number, n in count.items())
