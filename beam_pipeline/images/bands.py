"""Reads an image as bands of numbers, to which no colour model and no alpha blending applies."""

import io
from typing import Any

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import counted
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images import array_file
from beam_pipeline.images.arrays import Pixels, upright
from beam_pipeline.images.bit_depth import BANDS, Samples, to_depth
from beam_pipeline.images.decode_any import jpeg_samples
from beam_pipeline.images.formats import format_of
from beam_pipeline.images.readers import read_samples


def read_bands(data: bytes, repairs: bool = True) -> Samples:
    """Decodes every band of a file. A palette becomes RGB. For `repairs`, see `jpeg.decode`."""
    file_format = format_of(data)
    if file_format == "tiff":
        from beam_pipeline.images import tiff

        samples = tiff.read_bands(data)
    elif file_format == "array":
        samples = array_file.read_bands(data)
    elif file_format == "jpeg":
        samples = jpeg_samples(data, None, repairs)
    else:
        samples = read_samples(data, file_format)
    is_inverted_dicom = file_format == "dicom" and samples.model == "negative"
    return samples if is_inverted_dicom else samples._replace(model=BANDS, is_premultiplied=False)


def chosen_bands(samples: Samples, options: ImageOptions) -> tuple[Pixels, tuple[str, ...]]:
    """Returns the upright bands of --bands in the depth of --bits, and warnings for the user."""
    count = samples.values.shape[2]
    if numbers := options.band_numbers:
        if max(numbers) > count:
            raise Rejected(f"it has {counted(count, 'band')}, but --bands names {max(numbers)}")
        samples = _with_only(samples, [number - 1 for number in numbers])
    elif count != options.band_count:
        raise Rejected(
            f"it has {counted(count, 'band')}, but the other images have {options.band_count}"
        )
    pixels, notes = to_depth(samples, options.bits, options.value_range)
    return upright(np.ascontiguousarray(pixels), samples.orientation), notes


def _with_only(samples: Samples, positions: list[int]) -> Samples:
    windowed = samples.windowed and _with_only(samples.windowed, positions)
    return samples._replace(values=samples.values[..., positions], windowed=windowed)


def as_tiff(pixels: NDArray[Any]) -> bytes:
    """Returns bands of any number and type as a TIFF file, from which `read_bands` gives them."""
    import tifffile

    file = io.BytesIO()
    layout: dict[str, Any] = {"planarconfig": "contig"} if pixels.shape[2] > 1 else {}
    values = pixels if layout else pixels[..., 0]
    tifffile.imwrite(file, values, photometric="minisblack", metadata=None, **layout)
    return file.getvalue()


def for_display(pixels: NDArray[Any]) -> Pixels:
    """Returns the first three bands, or else the first, as a gray or RGB image of 8 or 16 bits.

    Floats are stretched over their own range, and NaN is black.
    """
    shown = pixels[..., : 3 if pixels.shape[2] >= 3 else 1]
    if shown.dtype.kind == "f":
        finite = shown[np.isfinite(shown)].astype(np.float64)
        low, high = (finite.min(), finite.max()) if finite.size else (0, 0)
        shares = np.clip(np.nan_to_num((shown - low) / (high - low or 1)), 0, 1)
        shown = np.rint(255 * shares).astype(np.uint8)
    return np.ascontiguousarray(shown)
