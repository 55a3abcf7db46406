"""Provides `load_images` and `read_image`, which load image files that were never converted."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.options import PathLike, check_choice
from beam_pipeline.dataset.folder import find_files
from beam_pipeline.dataset.foreign.image_headers import facts_of
from beam_pipeline.images.arrays import Pixels, onto_white
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.reader import stream
from beam_pipeline.reader.pixels import PixelOptions
from beam_pipeline.sources.detect.file_tree import is_image_file
from beam_pipeline.storage import paths, store_for

# Only so many files are checked for further pages, since that can take a second decoding.
_FILES_CHECKED_FOR_PAGES = 100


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
    bits: int = 8,
) -> tf.data.Dataset:
    """Returns a dataset of images, upright and sorted by path.

    The arguments that are not listed here are those of `load`.

    Args:
        path: A folder, a glob, or a list of them.
        color: "rgb" or "gray".
        scale: True gives floats from 0 to 1.
        bits: 8 gives uint8, and 16 gives uint16.
    """
    stream.check_passes(batch_size, epochs, seed, shuffle=shuffle, drop_remainder=drop_remainder)
    check_choice("color", color, ("rgb", "gray"))
    channels = 1 if color == "gray" else 3
    decode = _FileDecoder(channels, bits)
    pixels = PixelOptions(height, width, dtype, scale, bits)
    all_files = find_files(path)
    files = [file for file in all_files if is_image_file(file)]
    if not files:
        shown = [paths.shown(file) for file in all_files]
        raise DatasetError(f"No image is among {listed(shown, 3)}.")
    # Without a size to stretch to, the first image gives the size that a batch needs.
    needs_one_size = bool(batch_size) and height is None
    size = decode(files[0]).shape[:2] if needs_one_size else (None, None)

    def read(index: int) -> Pixels:
        image = decode(files[index])
        if needs_one_size and image.shape[:2] != size:
            raise DatasetError(
                f"{printable(files[index])} is {list(image.shape[:2])}, but the first image is "
                f"{list(size)}. To batch them, pass height= and width=."
            )
        return image

    def prepare(index: Any) -> Any:
        image = tf.numpy_function(read, [index], f"uint{bits}", stateful=False)
        return pixels.cast(pixels.resize(tf.ensure_shape(image, [*size, channels])))

    dataset = tf.data.Dataset.range(len(files))
    if shuffle:
        dataset = dataset.shuffle(len(files), seed)
    dataset = dataset.map(prepare, num_parallel_calls=tf.data.AUTOTUNE)
    if batch_size:
        dataset = dataset.batch(batch_size, drop_remainder)
    return stream.repeated(dataset, epochs)


def read_image(path: PathLike, channels: int = 0, *, bits: int = 8) -> tf.Tensor:
    """Returns one image, upright, as [height, width, channels]. Alpha is blended onto white.

    Args:
        path: The image file.
        channels: 1, 3, or 0 for grey or RGB as the file has it.
        bits: 8 gives uint8, and 16 gives uint16.
    """
    if channels not in (0, 1, 3):
        raise UsageError(f"channels is {channels!r}, but must be 0, 1 or 3.")
    return tf.convert_to_tensor(_FileDecoder(channels, bits)(paths.absolute(path)))


class _FileDecoder:
    """Reads and decodes image files, and gives each kind of warning for the first file only."""

    def __init__(self, channels: int, bits: int) -> None:
        if bits not in (8, 16):
            raise UsageError(f"bits is {bits!r}, but must be 8 or 16.")
        self._channels = channels or None
        self._bits = bits
        self._warnings_given: set[str] = set()
        self._num_files = 0

    def __call__(self, path: str) -> Pixels:
        name = printable(paths.shown(path))
        try:
            data, _ = store_for(path).read_image(path)
            pixels = onto_white(decode_upright(data, self._channels, self._bits))
            self._num_files += 1
            if self._num_files <= _FILES_CHECKED_FOR_PAGES and facts_of(data).has_unread_parts:
                self._warn(name, "has further frames, pages or bands, which are not read")
        except FileNotFoundError:
            raise DatasetError(f"{name} does not exist.") from None
        except Rejected as reason:
            raise DatasetError(f"{name}: {reason}.") from None
        if self._bits < stored_bits(data) and _is_flat(pixels):
            self._warn(name, "has over 8 bits, and is almost of one shade in 8. Pass bits=16")
        return pixels

    def _warn(self, name: str, problem: str) -> None:
        if problem not in self._warnings_given:
            self._warnings_given.add(problem)
            log.warning(f"{name} {problem}.")


def _is_flat(pixels: Pixels) -> bool:
    """Returns whether all but a few hot pixels lie within a sixteenth of the 8-bit range."""
    return np.quantile(pixels, 0.999, method="lower") - pixels.min() <= 16
