"""From the shards' receipts to the manifest and the other small files of a dataset."""

import json
from collections.abc import Container, Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from beam_pipeline.core import names
from beam_pipeline.core.manifest import Manifest, Split, all_files, dump_manifest, version_for
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.output.receipts import Receipt, dump_receipt
from beam_pipeline.output.tfds_files import tfds_files
from beam_pipeline.plan.spec import JobSpec

_NO_LABELS: dict[str, Any] = {
    "label_type": None,
    **dict.fromkeys(("classes", "box_classes", "attributes"), ()),
    **dict.fromkeys(("boxes_clipped", "boxes_dropped"), 0),
}


class Described(NamedTuple):
    manifest: Manifest
    files: dict[str, bytes]  # all but shards, indexes, offsets and the ledger


def total(receipts: Iterable[Receipt]) -> Tally:
    tally = Tally()
    for receipt in receipts:
        tally.add(receipt.tally)
    return tally


def rejected_text(tally: Tally) -> bytes:
    rows = sorted(tally.rejected, key=lambda row: row["id"])
    keys = ("filename", "reason", "id", "split")
    lines = (json.dumps({key: row[key] for key in keys}, ensure_ascii=False) + "\n" for row in rows)
    return "".join(lines).encode("utf-8", "backslashreplace")


def describe(spec: JobSpec, receipts: Sequence[Receipt], without: Container[str] = ()) -> Described:
    manifest, sidecars = counted_up(spec, receipts)
    return with_files(manifest, receipts, sidecars, without)


def counted_up(spec: JobSpec, receipts: Sequence[Receipt]) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest without its list of files, and the files that the fields give."""
    catalog, record, tally = spec.catalog, spec.record, total(receipts)
    features = dict(record.features)
    if tally.sizes and tally.sizes[0] == tally.sizes[-1]:  # all images turned out the same size
        features = {key: form.with_sides(*tally.sizes[0]) for key, form in features.items()}
    described = dict(_NO_LABELS)
    sidecars: dict[str, bytes] = {}
    for field in reversed(catalog.schema.fields):  # the earlier field's word stands
        described |= field.describe(catalog.names_of(field), tally.counts, record.first_class)
        sidecars |= field.files(catalog.names_of(field), record.first_class)
    by_split: dict[str, list[Receipt]] = {}
    for receipt in receipts:
        by_split.setdefault(spec.by_name[receipt.shard].split, []).append(receipt)
    manifest = Manifest(
        format_version=version_for(record.image),
        layout=record.layout,
        compression=spec.compression,
        color=record.image.color,
        features=features,
        num_rejected=len(tally.rejected),
        num_repaired=len(tally.repaired),
        settings=spec.settings,
        splits={name: _split(spec, part) for name, part in by_split.items()},
        files=(),
        **described,
    )
    return manifest, sidecars


def with_files(
    manifest: Manifest,
    receipts: Sequence[Receipt],
    sidecars: dict[str, bytes],
    without: Container[str] = (),
) -> Described:
    """`without` are those that an earlier release did not write."""
    sidecars = sidecars | tfds_files(manifest)
    indexes = [names.index_name(r.shard) for r in receipts if manifest.settings.get("index")]
    later = [names.OFFSETS] * (manifest.compression == "none") + [names.LEDGER]
    indexes += [name for name in later if name not in without]
    manifest = replace(manifest, files=(names.REJECTED, names.RECEIPTS, *sidecars, *indexes))
    lines = [replace(r, file=None, offsets="", dataset_files=(), manifest="") for r in receipts]
    copy = dump_manifest(manifest).decode() if manifest.appends else ""
    lines[:1] = (
        replace(r, dataset_files=(*all_files(manifest),), manifest=copy) for r in lines[:1]
    )
    files = {
        names.REJECTED: rejected_text(total(receipts)),
        names.RECEIPTS: b"".join(map(dump_receipt, lines)),
    }
    return Described(manifest, files | sidecars)


def outline(spec: JobSpec) -> Manifest:
    """The manifest as far as the plan tells it, with every file that it may come to list."""
    blank = Tally(sizes=[[1, 1]])
    return describe(spec, [Receipt(s.name, "", 0, 0, None, 0, "", blank) for s in spec.shards])[0]


def fits(spec: JobSpec, receipt: Receipt) -> bool:
    """Whether a receipt is for a whole shard of this job, and counts what the job can have."""
    planned, tally = spec.by_name.get(receipt.shard), receipt.tally
    if planned is None or planned.fingerprint != receipt.fingerprint:
        return False
    classes = {kind.counted[0]: 0 for kind in KINDS if kind.counted}
    classes |= {
        field.counted[0]: field.countable(spec.catalog.names_of(field))
        for field in spec.catalog.schema.fields
        if field.counted
    }
    return tally.records + len(tally.rejected) == planned.rows and all(
        name not in classes and count >= 0
        if isinstance(count, int)
        else name in classes and all(0 <= i < classes[name] and n >= 0 for i, n in count.items())
        for name, count in tally.counts.items()
    )


def _split(spec: JobSpec, receipts: Sequence[Receipt]) -> Split:
    tally, catalog = total(receipts), spec.catalog
    counts: dict[str, Any] = {"label_counts": {}, "box_counts": {}}
    for field in catalog.schema.fields:
        if field.counted:
            in_tally, in_split, _ = field.counted
            found: Any = tally.counts.get(in_tally, {})
            named = catalog.names_of(field)
            counts[in_split] = {field.name_of(named, i): found[i] for i in sorted(found)}
    return Split(
        num_records=tally.records,
        num_bytes=sum(receipt.num_bytes for receipt in receipts),
        num_rejected=len(tally.rejected),
        **counts,
        shards=tuple(receipt.listed for receipt in receipts),
    )
