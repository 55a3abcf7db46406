"""Tests the trailers and metadata that a JPEG or PNG holds beside its image."""

import io

import numpy as np
import pytest
from PIL import Image, PngImagePlugin

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.options import ImageOptions
from tests.support.making import cli, encoded, examples
from tests.support.pictures import convert_image, raw

NOISY = np.random.default_rng(0).integers(0, 256, (64, 96, 3), np.uint8)
KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 2}]
STRIP = ImageOptions(strip_metadata=True)


def segment(marker, body):
    return bytes([0xFF, marker]) + (len(body) + 2).to_bytes(2) + body


def tags():
    block = Image.Exif()
    block[0x010E] = "secret"
    return block.tobytes()


def trailers():
    yield b"\0\0\0\x18ftypmp42" + encoded(NOISY[:16, :16]) + b"SEFT"
    for seed in range(25):
        yield b"\0\0\0\x18ftypmp42" + np.random.default_rng(seed).bytes(20_000)


@pytest.mark.parametrize("kind", KINDS)
def test_a_whole_jpeg_without_an_end_marker_is_repaired_whatever_follows(kind):
    valid = encoded(NOISY, **kind)
    for trailer in trailers():
        result = convert_image(valid[:-2] + trailer, ImageOptions())
        assert result.repaired and len(result.data) < len(valid) + 1000
        assert convert_image(result.data, ImageOptions()).repaired is None
        assert np.array_equal(raw(result.data), raw(valid))


@pytest.mark.parametrize("kind", KINDS)
def test_a_trailer_does_not_hide_an_early_end(kind):
    valid = encoded(NOISY, **kind)
    for trailer in trailers():
        with pytest.raises(Rejected):
            raw(valid[: len(valid) // 2] + trailer)


@pytest.mark.parametrize("kind", [*KINDS, {"keep_rgb": True}, {"icc_profile": b"a profile"}])
def test_a_stripped_jpeg_is_the_one_that_never_had_metadata(kind):
    bare = encoded(NOISY, **kind)
    data = encoded(NOISY, exif=tags(), xmp=b"secret", comment=b"secret", **kind)
    jfif = segment(0xE0, b"JFIF\0" + data[11:18] + b"\2\1secret")
    if data[6:10] == b"JFIF":
        data = data[:2] + jfif + data[20:]
    notes = [(0xE0, b"JFXX\0secret"), (0xE2, b"MPF\0secret"), (0xED, b"Photoshop 3.0\0secret")]
    scan = data.rindex(b"\xff\xda")
    data = data[:scan] + b"".join(segment(*note) for note in notes) + data[scan:] + bare
    assert convert_image(data, ImageOptions()).data == data
    assert convert_image(data, STRIP).data == bare


def test_a_stripped_png_is_the_one_that_never_had_metadata(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("Comment", "secret", zip=True)
    text.add_itxt("XML:com.adobe.xmp", "secret")
    text.add(b"prVt", b"secret", after_idat=True)
    data = encoded(NOISY, "PNG", pnginfo=text, exif=tags(), icc_profile=b"a profile") + b"secret"
    assert Image.open(io.BytesIO(data)).getexif()
    (source := tmp_path / "data").mkdir()
    (source / "a.png").write_bytes(data)
    cli("convert", source, tmp_path / "out", "--strip-metadata")
    (record,) = examples(tmp_path / "out")
    assert record["image"][0] == encoded(NOISY, "PNG", icc_profile=b"a profile")
