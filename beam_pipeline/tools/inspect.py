"""Reports what a dataset holds: from its manifest, or else from reading all its records."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from beam_pipeline.core import names
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.flags import as_flags
from beam_pipeline.core.manifest import all_shards
from beam_pipeline.core.messages import counted, filtered_text, log, printable
from beam_pipeline.core.system import local_paths
from beam_pipeline.dataset.files import RecordFile, find_record_files
from beam_pipeline.dataset.folder import REPAIR_HINT, Dataset, find_dataset, size_faults
from beam_pipeline.dataset.foreign.feature_stats import ImageStats
from beam_pipeline.dataset.foreign.image_warnings import warn_of_images
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference
from beam_pipeline.fields.capabilities import HasNames, HasStatistics
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.storage import paths, store_for
from beam_pipeline.tools.describe import (
    feature_lines,
    literal,
    load_call,
    option_lines,
    options_of,
    split_lines,
    split_row,
    table,
)

# The most rows and columns of a table of counts.
_MAX_LABELS = 40
_MAX_SPLITS = 12
_IMPORT = "from beam_pipeline import reader"


@dataclass(frozen=True)
class Report:
    """What `inspect` found, once as data for --json and once as lines of text."""

    data: dict[str, Any]
    lines: list[str]


def inspect(patterns: Sequence[str]) -> Report:
    """Returns a report on a dataset's folder, or on any record files."""
    dataset = find_dataset(patterns)
    return _report_on_dataset(dataset, patterns[0]) if dataset else _report_on_files(patterns)


def _report_on_dataset(dataset: Dataset, path: str) -> Report:
    """Returns the report from the manifest, without reading any record."""
    manifest = dataset.manifest
    for file, fault in size_faults(dataset.folder, all_shards(manifest)).items():
        log.warning(f"{file} {fault}. {REPAIR_HINT}")
    reasons = _rejection_reasons(dataset.folder)
    folder = local_paths.with_slashes(path).removesuffix(f"/{names.MANIFEST}")
    code = f"{_IMPORT}\n{load_call(manifest, folder)}"
    lines = [
        f"{counted(manifest.num_records, 'record')}, layout {printable(manifest.layout)}, "
        f"colour {printable(manifest.color)}, compression {printable(manifest.compression)}",
        "Splits:",
        *split_lines(manifest),
        "Features:",
        *feature_lines(manifest.features),
        *option_lines(manifest),
    ]
    for kind in KINDS:
        if not (issubclass(kind, HasStatistics) and issubclass(kind, HasNames)):
            continue
        if kind.counted and kind.names_in(manifest):
            key = kind.counted.in_split
            counts = {name: getattr(split, key) for name, split in manifest.splits.items()}
            lines += _count_table(kind.counted.heading, counts)
    if manifest.excluded:
        lines.append(f"Excluded: {counted(len(manifest.excluded), 'name')}")
    if manifest.filtered:
        lines.append(f"Filtered out: {filtered_text(manifest.filtered)}")
    lines.append(f"Rejected: {manifest.num_rejected:,}")
    lines += table([[reason, f"{count:,}"] for reason, count in reasons.most_common(5)])
    data = {
        "num_records": manifest.num_records,
        **asdict(manifest),
        "options": as_flags(options_of(manifest)),
        "rejections": dict(reasons),
        "code": code,
    }
    return Report(data, lines + _code_lines(code))


def _rejection_reasons(folder: str) -> Counter[str]:
    """Returns how many rows were rejected for each reason."""
    path = paths.join(folder, names.REJECTED)
    try:
        rows = map(json.loads, store_for(path).read(path).splitlines())
        return Counter(row["reason"] for row in rows)
    except (FileNotFoundError, ValueError, KeyError, TypeError, RecursionError):
        log.warning(f"{names.REJECTED} is missing or damaged. {REPAIR_HINT}")
        return Counter()


def _report_on_files(patterns: Sequence[str]) -> Report:
    """Returns the report on files without a manifest, for which it reads every record."""
    files = find_record_files(patterns)
    inference = Inference()
    splits = _read_files(files, inference)
    specs = inference.specs()
    compression = ", ".join(sorted({file.compression for file in files}))
    label_counts = {key: _by_text(counts) for key, counts in inference.label_counts().items()}
    code = _load_records_code(patterns, specs)
    split_rows = [
        split_row(name, split["num_records"], len(split["shards"]), split["num_bytes"])
        for name, split in splits.items()
    ]
    lines = [
        f"{counted(inference.num_records, 'record')}, compression {compression}, no manifest",
        "Splits, by file name:",
        *table(split_rows),
    ]
    if inference.are_all_examples:
        lines += _foreign_feature_lines(specs, inference)
    else:
        lines.append("The records are not tf.train.Example, so they load as plain bytes.")
    for key, counts in label_counts.items():
        lines += _count_table(f"Values of {printable(key)}", {"count": counts})
    data = {
        "num_records": inference.num_records,
        "compression": compression,
        "splits": splits,
        "features": {key: asdict(spec) for key, spec in specs.items()},
        "value_counts": label_counts,
        "code": code,
    }
    return Report(data, lines + _code_lines(code))


def _read_files(files: Sequence[RecordFile], inference: Inference) -> dict[str, dict[str, Any]]:
    """Adds every record to `inference`, and returns the splits in the form of a manifest's."""
    splits: dict[str, dict[str, Any]] = {}
    for file in files:
        num_records = 0
        for record in file.records():
            inference.add(record)
            num_records += 1
        info = store_for(file.path).info(file.path)
        num_bytes = info.size if info else 0
        name = names.split_of_file(paths.basename(file.path))
        split = splits.setdefault(name, {"num_records": 0, "num_bytes": 0, "shards": []})
        split["num_records"] += num_records
        split["num_bytes"] += num_bytes
        split["shards"].append(
            {"file": paths.shown(file.path), "num_records": num_records, "num_bytes": num_bytes}
        )
    return splits


def _foreign_feature_lines(specs: dict[str, ForeignSpec], inference: Inference) -> list[str]:
    """Returns the tables of features and of feature lists, and warns of unusual images."""
    notes = {}
    stats = inference.stats
    for key, spec in specs.items():
        if spec.encoding == "image":
            warn_of_images(key, spec, stats[key].images, upright=None)
            notes[key] = _image_note(spec, stats[key].images)
    lists = {key: spec for key, spec in specs.items() if spec.feature_list is not None}
    plain = {key: spec for key, spec in specs.items() if key not in lists}
    if not lists:
        return ["Features:", *feature_lines(plain, notes)]
    lines = ["Context of the SequenceExamples:", *feature_lines(plain, notes)] if plain else []
    return [*lines, "Feature lists, with the steps as a first size:", *feature_lines(lists, notes)]


def _image_note(spec: ForeignSpec, stats: ImageStats) -> str:
    note = "a list of image files" if len(spec.shape) == 4 else "an image file"
    note += f" ({', '.join(sorted(stats.formats)).upper()})"
    if stats.has_alpha:
        note += "; alpha is blended onto white"
    return note


def _load_records_code(patterns: Sequence[str], specs: Mapping[str, FeatureSpec]) -> str:
    """Returns Python code that loads the files with every feature described."""
    arguments = ", ".join(map(literal, patterns))
    if len(patterns) > 1:
        arguments = f"[{arguments}]"
    if specs:
        items = "".join(f'    {literal(key)}: "{spec}",\n' for key, spec in specs.items())
        arguments += ", features={\n" + items + "}"
    return f"{_IMPORT}\nds = reader.load_records({arguments})"


def _by_text(counts: Counter[int | bytes]) -> dict[str, int]:
    """Returns the counts of a feature's values by their text, sorted, with numbers first."""
    by_text = Counter[str]()
    for value in sorted(counts, key=lambda value: (isinstance(value, bytes), value)):
        text = value.decode(errors="backslashreplace") if isinstance(value, bytes) else str(value)
        by_text[text] += counts[value]
    return dict(by_text)


def _count_table(title: str, counts: dict[str, dict[str, int]]) -> list[str]:
    """Returns a table with a row for each label. `counts` has a column for each split."""
    labels = list(dict.fromkeys(label for column in counts.values() for label in column))
    if not labels:
        return []
    shown_labels, shown_splits = labels[:_MAX_LABELS], list(counts)[:_MAX_SPLITS]
    rows = [
        [label, *(f"{counts[split].get(label, 0):,}" for split in shown_splits)]
        for label in shown_labels
    ]
    lines = [f"{title}:", *table([["", *shown_splits], *rows])]
    if len(labels) > _MAX_LABELS:
        lines.append(f"  and {len(labels) - _MAX_LABELS:,} more; --json has all")
    if len(counts) > _MAX_SPLITS:
        lines.append(f"  and {counted(len(counts) - _MAX_SPLITS, 'further split')}; --json has all")
    return lines


def _code_lines(code: str) -> list[str]:
    return ["Load it with:", *(f"  {line}" for line in code.splitlines())]
