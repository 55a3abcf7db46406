"""Decodes images with Pillow: those that OpenCV misreads, and all that are read without OpenCV."""

import io
import warnings

import numpy as np
from PIL import (
    AvifImagePlugin,
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    PpmImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.arrays import Pixels, with_channel_axis
from beam_pipeline.images.bit_depth import Samples
from beam_pipeline.images.bmp import with_standard_channels
from beam_pipeline.images.exif import exif_orientation
from beam_pipeline.images.formats import (
    ImageHeader,
    check_size,
    format_of,
    rejecting,
)

# Opened directly, since Image.open applies a process-wide pixel limit that is lower than ours.
_OPENERS: dict[str, type[Image.Image]] = {
    "jpeg": JpegImagePlugin.JpegImageFile,
    "png": PngImagePlugin.PngImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
    "gif": GifImagePlugin.GifImageFile,
    "tiff": TiffImagePlugin.TiffImageFile,
    "avif": AvifImagePlugin.AvifImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
    "netpbm": PpmImagePlugin.PpmImageFile,
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module=r"PIL\.")


def open_image(data: bytes) -> Image.Image:
    """Opens an image file and checks its size. Only the header is read so far."""
    file_format = format_of(data)
    with rejecting(file_format):
        if file_format not in _OPENERS:
            raise Rejected(f"Pillow does not read {file_format.upper()}")
        if file_format == "bmp":
            data = with_standard_channels(data)
        image = _OPENERS[file_format](io.BytesIO(data))  # type: ignore[call-arg]
    check_size(*image.size)
    return image


def orientation_of(image: Image.Image) -> int:
    """Returns an open image's EXIF orientation, or 1 if it has none."""
    return exif_orientation(image.info.get("exif") or b"")


def read_header(data: bytes) -> ImageHeader:
    """Returns an image's size, without decoding it."""
    image = open_image(data)
    return ImageHeader(*image.size, orientation=orientation_of(image))


def read_samples(data: bytes) -> Samples:
    """Decodes the first frame of an image file of up to 8 bits."""
    return samples_of(open_image(data))


def samples_of(image: Image.Image) -> Samples:
    """Decodes the current frame of an open image of up to 8 bits, to gray or RGB with any alpha."""
    with rejecting(image.format or "image"):
        orientation = orientation_of(image)
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        if image.has_transparency_data:
            mode += "A"
        return Samples(with_channel_axis(np.asarray(image.convert(mode))), 255, orientation)


def lab_to_rgb(lab: Pixels) -> Pixels:
    """Converts 8-bit Lab pixels, whose a and b are signed, to RGB."""
    height, width = lab.shape[:2]
    return np.asarray(Image.frombytes("LAB", (width, height), lab.tobytes()).convert("RGB"))
