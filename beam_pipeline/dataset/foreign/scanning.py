"""Reads the first records of other tools' files, to find the specs with which to load them."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.dataset.foreign.descriptions import described_spec
from beam_pipeline.dataset.foreign.image_warnings import warn_of_alpha, warn_of_images
from beam_pipeline.dataset.foreign.inference import ForeignSpec, Inference

# The most that a scan reads, in all.
_SCANNED_FILES = 32
_SCANNED_RECORDS = 32_000
_SCANNED_BYTES = 256 << 20


class Scan(NamedTuple):
    """What the scanned records showed."""

    specs: dict[str, ForeignSpec]
    num_records: int | None  # None unless every record was scanned
    mean_record_bytes: float
    max_record_bytes: int


def scan(files: list[RecordFile], features: Mapping[str, str] | None, upright: bool | None) -> Scan:
    """Scans the start of some evenly spaced files, and warns of images that need a choice.

    `features` and `upright` are the arguments of `load_records`.
    """
    if features is not None and not isinstance(features, Mapping):
        raise UsageError(f"features is {quoted(repr(features))}, but must be a dict.")
    inference = Inference(bool(upright))
    total_bytes = max_bytes = 0
    scanned_files = files[:: math.ceil(len(files) / _SCANNED_FILES)]
    is_complete = len(scanned_files) == len(files)
    for position, file in enumerate(scanned_files, 1):
        # Each file gets an equal share of the limits, and what the files before it left over.
        allowed_share = position / len(scanned_files)
        for record in file.records():
            inference.add(record)
            total_bytes += len(record)
            max_bytes = max(max_bytes, len(record))
            used_share = max(inference.num_records / _SCANNED_RECORDS, total_bytes / _SCANNED_BYTES)
            if used_share > allowed_share:
                is_complete = False
                break
    return Scan(
        specs=_specs(inference, features, upright),
        num_records=inference.num_records if is_complete else None,
        mean_record_bytes=total_bytes / max(inference.num_records, 1),
        max_record_bytes=max_bytes,
    )


def _specs(
    inference: Inference, features: Mapping[str, str] | None, upright: bool | None
) -> dict[str, ForeignSpec]:
    """Returns the described features' specs, or else the inferred ones of all features."""
    if features is None:
        specs = inference.specs()
    else:
        specs = {key: described_spec(key, text, inference) for key, text in features.items()}
    for key, spec in specs.items():
        if spec.encoding == "image":
            images = inference.stats[key].images
            warn_of_images(key, spec, images, upright)
            has_chosen_channels = features is not None and "[" in features[key]
            if not has_chosen_channels:
                warn_of_alpha(key, spec, images)
    return specs
