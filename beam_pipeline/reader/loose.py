"""`load_images` and `read_image`: image files that were never converted."""

from collections.abc import Sequence
from typing import Any

import tensorflow as tf

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.options import PathLike, check_choice
from beam_pipeline.dataset.folder import find_files
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.pillow import decode_upright
from beam_pipeline.reader import stream
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.sources.formats.folders import is_image_file
from beam_pipeline.storage import paths, store_for


def load_images(
    path: PathLike | Sequence[PathLike],
    *,
    height: int | None = None,
    width: int | None = None,
    color: str = "rgb",
    batch_size: int | None = None,
    shuffle: bool = False,
    seed: int | None = None,
    epochs: int | None = 1,
    drop_remainder: bool = False,
    dtype: Any = None,
    scale: bool = False,
) -> tf.data.Dataset:
    """The images in a folder, a glob, or a list of them: upright, and sorted by path.

    They are uint8, or with `scale=True` floats from 0 to 1. `color` is "rgb" or "gray". The other
    arguments are those of `load`.
    """
    stream.check_passes(batch_size, epochs)
    check_choice("color", color, ("rgb", "gray"))
    pixels, channels = PixelOptions(height, width, dtype, scale), 1 if color == "gray" else 3
    found = find_files(path)
    if not (files := [file for file in found if is_image_file(file)]):
        raise DatasetError(f"No image is among {listed([paths.shown(file) for file in found], 3)}.")
    # Without a size to stretch to, the first image gives the size that a batch needs.
    size = _decode(files[0], channels).shape[:2] if batch_size and height is None else (None, None)

    def read(index: int) -> Pixels:
        image = _decode(files[index], channels)
        if size[0] and image.shape[:2] != size:
            raise DatasetError(
                f"{printable(files[index])} is {list(image.shape[:2])}, but the first image is "
                f"{list(size)}. To batch them, pass height= and width=."
            )
        return image

    def prepare(index: Any) -> Any:
        image = tf.numpy_function(read, [index], tf.uint8, stateful=False)
        return pixels.cast(pixels.resize(tf.ensure_shape(image, [*size, channels])))

    dataset = tf.data.Dataset.range(len(files))
    if shuffle:
        dataset = dataset.shuffle(len(files), seed)
    dataset = dataset.map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
    return stream.repeated(
        dataset.batch(batch_size, drop_remainder) if batch_size else dataset, epochs
    )


def read_image(path: PathLike, channels: int = 0) -> tf.Tensor:
    """One image, upright, as uint8 [height, width, channels]. Alpha is blended onto white.

    `channels` is 1, 3, or 0 for grey or RGB as the file has it.
    """
    if channels not in (0, 1, 3):
        raise UsageError(f"channels is {channels!r}, but must be 0, 1 or 3.")
    return tf.convert_to_tensor(_decode(paths.absolute(path), channels))


def _decode(path: str, channels: int) -> Pixels:
    try:
        return decode_upright(store_for(path).read_image(path)[0], channels)
    except FileNotFoundError:
        raise DatasetError(f"{printable(paths.shown(path))} does not exist.") from None
    except Rejected as reason:
        raise DatasetError(f"{printable(paths.shown(path))}: {reason}.") from None
