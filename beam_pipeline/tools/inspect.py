"""What a dataset holds: from its manifest, or else from reading all its records."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import all_shards
from beam_pipeline.core.messages import counted, log, printable
from beam_pipeline.dataset.files import find_record_files
from beam_pipeline.dataset.folder import REPAIR_HINT, Dataset, find_dataset, size_faults
from beam_pipeline.dataset.foreign.image_features import SeenImages, warn_of_images
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.storage import paths, store_for
from beam_pipeline.tools.describe import (
    feature_lines,
    literal,
    load_call,
    split_lines,
    split_row,
    table,
)

_MOST_LABELS = 40
_MOST_SPLITS = 12
_IMPORT = "from beam_pipeline import reader"


@dataclass(frozen=True)
class Report:
    data: dict[str, Any]
    lines: list[str]


def inspect(patterns: Sequence[str]) -> Report:
    dataset = find_dataset(patterns)
    return _of_dataset(dataset, patterns[0]) if dataset else _of_files(patterns)


def _of_dataset(dataset: Dataset, path: str) -> Report:
    manifest = dataset.manifest
    for file, fault in size_faults(dataset.folder, all_shards(manifest)).items():
        log.warning(f"{file} {fault}. {REPAIR_HINT}")
    reasons = _rejections(dataset.folder)
    code = f"{_IMPORT}\n{load_call(manifest, path.removesuffix('/' + names.MANIFEST))}"
    lines = [
        f"{counted(manifest.num_records, 'record')}, layout {printable(manifest.layout)}, "
        f"colour {printable(manifest.color)}, compression {printable(manifest.compression)}",
        "Splits:",
        *split_lines(manifest),
        "Features:",
        *feature_lines(manifest.features),
    ]
    for kind in KINDS:
        if kind.counted and kind.names_in(manifest):
            _, key, title = kind.counted
            lines += _balance(title, {name: getattr(s, key) for name, s in manifest.splits.items()})
    lines.append(f"Rejected: {manifest.num_rejected:,}")
    lines += table([[reason, f"{count:,}"] for reason, count in reasons.most_common(5)])
    data = {"num_records": manifest.num_records, **asdict(manifest)}
    return Report(data | {"rejections": dict(reasons), "code": code}, lines + _code_lines(code))


def _rejections(folder: str) -> Counter[str]:
    path = paths.join(folder, names.REJECTED)
    try:
        rows = map(json.loads, store_for(path).read(path).splitlines())
        return Counter(row["reason"] for row in rows)
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        log.warning(f"{names.REJECTED} is missing or damaged. {REPAIR_HINT}")
        return Counter()


def _of_files(patterns: Sequence[str]) -> Report:
    inference = Inference()
    splits: dict[str, dict[str, Any]] = {}
    for file in (files := find_record_files(patterns)):
        before = inference.records
        for record in file.records():
            inference.add(record)
        info = store_for(file.path).info(file.path)
        shard = {"num_records": inference.records - before, "num_bytes": info.size if info else 0}
        name = names.split_of_file(paths.basename(file.path))
        split = splits.setdefault(name, {"num_records": 0, "num_bytes": 0, "shards": []})
        split.update({key: split[key] + value for key, value in shard.items()})
        split["shards"].append({"file": paths.shown(file.path), **shard})
    features = inference.features()
    compression = ", ".join(sorted({file.compression for file in files}))
    balance = {
        key: {_shown(value): count for value, count in sorted(counts.items())}
        for key, counts in inference.balance().items()
    }
    code = _load_records_code(patterns, features)
    rows = [
        split_row(n, s["num_records"], len(s["shards"]), s["num_bytes"]) for n, s in splits.items()
    ]
    lines = [f"{counted(inference.records, 'record')}, compression {compression}, no manifest"]
    lines += ["Splits, by file name:", *table(rows)]
    if inference.all_examples:
        lines += _foreign_feature_lines(features, inference)
    else:
        lines.append("The records are not tf.train.Example, so they load as plain bytes.")
    for key, counts in balance.items():
        lines += _balance(f"Values of {printable(key)}", {"count": counts})
    data = {
        "num_records": inference.records,
        "compression": compression,
        "splits": splits,
        "features": {key: asdict(spec) for key, spec in features.items()},
        "value_counts": balance,
        "code": code,
    }
    return Report(data, lines + _code_lines(code))


def _foreign_feature_lines(features: dict[str, ForeignSpec], inference: Inference) -> list[str]:
    notes, seen = {}, inference.seen
    for key, spec in features.items():
        if spec.encoding == "image":
            warn_of_images(key, spec, seen[key].pictures, None)
            notes[key] = _picture_note(spec, seen[key].pictures)
    lists = {key: spec for key, spec in features.items() if spec.feature_list is not None}
    plain = {key: spec for key, spec in features.items() if key not in lists}
    if not lists:
        return ["Features:", *feature_lines(plain, notes)]
    lines = ["Context of the SequenceExamples:", *feature_lines(plain, notes)] if plain else []
    return [*lines, "Feature lists, with the steps as a first size:", *feature_lines(lists, notes)]


def _picture_note(spec: ForeignSpec, seen: SeenImages) -> str:
    note = "a list of image files" if len(spec.shape) == 4 else "an image file"
    note += f" ({', '.join(sorted(seen.formats)).upper()})"
    return note + "; alpha is blended onto white" * seen.has_alpha


def _load_records_code(patterns: Sequence[str], features: Mapping[str, FeatureSpec]) -> str:
    arguments = ", ".join(map(literal, patterns))
    if len(patterns) > 1:
        arguments = f"[{arguments}]"
    if specs := "".join(f'    {literal(key)}: "{spec}",\n' for key, spec in features.items()):
        arguments += ", features={\n" + specs + "}"
    return f"{_IMPORT}\nds = reader.load_records({arguments})"


def _shown(value: int | bytes) -> str:
    return value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)


def _balance(title: str, counts: dict[str, dict[str, int]]) -> list[str]:
    labels = list(dict.fromkeys(label for column in counts.values() for label in column))
    if not labels:
        return []
    shown, splits = labels[:_MOST_LABELS], list(counts)[:_MOST_SPLITS]
    rows = [[label, *(f"{counts[name].get(label, 0):,}" for name in splits)] for label in shown]
    lines = [f"{title}:", *table([["", *splits], *rows])]
    if len(labels) > len(shown):
        lines.append(f"  and {len(labels) - len(shown):,} more; --json has all")
    if len(counts) > len(splits):
        lines.append(f"  and {counted(len(counts) - len(splits), 'further split')}; --json has all")
    return lines


def _code_lines(code: str) -> list[str]:
    return ["Load it with:", *(f"  {line}" for line in code.splitlines())]
