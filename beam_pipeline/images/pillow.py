"""Decoding with Pillow, for what OpenCV misreads."""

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
from beam_pipeline.images.arrays import Pixels, onto_white, with_channel_axis
from beam_pipeline.images.bmp import with_plain_channels
from beam_pipeline.images.depth import Samples
from beam_pipeline.images.formats import check_size, exif_orientation, image_format, not_an_image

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


def samples_of(image: Image.Image) -> Samples:
    """The first frame."""
    # Pillow turns a TIFF upright as it loads it.
    turn = 1 if image.format == "TIFF" else orientation_of(image)
    with _rejecting(image.format or "image"):
        if image.mode in ("F", "I") or image.mode.startswith("I;16"):
            values = with_channel_axis(np.asarray(image))
            return Samples(values, 65535 if values.dtype.kind == "u" else None, turn)
        mode = "L" if image.mode in ("1", "L", "LA", "La") else "RGB"
        mode += "A" if image.has_transparency_data else ""
        return Samples(with_channel_axis(np.asarray(image.convert(mode))), 255, turn)


def decode_upright(data: bytes, channels: int = 0) -> Pixels:
    """Any supported file, with 1 or 3 channels, or with 0 for grey or RGB as it is stored."""
    from beam_pipeline.images import decode_any

    return onto_white(decode_any.decode_upright(data, channels or None))


def header_shape(data: bytes) -> tuple[int, ...]:
    """The height, width and channels (1 or 3) of the pixels as they are stored."""
    if image_format(data) == "jpeg":
        header = jpeg.read_header(data)
        return header.height, header.width, 1 if header.components == 1 else 3
    image = open_image(data)
    return image.height, image.width, 1 if Image.getmodebase(image.mode) == "L" else 3
