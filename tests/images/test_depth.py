import json

import cv2
import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from beam_pipeline import UsageError, reader
from beam_pipeline.images.decode_any import decode_upright
from beam_pipeline.job import ImageOptions
from tests.support.making import cli, encoded, examples, picture
from tests.support.pictures import convert_image, notes, raw, tiff

TWELVE = np.array([[0, 1365, 2730, 4095]], np.uint16)
PIXELS_16_BIT = np.random.default_rng(0).integers(0, 65536, (9, 13, 3), np.uint16)


def png(values):
    return cv2.imencode(".png", values[..., ::-1] if values.ndim == 3 else values)[1].tobytes()


def folder_of(tmp_path, **files):
    (folder := tmp_path / "data").mkdir()
    for name, data in files.items():
        (folder / f"{name}.png").write_bytes(data)
    return folder


@pytest.mark.parametrize(
    ("values", "bounds"),
    [
        (TWELVE, (0, 4095)),
        (np.array([[-2000, 0, 1000, 3000]], np.int16), (-1000, 2000)),
        (np.array([[0, 10**6, 2 * 10**6, 2**32 - 1]], np.uint32), (0, 3e6)),
        (np.array([[-np.inf, 1 / 3, 2 / 3, 1]], np.float32), (0, 1)),
        (np.array([[0, 1, 2, 3]], np.float16), "0,3"),
    ],
)
def test_a_range_becomes_black_to_white(values, bounds):
    data, options = tiff(values), {"color": "gray", "value_range": bounds}
    assert raw(data, **options).ravel().tolist() == [0, 85, 170, 255]
    assert raw(data, bits=16, **options).ravel().tolist() == [0, 21845, 43690, 65535]
    assert notes(data, **options) == ""


def test_a_range_leaves_alpha_and_8_bit_images_alone():
    data = cv2.imencode(".png", np.array([[[0, 0, 4095, 13107]]], np.uint16))[1].tobytes()
    assert raw(data, value_range=(0, 4095)).tolist() == [[[255, 204, 204]]]
    for data in (encoded(picture()), encoded(picture(), "PNG")):
        assert np.array_equal(raw(data, value_range=(0, 99)), raw(data))
        assert "does not apply" in notes(data, value_range=(0, 99))


def test_lost_values_are_noted():
    speckled = np.tile(TWELVE, (100, 10))
    speckled[0, 0] = 65535
    for data in (png(TWELVE), png(TWELVE >> 4), tiff(TWELVE), png(speckled)):
        assert "almost black" in notes(data)
        assert notes(data, bits=16) == ""
    assert "almost white" in notes(tiff(TWELVE, photometric="miniswhite"))
    assert "one shade" in notes(png(TWELVE // 4 + 30000))
    for valid in (PIXELS_16_BIT, TWELVE * 16, TWELVE * 0, TWELVE * 0 + 30000):
        assert notes(png(valid)) == ""
    assert "wholly clipped" in notes(tiff(TWELVE.astype("f4")), value_range=(0, 1))
    holed = tiff(np.array([[np.nan, 0.2]], "f4"))
    assert raw(holed, color="gray", value_range=(0, 1)).ravel().tolist() == [0, 51]
    assert "NaN" in notes(holed, value_range=(0, 1))


def test_8_bit_images_fill_16_bits():
    for data in (encoded(picture()), encoded(picture(), "PNG")):
        expected = raw(data).astype(int) * 257
        assert np.array_equal(raw(data, bits=16), expected)
        stored = convert_image(data, ImageOptions(bits=16, encoding="png")).data
        assert np.array_equal(tf.io.decode_png(stored, dtype=tf.uint16), expected)


def test_16_bits_are_resized_and_passed_through():
    data = png(PIXELS_16_BIT)
    resized = raw(data, bits=16, height=5, width=7, interpolation="area")
    assert np.array_equal(resized, cv2.resize(PIXELS_16_BIT, (7, 5), interpolation=cv2.INTER_AREA))
    padded = raw(data, bits=16, height=11, width=13, resize="pad")
    assert np.array_equal(padded[1:10], PIXELS_16_BIT) and not padded[0].any()
    data += b"a trailer"
    assert convert_image(data, ImageOptions(bits=16, encoding="png")).data == data
    halved = convert_image(data, ImageOptions(bits=16, encoding="png", value_range=(0, 131070)))
    assert np.array_equal(decode_upright(halved.data, 3, 16), (PIXELS_16_BIT.astype(int) + 1) // 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"bits": 12}, "8, 16 or 32"),
        ({"bits": 16, "encoding": "jpeg"}, "raw or png"),
        *(({"value_range": bad}, "two numbers") for bad in ("9", "5,5", "a,b", "0,inf", 7)),
    ],
)
def test_wrong_options(options, message):
    with pytest.raises(UsageError, match=message):
        ImageOptions(**options)


@pytest.mark.parametrize("layout", ["imagenet", "float"])
def test_layouts_that_cannot_hold_16_bits(layout, tmp_path):
    source = folder_of(tmp_path, a=png(PIXELS_16_BIT))
    (source / "list.csv").write_text("file,label\na.png,cat\n")
    words = (source / "list.csv", tmp_path / "out", "--bits", "16", "--layout", layout)
    assert "--bits 16 is for raw pixels or PNG" in cli("convert", *words, status=2).stderr


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["raw", "auto"])
def test_a_16_bit_dataset(encoding, tmp_path):
    source, out = folder_of(tmp_path, a=png(PIXELS_16_BIT), bb=png(PIXELS_16_BIT)), tmp_path / "out"
    command = ("convert", source, out, "--height", "9", "--width", "13", "--encoding", encoding)
    cli(*command, "--bits", "16")
    manifest = reader.info(out)
    assert (manifest.format_version, manifest.image.bits) == (2, 16)
    assert manifest.features["image"].dtype == "uint16"
    found = list(tfds.as_numpy(tfds.builder_from_directory(out).as_dataset(split="train")))
    assert len(found) == 2 and all(np.array_equal(one["image"], PIXELS_16_BIT) for one in found)
    assert "bits was 16" in cli(*command, status=2).stderr


@pytest.mark.slow
def test_the_dark_warning_and_its_cure(tmp_path):
    source = folder_of(tmp_path, a=png(TWELVE), b=png(TWELVE * 16))
    options = ("--color", "gray", "--encoding", "raw")
    warned = " ".join(cli("convert", source, tmp_path / "dark", *options).stderr.split())
    assert "1 image of 16 bits that use at most 12, almost black in 8" in warned
    assert "0,4095, or --bits 16): a.png." in warned
    command = ("convert", source, out := tmp_path / "out", *options, "--value-range", "-4095,4095")
    assert "black" not in cli(*command, "--no-shuffle").stderr
    assert list(examples(out)[0]["image"][0]) == [128, 170, 213, 255]
    assert json.loads((out / "manifest.json").read_text())["format_version"] == 1
    assert "up to date" in cli(*command, "--no-shuffle").stdout
