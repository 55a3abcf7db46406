import io
import struct

import numpy as np
import pytest
import tifffile
from PIL import Image

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from tests.support.making import encoded, picture, stored_as
from tests.support.pictures import convert_image, distance, notes, raw, tiff

PIXELS = picture(2, 32, 48)
PIXELS_16_BIT = np.random.default_rng(0).integers(0, 65536, (32, 48, 3), np.uint16)


def with_tags(data, **values):
    with tifffile.TiffFile(buffer := io.BytesIO(data)) as file:
        for name, value in values.items():
            file.pages.first.tags[name].overwrite(value)
    return buffer.getvalue()


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "zstd"])
@pytest.mark.parametrize("planes", ["contig", "separate"])
@pytest.mark.parametrize(
    "layout", [{"rowsperstrip": 5}, {"tile": (16, 32)}, {"bigtiff": True, "byteorder": ">"}]
)
def test_every_arrangement_gives_the_same_pixels(compression, planes, layout):
    for values, bits in ((PIXELS, 8), (PIXELS_16_BIT, 16)):
        stored = np.moveaxis(values, 2, 0) if planes == "separate" else values
        data = tiff(
            stored, photometric="rgb", planarconfig=planes, compression=compression, **layout
        )
        assert np.array_equal(raw(data, bits=bits), values)
        assert np.array_equal(decode_upright(data, None, stored_bits(data)), values)
        assert notes(data) == ""
    assert np.array_equal(raw(data), PIXELS_16_BIT >> 8)


@pytest.mark.parametrize("bits", [2, 4, 8, 10, 12, 14, 16])
def test_samples_are_scaled_by_their_declared_depth(bits):
    values = np.array([[0, 1, 2, 3]], "u1" if bits <= 8 else "u2") * ((2**bits - 1) // 3)
    data = tiff(values, bitspersample=bits, photometric="minisblack")
    assert raw(data, color="gray").ravel().tolist() == [0, 85, 170, 255]
    assert raw(data, color="gray", bits=16).ravel().tolist() == [0, 21845, 43690, 65535]
    negative = tiff(values, bitspersample=bits, photometric="miniswhite")
    assert raw(negative, color="gray").ravel().tolist() == [255, 170, 85, 0]


@pytest.mark.parametrize(
    ("mode", "compression"),
    [
        *(("1", name) for name in ("raw", "group3", "group4", "tiff_ccitt", "packbits")),
        *((mode, name) for mode in ("L", "RGB", "CMYK", "YCbCr") for name in ("jpeg", "tiff_lzw")),
        *((mode, "raw") for mode in ("P", "CMYK", "LAB")),
        ("LAB", "jpeg"),
    ],
)
def test_what_libtiff_writes_is_read_as_libtiff_reads_it(mode, compression):
    data = encoded(Image.fromarray(PIXELS).convert(mode), "TIFF", compression=compression)
    assert np.array_equal(raw(data), Image.open(io.BytesIO(data)).convert("RGB"))
    assert notes(data) == ""


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", ["raw", "tiff_lzw", "jpeg"])
def test_ycbcr_comes_out_as_upright_rgb(orientation, compression):
    image = stored_as(PIXELS, orientation).convert("YCbCr")
    data = encoded(image, "TIFF", compression=compression, tiffinfo={274: orientation})
    assert distance(raw(data), PIXELS).mean() < 3
    assert convert_image(data, ImageOptions()).orientation == orientation


def test_inks_palettes_and_lab():
    inks = np.array([[[0, 0, 0, 0], [65535, 0, 0, 0], [0, 0, 0, 65535]]], np.uint16)
    data = tiff(inks, photometric="separated")
    assert raw(data).tolist() == [[[255, 255, 255], [0, 255, 255], [0, 0, 0]]]
    for scale in (257, 1):
        colors = np.zeros((3, 256), np.uint16)
        colors[:, 1] = np.array([200, 100, 50]) * scale
        data = tiff(np.array([[1, 0]], np.uint8), photometric="palette", colormap=colors)
        assert raw(data).tolist() == [[[200, 100, 50], [0, 0, 0]]]
    rust = np.array([[[138, 38, 46]]], np.uint8)
    for data in (
        tiff(rust, photometric="cielab"),
        tiff(rust.astype(np.uint16) << 8, photometric="cielab"),
        tiff(rust + np.array([0, 128, 128], np.uint8), photometric="icclab"),
    ):
        assert distance(raw(data), np.array([[[200, 100, 50]]])).max() <= 2


@pytest.mark.parametrize("scale", [np.uint8(1), np.uint16(257)])
def test_both_kinds_of_alpha(scale):
    for kind, color in (("unassalpha", [200, 0, 100]), ("assocalpha", [40, 0, 20])):
        values = np.array([[[*color, 51]]], np.uint8) * scale
        data = tiff(values, photometric="rgb", extrasamples=[kind])
        assert raw(data).tolist() == [[[244, 204, 224]]]
        assert decode_upright(data, None).tolist() == [[[200, 0, 100, 51]]]


def test_further_pages_and_bands_are_noted_but_previews_are_not():
    pages = tiff(np.moveaxis(PIXELS, 2, 0), photometric="minisblack")
    stack = tiff(np.moveaxis(PIXELS, 2, 0), photometric="minisblack", truncate=True)
    bands = tiff(PIXELS, photometric="minisblack", planarconfig="contig")
    for data, word in ((pages, "pages"), (stack, "pages"), (bands, "bands")):
        assert np.array_equal(raw(data, color="gray"), PIXELS[..., :1])
        assert f"TIFF {word}" in notes(data)
    infrared = np.dstack([PIXELS, np.zeros_like(PIXELS[..., 0])])
    data = tiff(infrared, photometric="rgb", extrasamples=["unspecified"])
    assert np.array_equal(raw(data), PIXELS) and "TIFF bands" in notes(data)
    with tifffile.TiffWriter(buffer := io.BytesIO()) as writer:
        for step in (4, 1, 2):
            writer.write(PIXELS[::step, ::step], subfiletype=int(step > 1))
    assert np.array_equal(raw(buffer.getvalue()), PIXELS) and notes(buffer.getvalue()) == ""


ZIPPED = tiff(PIXELS_16_BIT, photometric="rgb", compression="zlib", rowsperstrip=8)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (ZIPPED[:-100], "ends early"),
        (tiff(PIXELS)[:-100], "cannot be decoded"),
        (with_tags(ZIPPED, ImageLength=64), "ends early"),
        (ZIPPED[:2000] + bytes(50) + ZIPPED[2050:], "cannot be decoded"),
        (b"II*\0" + struct.pack("<I", 5000), "no page"),
        (with_tags(ZIPPED, ImageWidth=60_000, ImageLength=60_000), "60000×60000, over"),
        (with_tags(ZIPPED, ImageWidth=9000, ImageLength=9000, SamplesPerPixel=200), "take over"),
        (with_tags(tiff(PIXELS, tile=(16, 16)), TileWidth=2**20, TileLength=2**20), "take over"),
        (tiff(PIXELS[..., 0], photometric="cfa"), "colour model CFA"),
        (tiff(np.ones((4, 5), np.complex64)), "complex"),
        (tiff(np.ones((4, 5), np.int16)), "int16 samples.*--value-range"),
        (tiff(np.ones((4, 5), np.uint32)), "uint32 samples.*--value-range"),
    ],
    ids=range(12),
)
def test_rejections(data, reason):
    with pytest.raises(Rejected, match=reason):
        raw(data)
