"""Converts an image file into the bytes that its record stores.

There are three steps, and a batch finishes each before it starts the next. `survey` reads the
header, `convert` decodes (and encodes again, if a file is to be stored), and `fill` writes the
result straight into the record's buffer. All three run for every image, so this is a measured hot
path.
"""

from typing import Any, NamedTuple

import cv2
import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Placement, Size, place_region
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.regions import Region
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.images.decode import (
    Decoder,
    Route,
    check_record_size,
    check_storable,
)
from beam_pipeline.images.metadata import without_metadata
from beam_pipeline.images.resize import resize


class StoredImage(NamedTuple):
    """A converted image, ready to be written into its record."""

    content: Pixels  # pixels that have yet to be resized, or the record's bytes as a flat array
    num_bytes: int  # what it takes in its record
    format: str  # raw, jpeg or png
    placement: Placement
    orientation: int  # the EXIF orientation of the source file
    repaired: str | None  # the harmless flaws that the source file had
    notes: tuple[str, ...]  # warnings for the user, which the job counts


class WholeImage(NamedTuple):
    """An image that is decoded and upright, and from which regions are cut."""

    pixels: Pixels
    format: str  # of its file
    orientation: int
    repaired: str | None
    notes: tuple[str, ...]

    @property
    def size(self) -> Size:
        return self.pixels.shape[1], self.pixels.shape[0]


class Converter:
    """Converts image files by one set of options.

    `survey` and `convert` raise Rejected for a file that is not a valid image. For `repairs`, see
    `jpeg.decode`.
    """

    def __init__(self, options: ImageOptions, repairs: bool = True) -> None:
        self._options, self._channels = options, options.channels
        self._pixel_bytes = options.channels * options.bits // 8
        # OpenCV's encoders take BGR, and write it as RGB.
        self._reverses_channels = options.encoding != "raw" and options.channels == 3
        color = "bgr" if self._reverses_channels else options.color
        decoder = Decoder(options, color, repairs)
        self.survey, self._decode = decoder.survey, decoder.decode
        self._whole_decoder = Decoder(options, color, repairs, for_regions=True)
        self.survey_whole = self._whole_decoder.survey

    def convert(self, data: bytes, route: Route) -> StoredImage:
        """Decodes a file, given its `survey`. Raw pixels are resized later, by `fill`."""
        pixels, placement, orientation, original, repaired, notes = self._decode(data, route)
        if self._options.encoding == "raw":
            width, height = placement.canvas
            size = width * height * self._pixel_bytes
            return StoredImage(pixels, size, "raw", placement, orientation, repaired, notes)
        encoding = self._options.stored_encoding(route.format)
        if original:  # the file already is what the options ask for
            if self._options.strip_metadata:
                original = without_metadata(original, encoding)
            file = np.frombuffer(original, np.uint8)
        else:
            file = self._encode(pixels, placement, encoding)
        check_record_size(len(file))
        return StoredImage(file, len(file), encoding, placement, orientation, repaired, notes)

    def decode_whole(self, data: bytes, route: Route) -> WholeImage:
        """Decodes a file for `cut`, given its `survey_whole`."""
        pixels, _, orientation, _, repaired, notes = self._whole_decoder.decode(data, route)
        return WholeImage(pixels, route.format, orientation, repaired, notes)

    def cut(self, image: WholeImage, region: Region, is_as_stored: bool = False) -> StoredImage:
        """Converts one region of an image, as `convert` does a whole file.

        `is_as_stored` says that its channels are in the record's order, and not in the decoder's.
        """
        options, facts = self._options, (image.orientation, image.repaired, image.notes)
        placement = place_region(image.size, region, options.width, options.height, options.resize)
        encoding = options.stored_encoding(image.format)
        check_storable(placement.canvas, encoding, options)
        if encoding == "raw":
            width, height = placement.canvas
            size = width * height * self._pixel_bytes
            return StoredImage(image.pixels, size, encoding, placement, *facts)
        reverses = is_as_stored and self._reverses_channels
        file = self._encode(image.pixels, placement, encoding, reverses)
        check_record_size(len(file))
        return StoredImage(file, len(file), encoding, placement, *facts)

    def _encode(
        self, pixels: Pixels, placement: Placement, encoding: str, reverses: bool = False
    ) -> Any:
        """Resizes pixels, and returns them as a JPEG or PNG file in a flat array of bytes."""
        pixels = resize(pixels, placement, self._options.interpolation)
        if reverses:
            pixels = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
        settings = [cv2.IMWRITE_JPEG_QUALITY, self._options.quality] if encoding == "jpeg" else []
        succeeded, file = cv2.imencode(f".{encoding}", pixels, settings)
        if not succeeded:
            raise Rejected(f"the image cannot be stored as {encoding.upper()}")
        return file.reshape(-1)

    def fill(self, image: StoredImage, buffer: Pixels) -> None:
        """Writes an image's stored bytes into `buffer`, a flat array of `image.num_bytes`."""
        if image.content.ndim == 1:
            buffer[:] = image.content
            return
        if self._options.bits > 8:
            # These cannot be resized in place, since the buffer may start at an odd address.
            pixels = resize(image.content, image.placement, self._options.interpolation)
            buffer.view(self._options.dtype)[:] = pixels.reshape(-1)
            return
        width, height = image.placement.canvas
        out = buffer.reshape(height, width, self._channels)
        resize(image.content, image.placement, self._options.interpolation, out)
