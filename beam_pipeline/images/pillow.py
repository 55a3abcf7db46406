"""Decoding with Pillow, for what OpenCV misreads."""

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
from beam_pipeline.images.bmp import with_plain_channels
from beam_pipeline.images.formats import (
    ImageHeader,
    check_size,
    exif_orientation,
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
    """Reads the header only."""
    with rejecting(kind := format_of(data)):
        if kind not in _OPENERS:
            raise Rejected(f"Pillow does not read {kind.upper()}")
        if kind == "bmp":
            data = with_plain_channels(data)
        image = _OPENERS[kind](io.BytesIO(data))  # type: ignore[call-arg]
    check_size(*image.size)
    return image


def orientation_of(image: Image.Image) -> int:
    return exif_orientation(image.info.get("exif") or b"")


def read_header(data: bytes) -> ImageHeader:
    return ImageHeader(*open_image(data).size)


def read_samples(data: bytes) -> Samples:
    return samples_of(open_image(data))


def samples_of(image: Image.Image) -> Samples:
    """The first frame of an image of up to 8 bits."""
    with rejecting(image.format or "image"):
        orientation = orientation_of(image)
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        return Samples(with_channel_axis(np.asarray(image.convert(mode))), 255, orientation)


def lab_to_rgb(lab: Pixels) -> Pixels:
    """From 8 bits, with a and b signed."""
    return np.asarray(Image.frombytes("LAB", lab.shape[1::-1], lab.tobytes()).convert("RGB"))
