"""Images whose pixels are numbers: reads them as stored, and moves them without blending."""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Frame, Size
from beam_pipeline.core.mask_values import COLOUR
from beam_pipeline.images import jpeg, pillow
from beam_pipeline.images.arrays import upright
from beam_pipeline.images.formats import format_of, rejecting
from beam_pipeline.images.png import read_png
from beam_pipeline.images.readers import read_samples

Plane = NDArray[Any]  # height×width
_EDGE_PIXELS = 2


class Mask(NamedTuple):
    values: Plane  # upright. A colour that is not grey is COLOUR + 0xRRGGBB
    palette: Plane | None = None  # each value's colour, in the same form
    is_lossy: bool = False

    @property
    def size(self) -> Size:
        return self.values.shape[1], self.values.shape[0]

    @property
    def colours(self) -> Plane:
        return self.values if self.palette is None else self.palette[self.values]


def read_mask(data: bytes) -> Mask:
    """Raises Rejected."""
    if (kind := format_of(data)) == "png":
        png = read_png(data)
        if not png.data[25] & 4 and png.data[25] != 2:  # grey or a palette, without alpha
            return _indexed(pillow.open_image(png.data), png.orientation, png.bits)
    elif kind in ("gif", "bmp", "tiff"):
        image = None
        with suppress(Rejected):
            image = pillow.open_image(data)
        if image and image.mode in ("P", "1"):
            return _indexed(image, 1, 8)
    elif kind == "jpeg":
        jpeg.check_scans(data)
    samples = read_samples(data, kind)
    if samples.model == "cmyk":
        raise Rejected("it is in CMYK")
    values = upright(_one_band(samples.values), samples.orientation)
    return Mask(values, is_lossy=kind == "jpeg")


def _indexed(image: Any, orientation: int, bits: int) -> Mask:
    with rejecting(image.format):
        values = np.asarray(image)
    palette = None
    if image.mode == "P":
        colours = np.array((image.getpalette("RGB") + [0] * 768)[:768], np.uint8)
        palette = _packed(colours.reshape(1, 256, 3))[0]
    elif values.dtype == bool:
        values = values.astype(np.uint8)
    elif bits < 8:  # Pillow has stretched them
        values = values // (255 // (2**bits - 1))
    return Mask(upright(values, orientation), palette)


def _one_band(samples: NDArray[Any]) -> Plane:
    count = 1 if samples.shape[2] < 3 else 3
    colour, alpha = samples[..., :count], samples[..., count:]
    if count == 1 or (colour == colour[..., :1]).all():
        values = _whole(colour[..., 0])
    elif colour.dtype == np.uint8:
        values = _packed(colour)
    else:
        raise Rejected("it has colours of over 8 bits")
    if alpha.size and (is_clear := alpha[..., 0] == 0).any():
        if (values[~is_clear] == 0).any():
            raise Rejected("it is drawn in its alpha channel; save it as grey")
        return values * ~is_clear
    return values


def _whole(values: Plane) -> Plane:
    if values.dtype in (np.uint8, np.uint16):
        return values
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.uint16)
    if (whole != values).any():
        raise Rejected("its values are not all whole numbers from 0 to 65,535")
    return whole


def _packed(colours: NDArray[np.uint8]) -> Plane:
    red, green, blue = np.moveaxis(colours, 2, 0).astype(np.uint32)
    return np.where((red == green) & (red == blue), red, COLOUR | red << 16 | green << 8 | blue)


def census(values: Plane) -> dict[int, int]:
    """How many pixels have each value."""
    if values.itemsize > 2:
        found, counts = np.unique(values, return_counts=True)
    else:
        counts = np.bincount(values.ravel())
        counts = counts[found := np.flatnonzero(counts)]
    return dict(zip(found.tolist(), counts.tolist(), strict=True))


def has_grey_area(values: Plane) -> bool:
    """Whether a black and white mask has more grey than its soft edges explain."""
    step = _EDGE_PIXELS
    wide = values.astype(np.int32)
    middle = wide[step:-step, step:-step]
    is_flat = (middle >= 32) & (middle < 224)
    for rows, columns in ((0, step), (2 * step, step), (step, 0), (step, 2 * step)):
        beside = wide[rows : rows + middle.shape[0], columns : columns + middle.shape[1]]
        is_flat &= np.abs(beside - middle) <= 12
    return bool(np.count_nonzero(is_flat) > max(8, np.count_nonzero(values >= 32) / 100))


def sampled(values: Plane, frame: Frame) -> Plane:
    """The value under the centre of each pixel that the image fills in its output."""
    _, crop, target, _ = frame.placement
    values = upright(values, frame.turn)
    if crop[2:] == target[2:]:
        return values[crop.y : crop.y + crop.height, crop.x : crop.x + crop.width]
    rows, columns = (
        start + (2 * np.arange(count) + 1) * size // (2 * count)
        for start, size, count in (
            (crop.y, crop.height, target.height),
            (crop.x, crop.width, target.width),
        )
    )
    return values[rows][:, columns]


def renumbered(values: Plane, numbers: dict[int, int], bits: int) -> Plane:
    """`numbers` has every value that occurs, in rising order."""
    table = np.array(list(numbers.values()), f"uint{bits}")
    if all(old == new for old, new in numbers.items()):
        return values.astype(table.dtype, copy=False)
    return table[np.searchsorted(np.array(list(numbers), values.dtype), values)]


def padded(values: Plane, frame: Frame, padding: int) -> Plane:
    """Of `sampled` values."""
    _, _, (left, top, width, height), canvas = frame.placement
    whole = np.full(canvas[::-1], padding, values.dtype)
    whole[top : top + height, left : left + width] = values
    return whole


def as_png(values: Plane, frame: Frame, padding: int) -> bytes:
    """Of `sampled` values. It is grey, since decoders turn a palette into colours."""
    import imagecodecs

    whole = padded(values, frame, padding)
    settings = imagecodecs.PNG
    return bytes(
        imagecodecs.png_encode(whole, strategy=settings.STRATEGY.RLE, filter=settings.FILTER.UP)
    )


def stored_mask(data: bytes, size: Size, dtype: str) -> Plane:
    """A mask of a record. Raises Rejected if it is not as its image and the manifest say."""
    mask = read_mask(data)
    if mask.size != size or mask.values.dtype != dtype or mask.palette is not None:
        raise Rejected(
            f"a mask is {mask.size[0]}×{mask.size[1]} of {mask.values.dtype}, but should be "
            f"{size[0]}×{size[1]} of grey {dtype}"
        )
    return mask.values
