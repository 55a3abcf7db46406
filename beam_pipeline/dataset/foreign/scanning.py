"""Tells the features of other tools' files from their first records."""

from collections.abc import Mapping
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.foreign.descriptions import described
from beam_pipeline.dataset.foreign.image_features import warn_of_alpha, warn_of_images
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference

_SCANNED_FILES = 32
_SCANNED_RECORDS = 32_000
_SCANNED_BYTES = 256 << 20


class Scan(NamedTuple):
    specs: dict[str, ForeignSpec]
    records: int | None  # if all were seen
    mean_bytes: float
    most_bytes: int


def scan(files: list[RecordFile], features: Mapping[str, str] | None, upright: bool | None) -> Scan:
    if features is not None and not isinstance(features, Mapping):
        raise UsageError(f"features is {quoted(repr(features))}, but must be a dict.")
    inference, total, largest = Inference(bool(upright)), 0, 0
    chosen = files[:: -(-len(files) // _SCANNED_FILES)]
    complete = len(chosen) == len(files)
    for share, file in enumerate(chosen, 1):
        for record in file.records():
            inference.add(record)
            total, largest = total + len(record), max(largest, len(record))
            spent = max(inference.records / _SCANNED_RECORDS, total / _SCANNED_BYTES)
            if spent > share / len(chosen):
                complete = False
                break
    if features is None:
        specs = inference.features()
    else:
        specs = {key: described(key, text, inference) for key, text in features.items()}
    for key in (key for key, spec in specs.items() if spec.encoding == "image"):
        seen = inference.seen[key].pictures
        warn_of_images(key, specs[key], seen, upright)
        if features is None or "[" not in features[key]:  # the caller chose no channels
            warn_of_alpha(key, specs[key], seen)
    count = inference.records if complete else None
    return Scan(specs, count, total / max(inference.records, 1), largest)
