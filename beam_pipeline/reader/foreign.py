"""Provides `load_records`, which loads TFRecord files that any tool wrote."""

from collections.abc import Mapping, Sequence

import tensorflow as tf

from beam_pipeline.core.options import PathLike
from beam_pipeline.dataset.files import find_record_files
from beam_pipeline.dataset.foreign.scanning import scan
from beam_pipeline.reader import stream
from beam_pipeline.reader.foreign_parsing import ForeignParser
from beam_pipeline.reader.pixels import PixelOptions


def load_records(
    path: PathLike | Sequence[PathLike],
    features: Mapping[str, str] | None = None,
    *,
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    height: int | None = None,
    width: int | None = None,
    upright: bool | None = None,
) -> tf.data.Dataset:
    """Returns a dataset with a dict of tensors for each record.

    The arguments that are not listed here are those of `load`.

    Args:
        path: A file, a folder, a glob, or a list of them.
        features: The features to load, such as `{"image_raw": "uint8[12,12,3]", "data":
            "float32[256,256]", "jpeg": "image", "label": "int64", "tags": "string[?]"}`. Whether
            one is a list or raw bytes is detected in the records. By default, all are inferred
            from the first records of the files. A list of images, and a SequenceExample's
            feature list, have their length first: "image[?,64,64,3]", "float32[?,128]".
        height, width: Stretch each encoded image to this size.
        upright: True rotates images by their EXIF orientation. Otherwise they stay as stored,
            which is what boxes and masks may refer to; False spares the warning about that.
    """
    stream.check_passes(batch_size, epochs, seed, shuffle=shuffle, drop_remainder=drop_remainder)
    pixels = PixelOptions(height, width)
    files = find_record_files(path)
    scanned = scan(files, features, upright)
    order = stream.Shuffle.sized(seed, scanned.mean_record_bytes) if shuffle else None
    at_once = stream.at_once(scanned.max_record_bytes)
    dataset = stream.read_segments([stream.Segment(file) for file in files], order, None, at_once)
    if scanned.specs:
        parser = ForeignParser(scanned.specs, pixels, upright=bool(upright))
        dataset = parser.apply(dataset, batch_size, drop_remainder, at_once)
    elif batch_size:
        dataset = dataset.batch(batch_size, drop_remainder)
    if scanned.num_records is not None:
        steps = stream.steps(scanned.num_records, batch_size, drop_remainder)
        dataset = dataset.apply(tf.data.experimental.assert_cardinality(steps))
    prefetch = None if batch_size else 2 * at_once
    return stream.repeated(dataset, epochs, prefetch)
