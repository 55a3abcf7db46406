"""Decoding with Pillow: for what OpenCV misreads, and for the reader, which has no OpenCV."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from PIL import (
    BmpImagePlugin,
    GifImagePlugin,
    Image,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
    WebPImagePlugin,
)

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images import jpeg
from beam_pipeline.images.arrays import Pixels, onto_white, to_8_bits, upright
from beam_pipeline.images.bmp import with_plain_channels
from beam_pipeline.images.formats import check_size, exif_orientation, image_format, not_an_image
from beam_pipeline.images.png import read_png

# Opened directly, since Image.open applies a process-wide pixel limit that is lower than ours.
_OPENERS: dict[str, type[Image.Image]] = {
    "jpeg": JpegImagePlugin.JpegImageFile,
    "png": PngImagePlugin.PngImageFile,
    "webp": WebPImagePlugin.WebPImageFile,
    "gif": GifImagePlugin.GifImageFile,
    "tiff": TiffImagePlugin.TiffImageFile,
    "bmp": BmpImagePlugin.BmpImageFile,
}

warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning, module=r"PIL\.")


@contextmanager
def _rejecting(kind: str) -> Iterator[None]:
    try:
        yield
    except (Rejected, MemoryError):
        raise
    except Exception as error:  # Pillow raises a dozen kinds for a damaged file
        raise Rejected(f"the {kind.upper()} cannot be decoded: {error}") from None


def open_image(data: bytes) -> Image.Image:
    """Reads the header only."""
    if (kind := image_format(data)) is None:
        raise not_an_image(data)
    with _rejecting(kind):
        if kind == "bmp":
            data = with_plain_channels(data)
        image = _OPENERS[kind](io.BytesIO(data))  # type: ignore[call-arg]
    check_size(*image.size)
    return image


def orientation_of(image: Image.Image) -> int:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return int(tag) if (tag := image.tag_v2.get(0x0112, 1)) in range(1, 9) else 1
    return exif_orientation(image.info.get("exif") or b"")


def pixels_of(image: Image.Image) -> Pixels:
    """The first frame, upright and without alpha, in grey or RGB."""
    # Pillow turns a TIFF upright as it loads it.
    turn = 1 if image.format == "TIFF" else orientation_of(image)
    if image.mode in ("F", "I") or image.mode.startswith("I;16S"):
        raise Rejected("the image has signed, 32-bit or floating samples, whose range is unknown")
    with _rejecting(image.format or "image"):
        if image.mode.startswith("I;16"):
            values = np.asarray(image)
            pixels = to_8_bits(np.where(values == image.info.get("transparency"), 65535, values))
        else:
            mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
            mode += "A" if image.has_transparency_data else ""
            pixels = onto_white(to_8_bits(np.asarray(image.convert(mode))))
    return upright(pixels, turn)


def decode_upright(data: bytes, channels: int = 0) -> Pixels:
    """Any supported file, with 1 or 3 channels, or with 0 for grey or RGB as it is stored."""
    kind = image_format(data)
    if kind == "jpeg" and (header := jpeg.read_header(data)).components in (1, 3):
        colorspace = "GRAY" if (channels or header.components) == 1 else "RGB"
        try:
            return upright(jpeg.decode(data, header, colorspace)[0], header.orientation)
        except jpeg.UnusualSampling:
            pass
    if kind == "png":
        png = read_png(data)
        image = open_image(png.data)
        if png.clear_gray is not None:
            image.info["transparency"] = png.clear_gray
        pixels = upright(pixels_of(image), png.orientation)
    else:
        pixels = pixels_of(open_image(data))
    if channels in (0, pixels.shape[2]):
        return pixels
    if channels == 3:
        return np.repeat(pixels, 3, axis=2)
    return to_8_bits(np.asarray(Image.fromarray(pixels).convert("L")))


def header_shape(data: bytes) -> tuple[int, ...]:
    """The height, width and channels (1 or 3) of the pixels as they are stored."""
    if image_format(data) == "jpeg":
        header = jpeg.read_header(data)
        return header.height, header.width, 1 if header.components == 1 else 3
    image = open_image(data)
    return image.height, image.width, 1 if Image.getmodebase(image.mode) == "L" else 3
