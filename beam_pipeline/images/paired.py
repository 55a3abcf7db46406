"""Decodes, resizes and encodes an image of --pair, which keeps its own depth and channels."""

from typing import NamedTuple

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement, Size
from beam_pipeline.core.messages import counted
from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, upright
from beam_pipeline.images.bands import read_bands
from beam_pipeline.images.decode import check_record_size
from beam_pipeline.images.formats import format_of
from beam_pipeline.images.masks import resize_unblended
from beam_pipeline.images.metadata import without_metadata
from beam_pipeline.images.resize import resize


class PairedImage(NamedTuple):
    """A decoded and upright image, of uint8, uint16 or float32."""

    pixels: Pixels
    format: str  # of its file
    orientation: int
    jpeg: bytes | None = None  # its file, while that can be stored in place of the pixels

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]

    def with_pixels(self, pixels: Pixels) -> "PairedImage":
        return self._replace(pixels=pixels, jpeg=None)

    def conformed(self, dtype: str, channels: int) -> "PairedImage":
        """Returns the image with this dtype and channels. Rejects it if that would lose values."""
        pixels = self.pixels
        own = pixels.shape[2]
        if (pixels.dtype.name, own) == (dtype, channels):
            return self
        if pixels.dtype == dtype and (own, channels) == (1, 3):
            return self.with_pixels(np.repeat(pixels, 3, axis=2))
        if pixels.dtype == dtype and (own, channels) == (3, 1):
            gray = pixels[..., :1]
            if (pixels == gray).all():
                return self.with_pixels(gray)
        raise Rejected(
            f"it has {counted(own, 'channel')} of {pixels.dtype}, but the others have {channels} "
            f"of {dtype}"
        )

    def placed(self, placement: Placement, interpolation: str) -> "PairedImage":
        """Crops, resizes and pads the image. Only values of 8 bits are ever blended."""
        source, crop, target, canvas = placement
        if self.size == source == canvas == crop[2:] == target[2:]:
            return self
        pixels = self.pixels[: source[1], : source[0]]
        if pixels.dtype != np.uint8 or interpolation == "nearest":
            return self.with_pixels(resize_unblended(pixels, placement))
        return self.with_pixels(resize(pixels, placement, interpolation))

    def encoded(self, encoding: str, quality: int) -> bytes:
        """Returns the bytes to store. With "auto", a JPEG stays one, and any other is a PNG."""
        check_record_size(self.pixels.nbytes // 4)
        if encoding == "raw":
            return self.pixels.tobytes()
        if encoding == "auto" and self.jpeg:
            return without_metadata(self.jpeg, "jpeg")
        is_jpeg = encoding == "auto" and self.format == "jpeg"
        settings = [cv2.IMWRITE_JPEG_QUALITY, quality] if is_jpeg else []
        as_bgr = np.ascontiguousarray(self.pixels[..., ::-1])
        succeeded, file = cv2.imencode(".jpeg" if is_jpeg else ".png", as_bgr, settings)
        if not succeeded:
            raise Rejected("it cannot be encoded")
        return file.tobytes()


def read_paired(data: bytes, repairs: bool) -> PairedImage:
    """Decodes a file. Raises Rejected. For `repairs`, see `jpeg.decode`."""
    file_format = format_of(data)
    is_storable = file_format == "jpeg" and _is_plain_jpeg(data)
    try:
        samples = read_bands(data, repairs=False)
    except ValueError:  # a JPEG has a flaw, which TensorFlow might not get past
        if not repairs:
            raise
        samples, is_storable = read_bands(data), False
    pixels = samples.values
    if pixels.dtype not in (np.uint8, np.uint16):
        pixels = pixels.astype(np.float32)
    elif pixels.dtype == np.uint8 and file_format not in ("tiff", "array"):
        pixels = onto_white(pixels)  # in any other format, a last channel is surely alpha
    pixels = upright(np.ascontiguousarray(pixels), samples.orientation)
    return PairedImage(pixels, file_format, samples.orientation, data if is_storable else None)


def _is_plain_jpeg(data: bytes) -> bool:
    header = jpeg.read_header(data)
    return header.is_portable and header.orientation == 1 and header.components != 4
