"""Decodes the images of another tool's record, for `preview` to draw and `verify` to check."""

from collections.abc import Mapping, Sequence

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import quoted
from beam_pipeline.core.vocabulary import is_mask_feature
from beam_pipeline.dataset.foreign import guessing
from beam_pipeline.dataset.foreign.image_decoding import decode_stored
from beam_pipeline.dataset.foreign.image_headers import exif_orientation
from beam_pipeline.dataset.samples import Sample, to_pixels
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.values import shown_text
from beam_pipeline.images.arrays import Pixels, onto_white
from beam_pipeline.images.decode_any import stored_bits
from beam_pipeline.records.example import Feature, Parsed, parse_record

_MAX_IMAGES_OF_A_LIST = 4
_MAX_VALUES_OF_A_LABEL = 4
_NOT_UPRIGHT = "as stored, not upright"


def check_stored_images(record: bytes) -> None:
    """Decodes every image file of a record. Raises Rejected for the first that is invalid."""
    for key, files in guessing.image_files(_parse(record)):
        for index in range(len(files)):
            _decode(key, files, index)


def guess_samples(record: bytes) -> list[Sample]:
    """Returns a record's main image, with its labels and boxes, and then its other images.

    Of a list of images, it returns a few that are evenly spaced. Raises Rejected.
    """
    parsed = _parse(record)
    image_files = guessing.image_files(parsed)
    samples = []
    if all(is_mask_feature(key) for key, _ in image_files):
        raw = guessing.find_raw_image(parsed.features)
        if raw is not None:
            samples.append(Sample(to_pixels(raw.values, raw.values.shape)[..., :3], Sketch()))
    for key, files in image_files:
        indexes = np.linspace(0, len(files) - 1, min(len(files), _MAX_IMAGES_OF_A_LIST)).round()
        for index in map(int, indexes):
            caption = _caption(parsed, key, files, index, is_main=not samples)
            pixels = _decode(key, files, index)
            samples.append(Sample(pixels, Sketch(caption), is_mask_feature(key)))
    if samples:
        main_sketch = samples[0].sketch
        main_sketch.caption += _label_lines(parsed.features)
        main_sketch.boxes = _boxes(parsed.features)
    return samples


def is_not_upright(sample: Sample) -> bool:
    """Returns whether the sample's file has an EXIF orientation, which was not applied."""
    return _NOT_UPRIGHT in sample.sketch.caption


def _parse(record: bytes) -> Parsed:
    """Returns a record's features. One that is no Example has none."""
    return parse_record(record) or Parsed({}, {})


def _decode(key: str, files: Sequence[bytes], index: int) -> Pixels:
    try:
        return onto_white(decode_stored(files[index], None, stored_bits(files[index])))
    except Rejected as reason:
        position = f"image {index} of " if len(files) > 1 else ""
        raise Rejected(f"in {position}{quoted(key)}, {reason}") from None


def _caption(
    parsed: Parsed, key: str, files: Sequence[bytes], index: int, is_main: bool
) -> list[str]:
    """Returns the lines that say which of a record's images this is."""
    lines = []
    if len(files) > 1:
        lines.append(f"{_short_key(key)} {index + 1} of {len(files)}")
    elif not is_main:
        lines.append(key)
    lines += _step_label_lines(parsed, key, index)
    if exif_orientation(files[index]) != 1:
        lines.append(_NOT_UPRIGHT)
    return lines


def _label_lines(features: Mapping[str, Feature]) -> list[str]:
    """Returns a line, such as "label 3", for each printable feature that may label the image."""
    lines = []
    for key, (_, values) in sorted(features.items()):
        if guessing.may_hold_image_labels(key):
            texts = [shown_text(value) for value in values[:_MAX_VALUES_OF_A_LABEL]]
            if all(text.isprintable() for text in texts):
                lines.append(f"{_short_key(key)} {' '.join(texts)}")
    return lines


def _step_label_lines(parsed: Parsed, key: str, index: int) -> list[str]:
    """Returns the labels of one step, if `key` is a feature list with one image in each step.

    They come from the other feature lists of the same length.
    """
    image_steps = parsed.feature_lists.get(key)
    if not image_steps or any(len(values) != 1 or not values[0] for _, values in image_steps):
        return []
    features_of_step = {
        name: steps[index]
        for name, steps in parsed.feature_lists.items()
        if len(steps) == len(image_steps)
    }
    return _label_lines(features_of_step)


def _boxes(features: Mapping[str, Feature]) -> list[tuple[float, float, float, float, str]]:
    """Returns each box's xmin, ymin, xmax, ymax and class. A box without a class has ""."""
    values = guessing.pop_annotations(dict(features))
    xmin, ymin, xmax, ymax = (
        values.get(side, ()) for side in ("box_xmin", "box_ymin", "box_xmax", "box_ymax")
    )
    classes = [shown_text(value) for value in values.get("box_name") or values.get("box_label", ())]
    classes += [""] * (len(xmin) - len(classes))
    return list(zip(xmin, ymin, xmax, ymax, classes, strict=False))


def _short_key(key: str) -> str:
    """Returns the part of a key after its last slash."""
    return key.rpartition("/")[2]
