"""From the shards' receipts to the manifest and the other small files of a dataset."""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from beam_pipeline.core import names
from beam_pipeline.core.layouts import IMAGE_CONTENTS
from beam_pipeline.core.manifest import Manifest, Shard, Split
from beam_pipeline.job.receipts import Receipt, Tally
from beam_pipeline.job.spec import JobSpec, settings_of
from beam_pipeline.records.sidecars import label_map_files, tfds_files

BACKGROUND = "background"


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


def describe(spec: JobSpec, receipts: Sequence[Receipt]) -> tuple[Manifest, dict[str, bytes]]:
    """The manifest, and the content of every other file but the shards and their indexes."""
    catalog, record, tally = spec.catalog, spec.record, total(receipts)
    features = dict(record.features)
    if tally.sizes and tally.sizes[0] == tally.sizes[-1]:  # all images turned out the same size
        key = next(key for key, feature in features.items() if feature.content in IMAGE_CONTENTS)
        features[key] = replace(features[key], shape=(*tally.sizes[0], record.image.channels))
    classes = _by_label(catalog.classes, record.first_class)
    box_classes = _by_label(catalog.box_classes, record.first_class)
    by_split: dict[str, list[Receipt]] = {shard.split: [] for shard in spec.shards}
    for receipt in receipts:
        by_split[spec.by_name[receipt.shard].split].append(receipt)
    manifest = Manifest(
        layout=record.layout,
        compression=spec.options.compression,
        color=record.image.color,
        features=features,
        label_type=catalog.schema.label_type,
        classes=classes or box_classes,
        box_classes=box_classes,
        attributes=catalog.attributes,
        num_rejected=len(tally.rejected),
        num_repaired=len(tally.mended),
        boxes_clipped=tally.boxes_clipped,
        boxes_dropped=tally.boxes_dropped,
        settings=settings_of(record, spec.options),
        splits={name: _split(spec, part) for name, part in by_split.items()},
        files=(),
    )
    files = {
        names.REJECTED: rejected_text(tally),
        names.RECEIPTS: b"".join(replace(receipt, file=None).dump() for receipt in receipts),
        **label_map_files(catalog.box_classes, record.first_class),
        **tfds_files(manifest),
    }
    indexes = [names.index_name(shard.name) for shard in spec.shards if spec.options.index]
    return replace(manifest, files=(*files, *indexes)), files


def file_names(spec: JobSpec) -> list[str]:
    """Every name that the dataset may come to use."""
    blank = Tally(sizes=[[1, 1]])
    receipts = [Receipt(shard.name, "", 0, 0, None, 0, "", blank) for shard in spec.shards]
    return [*spec.by_name, *describe(spec, receipts)[0].files]


def _by_label(classes: Sequence[str], first: int) -> tuple[str, ...]:
    named = tuple(name or f"unused_{number}" for number, name in enumerate(classes, first))
    background = f"__{BACKGROUND}__" if BACKGROUND in named else BACKGROUND
    return (background,) * first + named if named else ()


def _split(spec: JobSpec, receipts: Sequence[Receipt]) -> Split:
    tally, catalog = total(receipts), spec.catalog
    return Split(
        num_records=tally.records,
        num_bytes=sum(receipt.num_bytes for receipt in receipts),
        num_rejected=len(tally.rejected),
        label_counts=_named(tally.labels, catalog.classes or catalog.attributes),
        box_counts=_named(tally.boxes, catalog.box_classes),
        shards=tuple(Shard(r.shard, r.tally.records, r.num_bytes, r.checksum) for r in receipts),
    )


def _named(counts: Counter[int], labels: Sequence[str]) -> dict[str, int]:
    return {labels[number]: counts[number] for number in sorted(counts)}
