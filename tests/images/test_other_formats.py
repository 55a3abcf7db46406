"""PGM, PPM, AVIF and HEIC."""

import io
import os

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from beam_pipeline.core.errors import Rejected
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.images.formats import image_format
from tests.support.making import cli, encoded, examples, exif, picture, stored_as
from tests.support.pictures import distance, heic, notes, raw

PIXELS = picture(3, 64, 96)


@pytest.mark.parametrize("white", [3, 15, 255, 1023, 4095, 65535])
@pytest.mark.parametrize(("plain", "binary", "channels"), [(b"P2", b"P5", 1), (b"P3", b"P6", 3)])
def test_netpbm_is_scaled_by_its_greatest_value(white, plain, binary, channels):
    steps = np.arange(12).reshape(2, -1, channels) % 4
    values = steps * (white // 3)
    header = b"\n# a comment 1 2\n%d 2\n%d\n" % (values.shape[1], white)
    packed = values.astype("u1" if white < 256 else ">u2").tobytes()
    for data in (
        plain + header + " ".join(map(str, values.ravel())).encode() + b"\n",
        binary + header + packed,
        binary + header.replace(b"\n", b"\r\n") + packed,
    ):
        assert np.array_equal(raw(data)[..., :channels], steps * 85)
        assert np.array_equal(decode_upright(data, None, 16), steps * 21845)
        assert stored_bits(data) == (8 if white < 256 else 16)


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (b"P5 2 2 255\nabc", "ends early"),
        (b"P2 2 2 255\n1 2 3", "ends early"),
        (b"P5 2 2 255\nabcdefgh", "more data"),
        (b"P5 2 2 15\nabcd", "beyond"),
        (b"P2 2 1 255\n1 x", "words"),
        (b"P5 2 2 0\nabcd", "header"),
        (b"P6 90000 90000 255\n", "over"),
        (b"\0\0\0\x14ftypisom\0\0\0\0mp41", "video"),
        (encoded(PIXELS, "AVIF")[:-50], "AVIF cannot be decoded"),
        (heic(PIXELS)[:-500], "HEIC cannot be decoded"),
    ],
    ids=range(10),
)
def test_rejections(data, reason):
    with pytest.raises(Rejected, match=reason):
        raw(data)


def test_a_second_netpbm_image_is_noted_and_a_list_is_no_image():
    assert "several images" in notes(b"P5 1 1 255\na" * 2)
    assert image_format(b"P2 1\nP3 0\n") is None


@pytest.mark.parametrize("orientation", range(1, 9))
def test_avif_and_heic_come_out_upright(orientation):
    image, tags = stored_as(PIXELS, orientation), exif(orientation)
    for data in (encoded(image, "AVIF", exif=tags), heic(np.asarray(image), exif=tags)):
        assert distance(raw(data), PIXELS).mean() < 3
        assert np.array_equal(decode_upright(data, None), raw(data))


def test_avif_and_heic_keep_their_depth_and_alpha():
    levels = np.tile(np.arange(400, 464, dtype=np.uint16)[:, None, None], (1, 64, 3))
    for data in (imagecodecs.avif_encode(levels, 100, bitspersample=10), heic(levels << 6)):
        assert stored_bits(data) == 16
        assert np.array_equal(raw(data, bits=16, value_range=(0, 65535)), levels)
        assert distance(raw(data), levels / 1023 * 255).max() <= 0.5
    clear = np.dstack([PIXELS, np.zeros_like(PIXELS[..., 0])])
    for data in (encoded(clear, "AVIF"), heic(clear)):
        assert raw(data).min() == 255


def test_the_bands_of_a_heic_with_premultiplied_alpha_are_kept_as_stored():
    values = np.full((64, 64, 4), (60, 60, 60, 100), np.uint8)
    file = pillow_heif.from_bytes("RGBa", (64, 64), values.tobytes())
    file.save(buffer := io.BytesIO(), quality=-1, chroma=444)
    assert np.array_equal(raw(buffer.getvalue(), bands="all", band_count=4), values)
    assert np.array_equal(raw(buffer.getvalue(), bands="4"), values[..., 3:])


def test_an_animated_avif_gives_its_first_frame():
    data = encoded(PIXELS, "AVIF", save_all=True, append_images=[Image.new("RGB", (96, 64))])
    assert distance(raw(data), PIXELS).mean() < 3


@pytest.mark.slow
def test_heic_names_its_extra_and_is_read_once_that_is_installed(tmp_path):
    (source := tmp_path / "data").mkdir()
    (source / "a.heic").write_bytes(heic(PIXELS))
    (source / "b.jpg").write_bytes(encoded(PIXELS))
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['pillow_heif'] = None")
    path = os.pathsep.join([str(tmp_path), os.environ.get("PYTHONPATH", "")])
    without = {**os.environ, "PYTHONPATH": path}
    stopped = ("convert", source, tmp_path / "stopped", "--max-bad", "0")
    assert "HEIC, which needs the `heic` extra" in cli(*stopped, status=1, env=without).stderr
    assert "Wrote 2 records" in cli(*stopped).stdout
    finished = ("convert", source, tmp_path / "finished", "--max-bad", "1")
    assert "Wrote 1 record" in cli(*finished, env=without).stdout
    assert "up to date" in cli(*finished, env=without).stdout
    assert "lacks its HEIC images" in cli(*finished, status=2).stderr
    assert "Wrote 2 records" in cli(*finished, "--overwrite").stdout


def test_a_folder_of_them_converts(tmp_path):
    (source := tmp_path / "data").mkdir()
    (source / "a.ppm").write_bytes(encoded(PIXELS, "PPM"))
    (source / "b.avif").write_bytes(encoded(PIXELS, "AVIF"))
    (source / "c.HEIC").write_bytes(heic(PIXELS))
    cli("convert", source, tmp_path / "out")
    stored = [decode_upright(one["image"][0], 3) for one in examples(tmp_path / "out")]
    assert len(stored) == 3 and all(distance(one, PIXELS).mean() < 3 for one in stored)
