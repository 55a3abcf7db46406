"""An image file to what its record stores, in three steps that a batch takes one after another."""

from typing import Any, NamedTuple

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.decode import Decoder, Route, check_record_size, stored_encoding
from beam_pipeline.images.metadata import without_metadata
from beam_pipeline.images.resize import resize


class StoredImage(NamedTuple):
    content: Pixels  # pixels that have yet to be resized, or the record's bytes, flat
    num_bytes: int  # in its record
    format: str  # raw, jpeg or png
    placement: Placement
    orientation: int  # of the source file
    repaired: str | None  # the harmless flaws that the source file had
    notes: tuple[str, ...]  # for Tally.note


class Converter:
    """`survey` and `convert` raise Rejected for a file that is not a sound image."""

    def __init__(self, options: ImageOptions, repairs: bool = True) -> None:
        self._options, self._channels = options, options.channels
        self._pixel_bytes = options.channels * options.bits // 8
        # OpenCV's encoders take BGR, and write it as RGB.
        is_as_asked = options.encoding == "raw" or options.color == "gray"
        decoder = Decoder(options, options.color if is_as_asked else "bgr", repairs)
        self.survey, self._decode = decoder.survey, decoder.decode

    def convert(self, data: bytes, route: Route) -> StoredImage:
        pixels, placement, orientation, ready, repaired, notes = self._decode(data, route)
        width, height = placement.canvas
        if (encoding := self._options.encoding) == "raw":
            size = width * height * self._pixel_bytes
            return StoredImage(pixels, size, encoding, placement, orientation, repaired, notes)
        encoding = stored_encoding(self._options, route.format)
        if ready and self._options.strip_metadata:
            ready = without_metadata(ready, encoding)
        file = (
            np.frombuffer(ready, np.uint8) if ready else self._encode(pixels, placement, encoding)
        )
        check_record_size(len(file))
        return StoredImage(file, len(file), encoding, placement, orientation, repaired, notes)

    def _encode(self, pixels: Pixels, placement: Placement, encoding: str) -> Any:
        pixels = resize(pixels, placement, self._options.interpolation)
        settings = [cv2.IMWRITE_JPEG_QUALITY, self._options.quality] if encoding == "jpeg" else []
        encoded, file = cv2.imencode(f".{encoding}", pixels, settings)
        if not encoded:
            raise Rejected(f"the image cannot be stored as {encoding.upper()}")
        return file.reshape(-1)

    def fill(self, picture: StoredImage, room: Pixels) -> None:
        """`room` is flat, and has the image's `num_bytes`."""
        if picture.content.ndim == 1:
            room[:] = picture.content
            return
        if self._options.bits == 16:  # apart, since the room may start at an odd address
            pixels = resize(picture.content, picture.placement, self._options.interpolation)
            room.view("<u2")[:] = pixels.reshape(-1)
            return
        width, height = picture.placement.canvas
        out = room.reshape(height, width, self._channels)
        resize(picture.content, picture.placement, self._options.interpolation, out)
