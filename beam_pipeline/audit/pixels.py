"""Gets the pixels of a record's image as cheaply as it can, for measuring and for thumbnails."""

import numpy as np

from beam_pipeline.images.arrays import Pixels, onto_white
from beam_pipeline.images.bands import for_display
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.sources.records.lines import Recovered
from beam_pipeline.sources.records.values import as_png

_NETPBM_MAGIC = {1: b"P5", 3: b"P6"}  # by the number of channels


def as_plain_file(pixels: Pixels) -> bytes:
    """Returns raw pixels as the image file that is quickest to make and to read."""
    height, width, channels = pixels.shape
    if pixels.dtype != np.uint8 or channels not in _NETPBM_MAGIC:
        return as_png(pixels)
    return b"%s %d %d 255\n" % (_NETPBM_MAGIC[channels], width, height) + pixels.tobytes()


def shown_pixels(recovered: Recovered) -> Pixels:
    """Returns a record's image in gray or RGB, to compare and to show. Raises Rejected."""
    if recovered.bands is not None:
        return for_display(recovered.bands)
    return onto_white(decode_upright(recovered.image, None, stored_bits(recovered.image)))
