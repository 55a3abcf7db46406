"""Converts an image file into the bytes that its record stores.

There are two steps. `survey` reads the header, and `convert` decodes, resizes, and encodes again if
a file is to be stored. Both run for every image, so this is a measured hot path.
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

    content: Pixels  # the record's bytes, as a flat array of uint8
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
        self._options, self._dtype = options, np.dtype(options.dtype)
        # OpenCV's encoders take BGR, and write it as RGB.
        self._reverses_channels = options.encoding != "raw" and options.channels == 3
        color = "bgr" if self._reverses_channels else options.color
        decoder = Decoder(options, color, repairs)
        self.survey, self._decode = decoder.survey, decoder.decode
        self._whole_decoder = Decoder(options, color, repairs, for_regions=True)
        self.survey_whole = self._whole_decoder.survey

    def convert(self, data: bytes, route: Route) -> StoredImage:
        """Converts a file, given its `survey`."""
        pixels, placement, orientation, original, repaired, notes = self._decode(data, route)
        if self._options.encoding == "raw":
            content = self._raw(pixels, placement)
            return StoredImage(content, "raw", placement, orientation, repaired, notes)
        encoding = self._options.stored_encoding(route.format)
        if original:  # the file already is what the options ask for
            if self._options.strip_metadata:
                original = without_metadata(original, encoding)
            file = np.frombuffer(original, np.uint8)
        else:
            file = self._encode(pixels, placement, encoding)
        check_record_size(len(file))
        return StoredImage(file, encoding, placement, orientation, repaired, notes)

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
            return StoredImage(self._raw(image.pixels, placement), encoding, placement, *facts)
        reverses = is_as_stored and self._reverses_channels
        file = self._encode(image.pixels, placement, encoding, reverses)
        check_record_size(len(file))
        return StoredImage(file, encoding, placement, *facts)

    def _raw(self, pixels: Pixels, placement: Placement) -> Pixels:
        """Resizes pixels, and returns their bytes in a flat array.

        Doing this right after decoding finds the pixels in the processor's cache. That saves more
        than a later resize straight into the record would.
        """
        resized = resize(pixels, placement, self._options.interpolation)
        if resized.base is not None:  # a view would keep the whole image in memory
            resized = resized.copy()
        return np.ascontiguousarray(resized, self._dtype).ravel().view(np.uint8)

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
