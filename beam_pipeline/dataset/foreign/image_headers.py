"""Reads the size, channels and orientation of an image file, from its header where possible."""

from typing import Any, NamedTuple

from beam_pipeline.images import jpeg, pillow
from beam_pipeline.images.bit_depth import to_depth
from beam_pipeline.images.decode_any import stored_bits
from beam_pipeline.images.formats import format_of, image_format
from beam_pipeline.images.png import GRAY, GRAY_ALPHA, read_png
from beam_pipeline.images.readers import read_samples

# Decoders differ on whether to rotate these. In other formats the rotation is part of the image.
FORMATS_WITH_EXIF = ("jpeg", "png", "webp")


class ImageFacts(NamedTuple):
    """What an image file holds, apart from its pixels."""

    format: str
    size: tuple[int, int]  # height and width, before `orientation` is applied
    channels: int  # 1 or 3
    orientation: int  # as in EXIF, where 1 is upright
    bits: int = 8  # or 16
    has_alpha: bool = False
    has_unread_parts: bool = False  # further frames, pages or bands


def facts_of(data: bytes) -> ImageFacts:
    """Returns the facts of an image file, and decodes it only if its header is not enough.

    Raises Rejected if it is no valid image.
    """
    file_format = format_of(data)
    if file_format == "jpeg":
        width, height, components, _, orientation = jpeg.read_header(data)
        return ImageFacts(file_format, (height, width), 1 if components == 1 else 3, orientation)
    if file_format in ("png", "webp", "bmp", "gif", "avif"):
        return _facts_from_pillow(data, file_format)
    return _facts_from_decoding(data, file_format)


def exif_orientation(data: bytes) -> int:
    """Returns the orientation that is left unapplied when an image is decoded as stored."""
    return facts_of(data).orientation if image_format(data) in FORMATS_WITH_EXIF else 1


def _facts_from_pillow(data: bytes, file_format: str) -> ImageFacts:
    image = pillow.open_image(data)
    if file_format == "png":
        # Pillow reads no EXIF after a PNG's pixels, and takes 16-bit grey with alpha for RGBA.
        png = read_png(data)
        orientation = png.orientation
        is_gray = png.color_type in (GRAY, GRAY_ALPHA)
    else:
        orientation = pillow.orientation_of(image)
        is_gray = image.mode in ("1", "L", "LA")
    return ImageFacts(
        file_format,
        size=(image.height, image.width),
        channels=1 if is_gray else 3,
        orientation=orientation,
        bits=stored_bits(data) if file_format in ("png", "avif") else 8,
        has_alpha=image.has_transparency_data,
        has_unread_parts=_is_animated(image),
    )


def _is_animated(image: Any) -> bool:
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # a GIF's later frames are damaged; Pillow raises a dozen kinds for that
        return True


def _facts_from_decoding(data: bytes, file_format: str) -> ImageFacts:
    samples = read_samples(data, file_format)
    height, width = samples.values.shape[:2]
    # One pixel shows what the bands become, or why they cannot be read.
    first_pixel, *_ = to_depth(samples._replace(values=samples.values[:1, :1]), 8)
    bands = first_pixel.shape[2]
    channels = 1 if bands < 3 else 3
    return ImageFacts(
        file_format,
        size=(height, width),
        channels=channels,
        orientation=samples.orientation,
        bits=stored_bits(data),
        has_alpha=bands > channels,
        has_unread_parts=bool(samples.notes),
    )
