"""Decodes AVIF and HEIC, which share the HEIF container."""

import io
import re
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images import pillow
from beam_pipeline.images.arrays import with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.formats import (
    NO_HEIC_DECODER,
    ImageHeader,
    check_size,
    image_format,
    rejecting,
)

# This captures the byte of the AV1 configuration box that holds the two flags below.
_AV1_DEPTH_FLAGS = re.compile(rb"av1C\x81.(.)", re.DOTALL)
_HIGH_DEPTH, _TWELVE_BITS = 0x40, 0x20
_SEVERAL_IMAGES_NOTE = "with several images in one HEIC, of which only the primary one is used"


def read_header(data: bytes) -> ImageHeader:
    """Returns the size and bit depth of an AVIF or HEIC file, without decoding it."""
    if image_format(data) == "avif":
        return pillow.read_header(data)._replace(bits=_avif_bits(data))
    file = _open_heic(data)
    width, height = file.size
    return ImageHeader(width, height, file.info["bit_depth"])


def read_samples(data: bytes) -> Samples:
    """Decodes the primary image of an AVIF or HEIC file."""
    return _avif_samples(data) if image_format(data) == "avif" else _heic_samples(data)


def _avif_bits(data: bytes) -> int:
    """Returns an AVIF file's bit depth, which Pillow does not report."""
    match = _AV1_DEPTH_FLAGS.search(data)
    flags = ord(match[1]) if match else 0
    if not flags & _HIGH_DEPTH:
        return 8
    return 12 if flags & _TWELVE_BITS else 10


def _avif_samples(data: bytes) -> Samples:
    image, bits = pillow.open_image(data), _avif_bits(data)
    # Pillow gives only 8 bits. imagecodecs gives all, but overruns its buffer on an animation.
    if bits == 8 or getattr(image, "is_animated", False):
        return pillow.samples_of(image)
    import imagecodecs

    with rejecting("avif"):
        values = with_channel_axis(imagecodecs.avif_decode(data, numthreads=1))
    white = 255 if values.itemsize == 1 else 2**bits - 1
    return Samples(values, white, pillow.orientation_of(image))


def _open_heic(data: bytes) -> Any:
    """Opens a HEIC file at its own bit depth, and checks its size. Nothing is decoded yet."""
    try:
        import pillow_heif
    except ImportError:
        raise Rejected(NO_HEIC_DECODER) from None
    with rejecting("heic"):
        file = pillow_heif.open_heif(io.BytesIO(data), False, hdr_to_16bit=False)
        check_size(*file.size)
    return file


def _heic_samples(data: bytes) -> Samples:
    """Decodes a HEIC file. The samples need no orientation, since libheif rotates them upright."""
    file = _open_heic(data)
    with rejecting("heic"):
        values = with_channel_axis(np.array(file))
    return Samples(
        values,
        white=255 if values.itemsize == 1 else 2 ** file.info["bit_depth"] - 1,
        notes=(_SEVERAL_IMAGES_NOTE,) if len(file) > 1 else (),
        is_premultiplied=file.premultiplied_alpha,
    )
