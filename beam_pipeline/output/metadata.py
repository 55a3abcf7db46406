"""Builds a dataset's manifest and its other small files from the receipts of its shards."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from beam_pipeline.core import names
from beam_pipeline.core.manifest import Manifest, Split, all_files, dump_manifest, version_for
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.capabilities import HasStatistics
from beam_pipeline.fields.filtering import TRANSFORM
from beam_pipeline.output.receipts import Receipt, dump_receipt
from beam_pipeline.output.tfds_files import tfds_files
from beam_pipeline.plan.spec import JobSpec

# The manifest has these values unless a field of the schema gives others.
_WITHOUT_LABELS: dict[str, Any] = {
    "label_type": None,
    "classes": (),
    "box_classes": (),
    "attributes": (),
    "boxes_clipped": 0,
    "boxes_dropped": 0,
}
_REJECTED_KEYS = ("filename", "reason", "id", "split", "regions")


class DatasetMetadata(NamedTuple):
    """A dataset's manifest, and the contents of its other small files."""

    manifest: Manifest
    files: dict[str, bytes]  # by name: all but the shards, indexes, offsets and ledger


def total_tally(receipts: Iterable[Receipt]) -> Tally:
    """Returns the sum of the receipts' tallies."""
    tally = Tally()
    for receipt in receipts:
        tally.add(receipt.tally)
    return tally


def filtered_counts(spec: JobSpec, tally: Tally) -> dict[str, int]:
    """Returns by cause how many rows a job has filtered out: in planning, or on its workers."""
    return spec.filtered | ({TRANSFORM: tally.filtered} if tally.filtered else {})


def rejected_text(tally: Tally) -> bytes:
    """Returns the content of rejected.jsonl."""
    lines = []
    for row in tally.rejections():
        entry = {key: row[key] for key in _REJECTED_KEYS if key in row}
        lines.append(json.dumps(entry, ensure_ascii=False))
    return "".join(f"{line}\n" for line in lines).encode("utf-8", "backslashreplace")


def build_metadata(
    spec: JobSpec, receipts: Sequence[Receipt], omitted: Container[str] = ()
) -> DatasetMetadata:
    """Returns the metadata of a dataset of these shards. For `omitted`, see `complete_metadata`."""
    manifest, sidecars = build_manifest(spec, receipts)
    return complete_metadata(manifest, receipts, sidecars, omitted)


def planned_manifest(spec: JobSpec) -> Manifest:
    """Returns the manifest as far as the plan decides it, with every file that it may list."""
    # Images of one size allow the most files, since TFDS cannot read raw pixels of varying size.
    tally = Tally(sizes=[[1, 1]])
    receipts = [
        Receipt(shard.name, "", start=0, end=0, file=None, num_bytes=0, checksum="", tally=tally)
        for shard in spec.shards
    ]
    return build_metadata(spec, receipts).manifest


def build_manifest(spec: JobSpec, receipts: Sequence[Receipt]) -> tuple[Manifest, dict[str, bytes]]:
    """Returns the manifest without its list of files, and the sidecars that the fields give."""
    catalog, record, tally = spec.catalog, spec.record, total_tally(receipts)
    features, scales = dict(record.features), catalog.schema.scales
    if tally.sizes and tally.sizes[0] == tally.sizes[-1]:  # all images turned out the same size
        height, width = tally.sizes[0]
        features = {key: one.with_sides(height, width, scales) for key, one in features.items()}
    pairs = {one.pair_name: scales[one.pair_name] for one in features.values() if one.pair_name}
    from_fields = dict(_WITHOUT_LABELS)
    sidecars: dict[str, bytes] = {}
    for field in reversed(catalog.schema.fields):  # where two give one key, the earlier field wins
        if not isinstance(field, HasStatistics):
            continue
        from_fields |= field.describe(catalog.names_of(field), tally.counts, record.first_class)
        sidecars |= field.files(catalog.names_of(field), record.first_class)
    by_split: dict[str, list[Receipt]] = {}
    for receipt in receipts:
        by_split.setdefault(spec.by_name[receipt.shard].split, []).append(receipt)
    manifest = Manifest(
        format_version=version_for(record.image, has_pairs=bool(pairs)),
        layout=record.layout,
        compression=spec.compression,
        color=record.image.color,
        features=features,
        num_rejected=len(tally.rejections()),
        num_repaired=len(tally.repaired),
        settings=spec.settings,
        source_options=spec.source_options,
        excluded=spec.excluded,
        filtered=filtered_counts(spec, tally),
        pairs=pairs,
        has_regions=spec.has_regions,
        splits={name: _build_split(spec, shards) for name, shards in by_split.items()},
        files=(),
        **from_fields,
    )
    return manifest, sidecars


def complete_metadata(
    manifest: Manifest,
    receipts: Sequence[Receipt],
    sidecars: dict[str, bytes],
    omitted: Container[str] = (),
) -> DatasetMetadata:
    """Gives a manifest its list of files, and adds the receipts, rejected rows and TFDS's files.

    `omitted` may name offsets.bin and ledger.bin, which an earlier release did not write.
    """
    sidecars = sidecars | tfds_files(manifest)
    listed = [names.REJECTED, names.RECEIPTS, *sidecars]
    if manifest.settings.get("index"):
        listed += [names.index_name(receipt.shard) for receipt in receipts]
    if manifest.compression == "none" and names.OFFSETS not in omitted:
        listed.append(names.OFFSETS)
    if names.LEDGER not in omitted:
        listed.append(names.LEDGER)
    manifest = replace(manifest, files=tuple(listed))
    files = {
        names.REJECTED: rejected_text(total_tally(receipts)),
        names.RECEIPTS: _receipts_text(manifest, receipts),
    }
    return DatasetMetadata(manifest, files | sidecars)


def _receipts_text(manifest: Manifest, receipts: Sequence[Receipt]) -> bytes:
    """Returns the content of receipts.jsonl, whose first line stands in for a lost manifest."""
    lines = [
        replace(receipt, file=None, offsets="", dataset_files=(), manifest="")
        for receipt in receipts
    ]
    if lines:
        copy = dump_manifest(manifest).decode()
        lines[0] = replace(lines[0], dataset_files=tuple(all_files(manifest)), manifest=copy)
    return b"".join(map(dump_receipt, lines))


def _build_split(spec: JobSpec, receipts: Sequence[Receipt]) -> Split:
    tally, catalog = total_tally(receipts), spec.catalog
    counts: dict[str, Any] = {"label_counts": {}, "box_counts": {}}
    for field in catalog.schema.fields:
        if isinstance(field, HasStatistics) and field.counted:
            tally_key, split_key, _ = field.counted
            by_number: Any = tally.counts.get(tally_key, {})
            classes = catalog.names_of(field)
            counts[split_key] = {
                field.name_of(classes, number): by_number[number] for number in sorted(by_number)
            }
    return Split(
        num_records=tally.records,
        num_bytes=sum(receipt.num_bytes for receipt in receipts),
        num_rejected=len(tally.rejections()),
        **counts,
        shards=tuple(receipt.listed for receipt in receipts),
    )
