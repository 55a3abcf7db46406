"""TIFF. tifffile gives a page's numbers, and this module says what they mean."""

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
from beam_pipeline.images.arrays import upright
from beam_pipeline.images.bit_depth import Samples, to_depth
from beam_pipeline.images.formats import ImageHeader, check_size, rejecting

# These follow "3 images" in a warning.
_PAGES = "with several TIFF pages, of which only the first is used"
_BANDS = "with further TIFF bands, which are left out (only the gray or colour bands are used)"

_COLOR_BANDS = {
    **dict.fromkeys((PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.PALETTE), 1),
    **dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR), 3),
    **dict.fromkeys((PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB), 3),
    PHOTOMETRIC.SEPARATED: 4,
}
_MODELS = {PHOTOMETRIC.MINISWHITE: "negative", PHOTOMETRIC.SEPARATED: "cmyk"}
_MOST_PREVIEWS = 64
_ENDS_EARLY = "the TIFF's data ends early: the file is cut short or damaged"

# It would log, without a file's name, of odd tags that make no difference to the image.
logging.getLogger("tifffile").setLevel(logging.CRITICAL)


@contextmanager
def _first_page(data: bytes) -> Iterator[tuple[Any, bool]]:
    """The first page that is no preview or mask, with its size checked; and if there are more."""
    with rejecting("tiff"), tifffile.TiffFile(io.BytesIO(data), is_lsm=False) as file:
        file.pages.useframes = False
        pages: list[Any] = []
        for number, page in enumerate(file.pages):
            if not (page.is_reduced or page.is_mask):  # type: ignore[union-attr]
                pages.append(page)
            if len(pages) == 2 or number == _MOST_PREVIEWS:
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
    bands = page.samplesperpixel * page.imagedepth * max(1, page.tiledepth)
    area = max(page.imagewidth * page.imagelength, page.tilewidth * page.tilelength)
    return area * bands * -(-_bits(page) // 8)


def _bits(page: Any) -> int:
    """tifffile widens bands of unequal depths, as in RGB 565, to 8 bits."""
    return 8 if isinstance(page.bitspersample, tuple) else page.bitspersample


def read_header(data: bytes) -> ImageHeader:
    with _first_page(data) as (page, _):
        is_palette = page.photometric == PHOTOMETRIC.PALETTE
        bits = 8 if is_palette else _bits(page)
        return ImageHeader(page.imagewidth, page.imagelength, bits, _sample_bytes(page))


def read_samples(data: bytes) -> Samples:
    with _first_page(data) as (page, has_more):
        _check_strips(page, len(data))
        photometric = _photometric(page)
        count = _COLOR_BANDS[photometric]
        alpha = _alpha_band(page, count)
        orientation = page.tags.valueof("Orientation")
        orientation = int(orientation) if orientation in range(1, 9) else 1
        if _needs_libtiff(page, photometric):
            samples, alpha = _with_libtiff(data, page, orientation), None
        else:
            samples = _interpreted(page, photometric, alpha)._replace(orientation=orientation)
        has_bands = page.samplesperpixel > count + (alpha is not None)
        return samples._replace(notes=(_PAGES,) * has_more + (_BANDS,) * has_bands)


def _check_strips(page: Any, size: int) -> None:
    """tifffile leaves black what is missing. A strip of no bytes at all is meant to be so."""
    offsets, counts = page.dataoffsets, page.databytecounts
    if page.is_contiguous:  # then tifffile reads by the image's size, and notices an early end
        return
    is_listed = min(len(offsets), len(counts)) >= np.prod(page.chunked) and any(counts)
    if not is_listed or any(at + count > size for at, count in zip(offsets, counts, strict=False)):
        raise Rejected(_ENDS_EARLY)


def _check_uncompressed(page: Any, size: int) -> None:
    """Of YCbCr, where libtiff would make up the missing rows."""
    across, down = page.tags.valueof("YCbCrSubSampling", (2, 2))
    needed = page.imagewidth * page.imagelength * (1 + 2 / (across * down))
    strips = zip(page.dataoffsets, page.databytecounts, strict=False)
    if sum(max(0, min(count, size - at)) for at, count in strips) < needed:
        raise Rejected(_ENDS_EARLY)


def _photometric(page: Any) -> Any:
    photometric = page.photometric
    if "PhotometricInterpretation" not in page.tags and _bits(page) > 1:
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


def _alpha_band(page: Any, count: int) -> int | None:
    if (page.photometric, page.samplesperpixel, page.extrasamples) == (PHOTOMETRIC.RGB, 4, ()):
        return 3  # OpenCV writes alpha without declaring it
    extras = enumerate(page.extrasamples[: page.samplesperpixel - count], count)
    return next((band for band, kind in extras if kind != EXTRASAMPLE.UNSPECIFIED), None)


def _interpreted(page: Any, photometric: Any, alpha: int | None) -> Samples:
    count, bits = _COLOR_BANDS[photometric], _bits(page)
    if page.dtype is None or page.dtype.kind not in "buif":
        raise Rejected("the TIFF's samples are complex numbers, or of an unknown kind")
    planes = page.asarray(squeeze=False, maxworkers=1)[:, 0]  # planes, rows, columns, samples
    values = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    values = values[..., :count] if alpha is None else values[..., [*range(count), alpha]]
    values = np.ascontiguousarray(values, np.uint8 if bits == 1 else None)
    is_measured = values.dtype.kind == "u" and bits <= 16
    samples = Samples(values, 2**bits - 1 if is_measured else None, keeps_high_byte=count > 1)
    if photometric == PHOTOMETRIC.PALETTE:
        return _from_palette(samples, page.colormap)
    if photometric in (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB):
        return _from_lab(samples, is_signed=photometric == PHOTOMETRIC.CIELAB)
    kinds = dict(enumerate(page.extrasamples, count))
    return samples._replace(
        model=_MODELS.get(photometric, "rgb"),
        is_premultiplied=alpha is not None and kinds.get(alpha) == EXTRASAMPLE.ASSOCALPHA,
    )


def _from_palette(samples: Samples, colormap: NDArray[Any] | None) -> Samples:
    if colormap is None:
        raise Rejected("the TIFF is damaged: it lacks its palette")
    # A palette has 16 bits, but some programs put 8 in it.
    colors = (colormap >> 8 if colormap.max() > 255 else colormap).T.astype(np.uint8)
    alpha = to_depth(samples, 8)[0][..., 1:]
    return Samples(np.dstack([colors[samples.values[..., 0]], alpha]), 255)


def _from_lab(samples: Samples, is_signed: bool) -> Samples:
    if samples.white not in (255, 65535):
        raise Rejected("the TIFF has Lab colours of an unusual depth; save it as RGB")
    values = to_depth(samples, 8)[0]
    lab = values[..., :3] ^ np.array([0, 0, 0] if is_signed else [0, 128, 128], np.uint8)
    return Samples(np.dstack([pillow.lab_to_rgb(lab), values[..., 3:]]), 255)


def _needs_libtiff(page: Any, photometric: Any) -> bool:
    """tifffile leaves YCbCr to its caller, and lacks some old compressions."""
    if photometric == PHOTOMETRIC.YCBCR or page.compression == COMPRESSION.OJPEG:
        return True
    if page.compression == COMPRESSION.JPEG and photometric != PHOTOMETRIC.RGB:
        return page.shaped[-1] == 3 and not page.is_jfif  # it would take these bands for YCbCr
    return page.compression not in tifffile.TIFF.DECOMPRESSORS


def _with_libtiff(data: bytes, page: Any, orientation: int) -> Samples:
    if _bits(page) > 8:
        raise Rejected("the TIFF has deep YCbCr or a rare compression; save it as plain RGB")
    if page.compression != COMPRESSION.NONE:
        image = pillow.open_image(data)
        image.seek(page.index)
        samples = pillow.samples_of(image)  # which Pillow has turned upright
        stored = upright(samples.values, {6: 8, 8: 6}.get(orientation, orientation))
        return samples._replace(values=stored, orientation=orientation)
    _check_uncompressed(page, len(data))
    # Pillow takes uncompressed YCbCr for RGB. This call mirrors the image, but never turns it.
    mirrored = imagecodecs.tiff_decode(data, page.index, asrgb=True)[..., :3]
    return Samples(upright(mirrored, (orientation - 1) % 4 + 1), 255, orientation)
