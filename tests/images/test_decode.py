import io
import struct
import zlib

import cv2
import numpy as np
import pytest
import tensorflow as tf
from PIL import Image, ImageOps

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.decode_any import decode_upright
from beam_pipeline.job import ImageOptions
from tests.support.making import encoded, exif, picture, stored_as
from tests.support.pictures import convert_image, distance, raw

PIXELS = picture(1, 48, 80)
NOISY = np.random.default_rng(0).integers(0, 256, (96, 128, 3), np.uint8)
JPEG = encoded(NOISY)


def as_tensorflow_sees_it(data):
    result = convert_image(data, ImageOptions())
    if result.format == "jpeg":
        pixels = tf.io.decode_jpeg(result.data, dct_method="INTEGER_ACCURATE").numpy()
    else:
        pixels = tf.io.decode_png(result.data).numpy()
    assert pixels.shape == (*result.placement.canvas[::-1], 3)
    return pixels


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_photos_come_out_upright(kind, orientation):
    data = encoded(stored_as(PIXELS, orientation), kind, exif=exif(orientation), lossless=True)
    assert (
        distance(np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(data)))), PIXELS).mean()
        < 4
    )
    for pixels in (raw(data), as_tensorflow_sees_it(data), decode_upright(data, None)):
        assert distance(pixels, PIXELS).mean() <= (4 if kind == "JPEG" else 0)


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        ("PNG", "P", {}),
        ("PNG", "1", {}),
        ("BMP", "RGB", {}),
        ("BMP", "P", {}),
        ("TIFF", "CMYK", {"compression": "tiff_lzw"}),
        ("GIF", "P", {"save_all": True, "append_images": [Image.new("P", (80, 48))]}),
        ("WEBP", "RGB", {"save_all": True, "append_images": [Image.new("RGB", (80, 48))]}),
    ],
)
def test_formats_and_modes(kind, mode, options):
    data = encoded(Image.fromarray(PIXELS).convert(mode), kind, **options)
    expected = np.asarray(Image.open(io.BytesIO(data)).convert("RGB"))
    assert distance(raw(data), expected).max() == 0
    assert distance(as_tensorflow_sees_it(data), expected).mean() < 2
    assert distance(raw(data, color="gray"), decode_upright(data, 1)).max() == 0


@pytest.mark.parametrize("kind", ["PNG", "WEBP", "TIFF"])
def test_alpha_is_blended_onto_white(kind):
    rgba = np.array([[[200, 0, 100, 0], [200, 0, 100, 128], [200, 0, 100, 255]]], np.uint8)
    data = encoded(rgba, kind, lossless=True)
    expected = [[[255, 255, 255], [227, 127, 177], [200, 0, 100]]]
    assert raw(data).tolist() == as_tensorflow_sees_it(data).tolist() == expected


@pytest.mark.parametrize("kind", ["PNG", "TIFF"])
def test_16_bits_are_scaled(kind):
    data = encoded(np.array([[0, 257, 300, 32896, 65535]], np.uint16), kind)
    assert raw(data, color="gray").ravel().tolist() == [0, 1, 1, 128, 255]


def test_valid_files_that_need_no_change_are_passed_through():
    for data in (JPEG, encoded(PIXELS, "PNG")):
        assert convert_image(data, ImageOptions()).data == data
        assert convert_image(data, ImageOptions(color="gray")).data != data
    assert convert_image(JPEG, ImageOptions(height=96, width=128)).data == JPEG


PROGRESSIVE = encoded(NOISY, progressive=True)
TABLES = JPEG.index(b"\xff\xdb")
LAST_SCAN = PROGRESSIVE.rindex(b"\xff\xc4")


@pytest.mark.parametrize(
    ("valid", "flawed", "flaw"),
    [
        (JPEG, JPEG[:-2], "no end marker"),
        (PROGRESSIVE, PROGRESSIVE[:-2], "no end marker"),
        (JPEG, JPEG[:TABLES] + b"junk" + JPEG[TABLES:], "stray bytes"),
        (JPEG, JPEG[:-2] + bytes(100) + JPEG[-2:], "stray bytes"),
        (JPEG, JPEG[:-2] + b"some stray bytes" + JPEG[-2:], "stray bytes"),
        (PROGRESSIVE, PROGRESSIVE[:LAST_SCAN] + b"x" * 30 + PROGRESSIVE[LAST_SCAN:], "stray bytes"),
        (JPEG, JPEG + b"a trailer, as phones add", None),
    ],
    ids=range(7),
)
def test_harmless_flaws_are_repaired_without_loss(valid, flawed, flaw, capfd):
    result = convert_image(flawed, ImageOptions())
    assert result.repaired == flaw
    assert convert_image(result.data, ImageOptions()).repaired is None
    assert np.array_equal(as_tensorflow_sees_it(flawed), raw(valid))
    assert "JPEG" not in capfd.readouterr().err


def png_header(width, height):
    def chunk(kind, body):
        return (
            struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))
        )

    header = chunk(b"IHDR", struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0))
    return b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", b"") + chunk(b"IEND", b"")


FRAME = JPEG.index(b"\xff\xc0")
PNG = encoded(NOISY, "PNG")
BMP = encoded(NOISY, "BMP")


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"plain text", "not a JPEG"),
        (JPEG[:100], "ends early"),
        (JPEG[: len(JPEG) // 2], "ends early"),
        (JPEG[: len(JPEG) // 2] + b"\xff\xd9", "ends early"),
        (JPEG[:TABLES] + b"junk" + JPEG[TABLES : len(JPEG) // 2] + b"\xff\xd9", "ends early"),
        (PROGRESSIVE[:LAST_SCAN], "ends early"),
        (JPEG[:3000] + bytes(1024) + JPEG[4024:], "corrupt|damaged"),
        (JPEG[: FRAME + 5] + b"\xfd\xe8\xfd\xe8" + JPEG[FRAME + 9 :], "65000×65000, over"),
        (png_header(50_000, 50_000), "50000×50000, over"),
        (BMP[:18] + struct.pack("<II", 40_000, 40_000) + BMP[26:], "over"),
        (PNG[:-40], "ends early"),
        (PNG[:999] + b"?" + PNG[1000:], "CRC"),
        (BMP[:5000], "cannot be decoded"),
        (encoded(NOISY, "WEBP")[:900], "cannot be decoded"),
        (encoded(NOISY, "GIF")[:3000], "cannot be decoded"),
        (encoded(np.ones((4, 4), np.float32), "TIFF"), "range is unknown"),
    ],
    ids=range(18),
)
def test_rejections(data, reason):
    with pytest.raises(Rejected, match=reason):
        convert_image(data, ImageOptions())


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "BMP", "TIFF", "GIF", "PPM", "AVIF"])
@pytest.mark.filterwarnings("ignore")
def test_random_damage_never_crashes(kind):
    chance, valid, rejected = np.random.default_rng(0), encoded(PIXELS, kind), 0
    for _ in range(150):
        data = bytearray(valid)
        for at in chance.integers(0, min(len(data), 700), 3):
            data[at] = chance.integers(256)
        try:
            convert_image(bytes(data), ImageOptions(height=8, width=8))
        except Rejected:
            rejected += 1
    assert rejected


def reference(path):
    """Returns Pillow's image, with 16 bits scaled and transparency blended by this test."""
    if path.name == "rgb32bf.bmp":  # Pillow cannot read it; this file has the same image
        path = path.with_name("rgb24.bmp")
    image = ImageOps.exif_transpose(Image.open(path))
    key = image.info.get("transparency")
    if path.name.startswith(("tbbn2c16", "tbgn2c16", "tbbn0g04", "tbwn0g16")):
        # Pillow misses colour keys at these depths. The key is the colour of the corner.
        values = np.asarray(image.convert("RGB") if image.mode != "I;16" else image)
        values = values if values.ndim == 3 else np.dstack([values] * 3)
        clear = (values == values[0, 0]).all(axis=2, keepdims=True)
        return np.where(clear, 255, values >> 8 * (values.itemsize - 1))
    if image.mode == "I;16":
        assert key is None
        return np.dstack([np.asarray(image) >> 8] * 3)
    white = Image.new("RGBA", image.size, "white")
    return np.asarray(Image.alpha_composite(white, image.convert("RGBA")).convert("RGB"))


@pytest.mark.slow
def test_public_samples_match_pillow(samples):
    """Raw and PNG output within 1 of 255; a JPEG encoded anew within 3 on average."""
    paths = [path for path in (samples / "images").rglob("*.*") if path.name != "testorig12.jpg"]
    assert len(paths) > 200
    for path in paths:
        data, expected = path.read_bytes(), reference(path)
        assert distance(raw(data), expected).max() <= 1, path
        for bits in (8, 16):
            assert np.array_equal(decode_upright(data, 3, bits), raw(data, bits=bits)), path
            gray = raw(data, bits=bits, color="gray")
            assert np.array_equal(decode_upright(data, 1, bits), gray), path
        stored = distance(as_tensorflow_sees_it(data), expected)
        assert stored.mean() < 3 if path.suffix == ".jpg" else stored.max() <= 1, path
    with pytest.raises(Rejected, match="12 bits"):
        raw((samples / "images/mozjpeg/testorig12.jpg").read_bytes())


@pytest.mark.parametrize("name", ["linear", "area", "cubic", "nearest"])
def test_named_interpolations_are_exactly_opencvs(name):
    full = cv2.imdecode(np.frombuffer(JPEG, np.uint8), cv2.IMREAD_COLOR)
    expected = cv2.resize(full, (20, 10), interpolation=getattr(cv2, f"INTER_{name.upper()}"))
    assert np.array_equal(raw(JPEG, height=10, width=20, color="bgr", interpolation=name), expected)


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_auto_does_not_alias(kind):
    data = encoded(np.random.default_rng(0).integers(0, 256, (601, 803, 3), np.uint8), kind)
    area = raw(data, height=50, width=70, interpolation="area")
    linear = raw(data, height=50, width=70, interpolation="linear")
    assert distance(raw(data, height=50, width=70), area).mean() < distance(linear, area).mean() / 4


def test_resize_modes():
    data = encoded(PIXELS, "PNG")
    assert np.array_equal(raw(data, height=48, width=40, resize="crop"), PIXELS[:, 20:60])
    padded = raw(data, height=60, width=80, resize="pad")
    assert np.array_equal(padded[6:54], PIXELS) and not padded[:6].any() and not padded[54:].any()
    assert raw(data, height=40, width=40, resize="fit").shape == (24, 40, 3)
