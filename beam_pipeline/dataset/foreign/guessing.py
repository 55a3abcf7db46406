"""Another tool's record as images with captions, read by the usual names of features."""

from collections.abc import Sequence

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.dataset.foreign.image_features import decode_stored, exif_turn, is_mask
from beam_pipeline.dataset.foreign.raw_pixels import raw_values
from beam_pipeline.dataset.samples import Sample, to_pixels
from beam_pipeline.fields.base import Sketch
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.values import shown_text
from beam_pipeline.images.arrays import Pixels, onto_white
from beam_pipeline.images.decode_any import stored_bits
from beam_pipeline.images.formats import image_format
from beam_pipeline.records.example import Feature, Parsed, parse_record

NAME_KEYS = ("filename", "image/filename", "file_name", "image_name", "image/file_name")
_MOST_OF_A_LIST = 4
_NOT_TURNED = "as stored, not upright"


def check_stored_images(record: bytes) -> None:
    """Decodes every image file of a record. Raises Rejected."""
    for key, files in _image_files(parse_record(record) or Parsed({}, {})):
        for index in range(len(files)):
            _decoded(key, files, index)


def guess_samples(record: bytes) -> list[Sample]:
    """The record's main image, then its others; of a list, a few. Raises Rejected."""
    parsed = parse_record(record) or Parsed({}, {})
    found = _image_files(parsed)
    samples = []
    if all(is_mask(key) for key, _ in found) and (raw := raw_values(parsed.features)):
        samples.append(Sample(to_pixels(raw.values, raw.values.shape)[..., :3], Sketch()))
    for key, files in found:
        shown = np.linspace(0, len(files) - 1, min(len(files), _MOST_OF_A_LIST)).round()
        for index in map(int, shown):
            caption = [f"{key.rpartition('/')[2]} {index + 1} of {len(files)}"] * (len(files) > 1)
            caption = caption or [key] * bool(samples)
            caption += _step_labels(parsed, key, index)
            caption += [_NOT_TURNED] * (exif_turn(files[index]) != 1)
            samples.append(Sample(_decoded(key, files, index), Sketch(caption), is_mask(key)))
    if samples:
        sketch = samples[0].sketch
        sketch.caption += _labels(parsed.features)
        for kind in KINDS:
            kind.draw_foreign({key: v for key, (_, v) in parsed.features.items()}, sketch)
    return samples


def is_not_turned(sample: Sample) -> bool:
    return _NOT_TURNED in sample.sketch.caption


def _image_files(parsed: Parsed) -> list[tuple[str, list[bytes]]]:
    """The values of each feature that holds any image file. The likeliest main image is first."""
    features = [(key, [feature]) for key, feature in parsed.features.items()]
    found = []
    for key, steps in [*features, *parsed.feature_lists.items()]:
        values = [value for kind, values in steps if kind == "bytes" for value in values if value]
        # Raw frames can start like an image file by chance, but not most of them.
        if values and 2 * sum(image_format(value) is not None for value in values) >= len(values):
            found.append((key, values))
    return sorted(found, key=lambda one: (is_mask(one[0]), "image" not in one[0], one[0]))


def _decoded(key: str, files: Sequence[bytes], index: int) -> Pixels:
    try:
        return onto_white(decode_stored(files[index], None, stored_bits(files[index])))
    except Rejected as reason:
        place = f"picture {index} of " if len(files) > 1 else ""
        raise Rejected(f"in {place}{quoted(key)}, {reason}") from None


def _labels(features: dict[str, Feature]) -> list[str]:
    return [
        f"{key.rpartition('/')[2]} {' '.join(map(shown_text, found[:4]))}"
        for key, (_, found) in sorted(features.items())
        if ("label" in key or "class" in key) and "object" not in key
        if all(shown_text(value).isprintable() for value in found[:4])
    ]


def _step_labels(parsed: Parsed, key: str, index: int) -> list[str]:
    """Of the feature lists that run beside a list of one image a step."""
    own = parsed.feature_lists.get(key)
    if not own or any(len(values) != 1 or not values[0] for _, values in own):
        return []
    lists = parsed.feature_lists.items()
    return _labels({name: steps[index] for name, steps in lists if len(steps) == len(own)})
