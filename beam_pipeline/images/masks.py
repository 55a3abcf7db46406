"""Reads, resizes and encodes segmentation masks.

A mask's pixels are class numbers, so they are read exactly as stored, and never interpolated.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame, Placement, Size
from beam_pipeline.core.mask_values import COLOUR
from beam_pipeline.images import jpeg, pillow
from beam_pipeline.images.arrays import upright, upright_view
from beam_pipeline.images.formats import format_of, rejecting
from beam_pipeline.images.png import GRAY, PALETTE, read_png
from beam_pipeline.images.readers import read_samples

Plane = NDArray[Any]  # height×width

_SOFT_EDGE_PIXELS = 2  # the width of an anti-aliased edge
_DARKEST_GRAY, _DARKEST_WHITE = 32, 224  # what counts as gray in a black and white mask
_FLAT_TOLERANCE = 12  # by which neighbours in a flat area may differ
_PALETTE_BYTES = 256 * 3


class Mask(NamedTuple):
    """A decoded mask file."""

    values: Plane  # upright. A colour that is not gray is COLOUR + 0xRRGGBB
    palette: Plane | None = None  # each value's colour, in the same form
    is_lossy: bool = False  # whether the file is a JPEG, whose values are not exact
    is_numbered: bool = False  # whether its values are the dataset's class numbers already

    @property
    def size(self) -> Size:
        return self.values.shape[1], self.values.shape[0]

    @property
    def colours(self) -> Plane:
        """Returns each pixel's colour, looked up in the palette if there is one."""
        return self.values if self.palette is None else self.palette[self.values]


def read_mask(data: bytes) -> Mask:
    """Decodes a mask file of any image format. Raises Rejected for one that cannot be a mask."""
    file_format = format_of(data)
    if file_format == "png":
        png = read_png(data)
        if png.color_type in (GRAY, PALETTE):
            return _read_stored_values(pillow.open_image(png.data), png.orientation, png.bits)
    elif file_format in ("gif", "bmp", "tiff"):
        image = None
        with suppress(Rejected):  # `read_samples` reads more kinds of TIFF than Pillow does
            image = pillow.open_image(data)
        if image and image.mode in ("P", "1"):  # a palette, or one bit
            return _read_stored_values(image, orientation=1, bits=8)
    elif file_format == "jpeg":
        jpeg.check_scans(data)
    samples = read_samples(data, file_format)
    if samples.model == "cmyk":
        raise Rejected("it is in CMYK")
    values = upright(_to_one_band(samples.values), samples.orientation)
    return Mask(values, is_lossy=file_format == "jpeg")


def _read_stored_values(image: Any, orientation: int, bits: int) -> Mask:
    """Decodes a Pillow image of one band to the gray values or palette indexes that it stores."""
    with rejecting(image.format):
        values = np.asarray(image)
    palette = None
    if image.mode == "P":
        full_palette = (image.getpalette("RGB") + [0] * _PALETTE_BYTES)[:_PALETTE_BYTES]
        palette = _pack_colours(np.array(full_palette, np.uint8).reshape(1, 256, 3))[0]
    elif values.dtype == bool:
        values = values.astype(np.uint8)
    elif bits < 8:  # Pillow has scaled them up to 8 bits
        values = values // (255 // (2**bits - 1))
    return Mask(upright(values, orientation), palette)


def _to_one_band(samples: NDArray[Any]) -> Plane:
    """Reduces gray or colour samples to one number for each pixel. Transparent pixels become 0."""
    colour_channels = 1 if samples.shape[2] < 3 else 3
    colour, alpha = samples[..., :colour_channels], samples[..., colour_channels:]
    is_gray = colour_channels == 1 or (colour == colour[..., :1]).all()
    if is_gray:
        values = _to_integers(colour[..., 0])
    elif colour.dtype == np.uint8:
        values = _pack_colours(colour)
    else:
        raise Rejected("it has colours of over 8 bits")
    if not alpha.size:
        return values
    is_visible = alpha[..., 0] != 0
    if is_visible.all():
        return values
    if (values[is_visible] == 0).any():  # these would merge with the background
        raise Rejected("it is drawn in its alpha channel; save it as grey")
    return np.where(is_visible, values, values.dtype.type(0))


def _to_integers(values: Plane) -> Plane:
    """Returns the values as uint8 or uint16. Raises Rejected if that would change any."""
    if values.dtype in (np.uint8, np.uint16):
        return values
    with np.errstate(invalid="ignore"):
        integers = values.astype(np.uint16)
    if (integers != values).any():
        raise Rejected("its values are not all whole numbers from 0 to 65,535")
    return integers


def _pack_colours(colours: NDArray[np.uint8]) -> Plane:
    """Packs RGB pixels into one number each: a gray's own value, or else COLOUR + 0xRRGGBB."""
    red, green, blue = np.moveaxis(colours, 2, 0).astype(np.uint32)
    return np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)


def count_values(values: Plane) -> dict[int, int]:
    """Returns how many pixels have each value, in rising order of the values."""
    if values.itemsize > 2:  # packed colours, for which `bincount` would need a huge array
        distinct, counts = np.unique(values, return_counts=True)
    else:
        histogram = np.bincount(values.ravel())
        distinct = np.flatnonzero(histogram)
        counts = histogram[distinct]
    return dict(zip(distinct.tolist(), counts.tolist(), strict=True))


def has_grey_area(values: Plane) -> bool:
    """Returns whether a black and white mask has more gray than its soft edges explain.

    It counts the gray pixels that are like their neighbours on all four sides, as no edge is.
    """
    step = _SOFT_EDGE_PIXELS
    signed = values.astype(np.int32)
    inner = signed[step:-step, step:-step]
    height, width = inner.shape
    is_flat_gray = (inner >= _DARKEST_GRAY) & (inner < _DARKEST_WHITE)
    for top, left in ((0, step), (2 * step, step), (step, 0), (step, 2 * step)):
        neighbours = signed[top : top + height, left : left + width]
        is_flat_gray &= np.abs(neighbours - inner) <= _FLAT_TOLERANCE
    num_foreground = np.count_nonzero(values >= _DARKEST_GRAY)
    return bool(np.count_nonzero(is_flat_gray) > max(8, num_foreground / 100))


def resize_mask(values: Plane, frame: Frame) -> Plane:
    """Rotates, crops and resizes a mask as its image is, by nearest neighbour. It does not pad."""
    crop, target = frame.placement.crop, frame.placement.target
    values = upright_view(values, frame.orientation)
    if (crop.width, crop.height) == (target.width, target.height):
        return values[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    rows = crop.y + _nearest_indexes(crop.height, target.height)
    columns = crop.x + _nearest_indexes(crop.width, target.width)
    return values[rows][:, columns]


def resize_unblended(pixels: NDArray[Any], placement: Placement) -> NDArray[Any]:
    """Crops and resizes an image of any channels as a mask is, and pads it with 0."""
    frame = Frame(placement)
    return pad_mask(resize_mask(pixels, frame), frame, 0)


def _nearest_indexes(old_size: int, new_size: int) -> NDArray[Any]:
    """Returns, along one axis, the index of the old pixel under the centre of each new pixel."""
    return (2 * np.arange(new_size) + 1) * old_size // (2 * new_size)


def renumber_mask(values: Plane, numbers: dict[int, int], bits: int) -> Plane:
    """Returns a mask of `bits` bits with each value replaced by its entry in `numbers`.

    The keys of `numbers` must include every value that occurs, and be in rising order.
    """
    table = np.array(list(numbers.values()), f"uint{bits}")
    if all(old == new for old, new in numbers.items()):
        return values.astype(table.dtype, copy=False)
    return table[np.searchsorted(np.array(list(numbers), values.dtype), values)]


def pad_mask(values: Plane, frame: Frame, padding: int) -> Plane:
    """Puts a mask from `resize_mask` on its image's canvas, and fills the rest with `padding`."""
    left, top, width, height = frame.placement.target
    canvas_width, canvas_height = frame.placement.canvas
    canvas = np.full((canvas_height, canvas_width, *values.shape[2:]), padding, values.dtype)
    canvas[top : top + height, left : left + width] = values
    return canvas


def as_png(values: Plane, frame: Frame, padding: int) -> bytes:
    """Pads a mask from `resize_mask`, and encodes it as a PNG.

    The PNG is gray, since decoders would expand a palette's indexes into colours.
    """
    import imagecodecs

    canvas = pad_mask(values, frame, padding)
    settings = imagecodecs.PNG
    return bytes(
        imagecodecs.png_encode(canvas, strategy=settings.STRATEGY.RLE, filter=settings.FILTER.UP)
    )


def stored_mask(data: bytes, size: Size, dtype: str) -> Plane:
    """Decodes a record's mask. Rejects it unless it has this size and dtype, and no palette."""
    mask = read_mask(data)
    if mask.size != size or mask.values.dtype != dtype or mask.palette is not None:
        (width, height), (expected_width, expected_height) = mask.size, size
        raise Rejected(
            f"a mask is {width}×{height} of {mask.values.dtype}, but should be "
            f"{expected_width}×{expected_height} of grey {dtype}"
        )
    return mask.values
