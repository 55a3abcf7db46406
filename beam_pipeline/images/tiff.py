"""Decodes TIFF. tifffile gives a page's samples, and this module interprets them as colours."""

import io
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.images import pillow
from beam_pipeline.images.arrays import as_stored, upright
from beam_pipeline.images.bit_depth import Samples, to_depth
from beam_pipeline.images.formats import ImageHeader, check_size, rejecting

# Each note completes a warning that starts with a count, such as "3 images".
_SEVERAL_PAGES_NOTE = "with several TIFF pages, of which only the first is used"
_EXTRA_BANDS_NOTE = "with further TIFF bands, which are left out (to keep them, give --bands all)"


# How many bands hold the colour, for each supported colour model ("photometric interpretation").
_COLOR_BANDS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    **dict.fromkeys((PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_MODELS = {PHOTOMETRIC.MINISWHITE: "negative", PHOTOMETRIC.SEPARATED: "cmyk"}
_MAX_PREVIEWS = 64  # how many pages are skipped in search of the image
_ENDS_EARLY = "the TIFF's data ends early: the file is cut short or damaged"

# tifffile would log odd tags that make no difference to the image, and without the file's name.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@contextmanager
def _first_page(data: bytes) -> Iterator[tuple[Any, bool]]:
    """Opens a TIFF, and yields its first page and whether the file holds further images.

    Previews and masks do not count as pages. The page's size has been checked.
    """
    with rejecting("tiff"), tifffile.TiffFile(io.BytesIO(data), is_lsm=False) as file:
        file.pages.useframes = False
        pages: list[Any] = []
        for number, page in enumerate(file.pages):
            if not (page.is_reduced or page.is_mask):  # type: ignore[union-attr]
                pages.append(page)
            if len(pages) == 2 or number == _MAX_PREVIEWS:
                break
        if not pages and not file.pages:
            raise Rejected("the TIFF has no page: it is cut short or damaged")
        first = pages[0] if pages else file.pages.first
        if not pages and first.subifds:
            raise Rejected("the TIFF's page is only a preview, as in a camera's raw file")
        check_size(first.imagewidth, first.imagelength)
        if _sample_bytes(first) > limits.MAX_SAMPLE_BYTES:
            raise Rejected(f"the TIFF's samples take over {limits.MAX_SAMPLE_BYTES:,} bytes")
        # ImageJ and tifffile may describe a whole stack in the first page alone.
        is_stack = (file.imagej_metadata or {}).get("images", 1) > 1
        is_stack |= '"truncated": true' in first.description
        yield first, len(pages) > 1 or first.imagedepth > 1 or is_stack


def _sample_bytes(page: Any) -> int:
    """Returns the bytes that decoding a page takes. One tile may be larger than the image."""
    bands = page.samplesperpixel * page.imagedepth * max(1, page.tiledepth)
    area = max(page.imagewidth * page.imagelength, page.tilewidth * page.tilelength)
    bytes_per_sample = (_bits_per_sample(page) + 7) // 8
    return area * bands * bytes_per_sample


def _bits_per_sample(page: Any) -> int:
    """Returns a page's bit depth. tifffile widens bands of unequal depths, as in RGB 565, to 8."""
    return 8 if isinstance(page.bitspersample, tuple) else page.bitspersample


def read_header(data: bytes) -> ImageHeader:
    """Returns the size and bit depth of a TIFF's first page, without decoding it."""
    with _first_page(data) as (page, _):
        is_palette = page.photometric == PHOTOMETRIC.PALETTE
        bits = 8 if is_palette else _bits_per_sample(page)
        size = page.imagewidth, page.imagelength
        return ImageHeader(*size, bits, _sample_bytes(page), _orientation(page))


def _orientation(page: Any) -> int:
    orientation = page.tags.valueof("Orientation")
    return int(orientation) if orientation in range(1, 9) else 1


def read_samples(data: bytes) -> Samples:
    """Decodes the colour and alpha bands of a TIFF's first page, and notes what is left out."""
    with _first_page(data) as (page, has_more_pages):
        _check_strips(page, len(data))
        photometric = _photometric(page)
        used_bands = _COLOR_BANDS[photometric]
        alpha_band = _alpha_band(page, used_bands)
        orientation = _orientation(page)
        if _needs_libtiff(page, photometric):
            samples = _read_with_libtiff(data, page, orientation)
        else:
            samples = _read_with_tifffile(page, photometric, alpha_band)
            samples = samples._replace(orientation=orientation)
            if alpha_band is not None:
                used_bands += 1

        notes = []
        if has_more_pages:
            notes.append(_SEVERAL_PAGES_NOTE)
        if page.samplesperpixel > used_bands:
            notes.append(_EXTRA_BANDS_NOTE)
        return samples._replace(notes=tuple(notes))


def read_bands(data: bytes) -> Samples:
    """Decodes every band of a TIFF's first page as it is stored. A palette or YCbCr becomes RGB."""
    with _first_page(data) as (page, has_more_pages):
        if page.photometric == PHOTOMETRIC.PALETTE or _needs_libtiff(page, page.photometric):
            return read_samples(data)
        _check_strips(page, len(data))
        notes = (_SEVERAL_PAGES_NOTE,) if has_more_pages else ()
        return _stored_bands(page)._replace(orientation=_orientation(page), notes=notes)


def _stored_bands(page: Any) -> Samples:
    if page.dtype is None or page.dtype.kind not in "buif":
        raise Rejected("the TIFF's samples are complex numbers, or of an unknown kind")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, rows, columns, samples
    values = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    bits = _bits_per_sample(page)
    if bits == 1:
        values = values.astype(np.uint8)
    has_known_range = values.dtype.kind == "u" and bits <= 16
    return Samples(values, 2**bits - 1 if has_known_range else None)


def _check_strips(page: Any, file_size: int) -> None:
    """Rejects a page whose strips or tiles are missing, which tifffile would leave black.

    A strip of no bytes at all is meant to be black, and passes.
    """
    offsets, sizes = page.dataoffsets, page.databytecounts
    if page.is_contiguous:  # then tifffile reads by the image's size, and notices an early end
        return
    lists_all_strips = min(len(offsets), len(sizes)) >= np.prod(page.chunked) and any(sizes)
    strip_ends = (offset + size for offset, size in zip(offsets, sizes, strict=False))
    if not lists_all_strips or any(end > file_size for end in strip_ends):
        raise Rejected(_ENDS_EARLY)


def _check_ycbcr_size(page: Any, file_size: int) -> None:
    """Rejects uncompressed YCbCr that is cut short, since libtiff would invent the missing rows."""
    x_subsampling, y_subsampling = page.tags.valueof("YCbCrSubSampling", (2, 2))
    bytes_per_pixel = 1 + 2 / (x_subsampling * y_subsampling)
    strips = zip(page.dataoffsets, page.databytecounts, strict=False)
    bytes_present = sum(max(0, min(size, file_size - offset)) for offset, size in strips)
    if bytes_present < page.imagewidth * page.imagelength * bytes_per_pixel:
        raise Rejected(_ENDS_EARLY)


def _photometric(page: Any) -> Any:
    """Returns a page's colour model, inferred if need be. Rejects an unsupported one."""
    photometric = page.photometric
    if "PhotometricInterpretation" not in page.tags and _bits_per_sample(page) > 1:
        photometric = PHOTOMETRIC.RGB if page.samplesperpixel > 2 else PHOTOMETRIC.MINISBLACK
    if photometric not in _COLOR_BANDS:
        name = getattr(photometric, "name", photometric)
        raise Rejected(f"the TIFF has the colour model {name}; save it as RGB or gray")
    if photometric == PHOTOMETRIC.SEPARATED and page.tags.valueof("InkSet", 1) != 1:
        raise Rejected("the TIFF has other inks than CMYK; save it as RGB or gray")
    if page.samplesperpixel < _COLOR_BANDS[photometric]:
        if photometric == PHOTOMETRIC.YCBCR and page.samplesperpixel == 1:
            return PHOTOMETRIC.MINISBLACK
        raise Rejected(f"the TIFF has too few bands for its colour model, {photometric.name}")
    return photometric


def _alpha_band(page: Any, color_bands: int) -> int | None:
    """Returns the index of the band that holds alpha, or None if there is none."""
    if (page.photometric, page.samplesperpixel, page.extrasamples) == (PHOTOMETRIC.RGB, 4, ()):
        return 3  # OpenCV writes alpha without declaring it
    extra_bands = page.extrasamples[: page.samplesperpixel - color_bands]
    for band, meaning in enumerate(extra_bands, color_bands):
        if meaning != EXTRASAMPLE.UNSPECIFIED:
            return band
    return None


def _read_with_tifffile(page: Any, photometric: Any, alpha_band: int | None) -> Samples:
    """Decodes a page's colour bands and its alpha band. Palettes and Lab become RGB."""
    color_bands, stored = _COLOR_BANDS[photometric], _stored_bands(page)
    if alpha_band is None:
        values = stored.values[..., :color_bands]
    else:
        values = stored.values[..., [*range(color_bands), alpha_band]]
    samples = Samples(np.ascontiguousarray(values), stored.white, keeps_high_byte=color_bands > 1)
    if photometric == PHOTOMETRIC.PALETTE:
        return _from_palette(samples, page.colormap)
    if photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        return _from_lab(samples, is_signed=photometric == PHOTOMETRIC.CIELAB)
    meanings = dict(enumerate(page.extrasamples, color_bands))
    is_premultiplied = alpha_band is not None and meanings.get(alpha_band) == EXTRASAMPLE.ASSOCALPHA
    model = _MODELS.get(photometric, "rgb")
    return samples._replace(model=model, is_premultiplied=is_premultiplied)


def _from_palette(samples: Samples, colormap: NDArray[Any] | None) -> Samples:
    """Converts palette indexes, and any alpha, to 8-bit RGB."""
    if colormap is None:
        raise Rejected("the TIFF is damaged: it lacks its palette")
    # A palette has 16 bits, but some programs put 8 in it.
    colors = (colormap >> 8 if colormap.max() > 255 else colormap).T.astype(np.uint8)
    scaled, _ = to_depth(samples, 8)
    indexes, alpha = samples.values[..., 0], scaled[..., 1:]
    return Samples(np.dstack([colors[indexes], alpha]), 255)


def _from_lab(samples: Samples, is_signed: bool) -> Samples:
    """Converts Lab samples, and any alpha, to 8-bit RGB. `is_signed` is about a and b."""
    if samples.white not in (255, 65535):
        raise Rejected("the TIFF has Lab colours of an unusual depth; save it as RGB")
    values, _ = to_depth(samples, 8)
    lab, alpha = values[..., :3], values[..., 3:]
    if not is_signed:
        lab = lab ^ np.array([0, 128, 128], np.uint8)  # flipping the top bit subtracts 128
    return Samples(np.dstack([pillow.lab_to_rgb(lab), alpha]), 255)


def _needs_libtiff(page: Any, photometric: Any) -> bool:
    """Returns whether a page is beyond tifffile, which leaves YCbCr and some old compressions."""
    if photometric == PHOTOMETRIC.YCBCR or page.compression == COMPRESSION.OJPEG:
        return True
    if page.compression == COMPRESSION.JPEG and photometric != PHOTOMETRIC.RGB:
        return page.shaped[-1] == 3 and not page.is_jfif  # it would take these bands for YCbCr
    return page.compression not in tifffile.TIFF.DECOMPRESSORS


def _read_with_libtiff(data: bytes, page: Any, orientation: int) -> Samples:
    """Decodes a page with libtiff, and undoes the orientation that it applies on its own."""
    if _bits_per_sample(page) > 8:
        raise Rejected(
            "the TIFF has over 8 bits in YCbCr or in a rare compression; save it as plain RGB"
        )
    if page.compression != COMPRESSION.NONE:
        image = pillow.open_image(data)
        image.seek(page.index)
        samples = pillow.samples_of(image)  # Pillow has rotated these upright
        stored = as_stored(samples.values, orientation)
        return samples._replace(values=stored, orientation=orientation)
    _check_ycbcr_size(page, len(data))
    # Pillow takes uncompressed YCbCr for RGB. This call mirrors the image, but never rotates it.
    mirrored = imagecodecs.tiff_decode(data, page.index, asrgb=True)[..., :3]
    mirroring = (orientation - 1) % 4 + 1  # 5 to 8 are treated as 1 to 4
    return Samples(upright(mirrored, mirroring), 255, orientation)
