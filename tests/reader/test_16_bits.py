"""The reader and the tools follow a dataset that was written with 16 bits."""

import json

import cv2
import numpy as np
import pytest
from PIL import Image

from beam_pipeline import UsageError, reader
from beam_pipeline.job import Config, ImageOptions, convert
from beam_pipeline.tools.inspect import inspect
from beam_pipeline.tools.preview import preview
from beam_pipeline.tools.verify import verify
from tests.support.making import encoded, picture


@pytest.fixture(
    scope="module",
    params=[
        {"encoding": "raw"},
        {"encoding": "png"},
        {"encoding": "raw", "height": 24, "width": 36},
    ],
    ids=["raw", "png", "sized raw"],
)
def deep(request, tmp_path_factory):
    """A dataset of 16 bits, with one image whose left half is white."""
    folder = tmp_path_factory.mktemp("deep")
    (folder / "in").mkdir()
    pixels = np.full((24, 36, 3), (1000, 20001, 51400), np.uint16)
    pixels[:, :18] = 65535
    cv2.imwrite(str(folder / "in/1.png"), pixels[..., ::-1])
    convert(Config(folder / "in", folder / "out", image=ImageOptions(bits=16, **request.param)))
    return folder / "out", pixels


@pytest.mark.slow
@pytest.mark.parametrize("batch_size", [None, 2])
def test_load_follows_16_bits(deep, batch_size):
    out, pixels = deep

    def corners(**options):
        (one,) = reader.load(out, batch_size=batch_size, height=6, width=8, **options)
        return one["image"].numpy().reshape(6, 8, 3)[0, [0, -1]]

    stored = pixels[0, [0, -1]]
    np.testing.assert_array_equal(next(iter(reader.load(out)))["image"], pixels, strict=True)
    np.testing.assert_array_equal(corners(), stored, strict=True)
    for dtype in ("int32", "float32"):
        np.testing.assert_array_equal(corners(dtype=dtype), stored.astype(dtype), strict=True)
    for dtype in (None, "float16", "float64"):
        np.testing.assert_allclose(corners(scale=True, dtype=dtype), stored / 65535, 1e-3)
    for dtype in ("uint8", "int16", "float16"):
        with pytest.raises(UsageError, match=f"{dtype} cannot hold these 16-bit pixels"):
            corners(dtype=dtype)


@pytest.mark.slow
def test_the_tools_follow_16_bits(deep, tmp_path):
    out, _ = deep
    assert "uint16[" in "".join(inspect([str(out)]).lines)
    assert not verify([str(out)], decode=True).faults
    for path in (out, out / "train-00000-of-00001.tfrecord"):
        preview([str(path)], str(tmp_path / "sheet.png"), None, 24)
        assert Image.open(tmp_path / "sheet.png").getpixel((140, 50)) == (4, 78, 200)


def test_verify_sees_a_picture_of_another_depth_than_the_manifest_says(tmp_path):
    (tmp_path / "in").mkdir()
    (tmp_path / "in/1.png").write_bytes(encoded(picture(), "PNG"))
    convert(Config(tmp_path / "in", tmp_path / "out"))
    manifest = json.loads((tmp_path / "out/manifest.json").read_text())
    manifest["features"]["image"]["dtype"] = "uint16"
    (tmp_path / "out/manifest.json").write_text(json.dumps(manifest))
    assert "is uint8, but should be uint16" in verify([str(tmp_path / "out")], True).faults[0]
