"""--bands and --bits 32."""

import json
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
import tifffile

from beam_pipeline import UsageError, reader
from beam_pipeline.job import Annotations, ImageOptions, Row, convert
from tests.support.faults import run
from tests.support.making import write_images
from tests.support.pixels import by_name, from_both_readers, name_of, noise, reasons


def write_scenes(bands, dtype, planar=False):
    Path("in").mkdir()
    scenes = {f"{number}.tif": noise(number, 20, 30, bands, dtype=dtype) for number in range(3)}
    for name, pixels in scenes.items():
        if dtype == "float32":
            pixels[3, 4, 0] = np.nan
        stored = np.moveaxis(pixels, 2, 0) if planar else pixels
        layout = "separate" if planar else "contig"
        tifffile.imwrite(f"in/{name}", stored, photometric="minisblack", planarconfig=layout)
    return scenes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("bands", "dtype", "options", "chosen", "version"),
    [
        (13, "uint16", "--bands all --bits 16", slice(None), 3),
        (13, "uint16", "--bands 4,3,2 --bits 16", [3, 2, 1], 2),
        (4, "uint8", "--bands 4,1,2", [3, 0, 1], 1),
        (4, "uint8", "--bands all", slice(None), 3),
        (2, "float32", "--bits 32", slice(None), 3),
        (5, "int16", "--bits 32 --bands 5", [4], 3),
    ],
)
def test_values_come_back_unchanged(bands, dtype, options, chosen, version):
    scenes = write_scenes(bands, dtype, planar=bands == 13)
    run("convert", "in", "out", *options.split())
    assert reader.info("out").format_version == version
    for element in from_both_readers("out"):
        np.testing.assert_array_equal(element["image"], scenes[name_of(element)][..., chosen])
    for element in tfds.as_numpy(tfds.builder_from_directory("out").as_dataset(split="train")):
        np.testing.assert_array_equal(element["image"], scenes[name_of(element)][..., chosen])

    run("verify", "out", "--decode")
    run("preview", "out", "--out", "sheet.png")
    run("extract", "out", "files")
    bits = reader.info("out").image.bits
    for source in ("out", "files"):
        run("convert", source, f"{source}2", "--bands", "all", "--bits", bits)
        for name, element in by_name(f"{source}2").items():
            expected = scenes[name.replace(".png", ".tif")][..., chosen]
            np.testing.assert_array_equal(element["image"], expected)


@pytest.mark.parametrize("name", ["RGBA.uint16.tif", "sar_masked.tif"])
def test_the_geotiff_samples_come_back_exactly(name, samples):
    path = samples / "datasets/geotiff" / name
    with tifffile.TiffFile(path) as file:
        page = file.pages.first
        expected = np.moveaxis(page.asarray(squeeze=False)[:, 0], 0, 2)
    expected = expected.reshape(*expected.shape[:2], -1)
    convert([Row(str(path))], "out", bands="all", bits=16 if "uint16" in name else 32)
    for element in from_both_readers("out"):
        np.testing.assert_array_equal(element["image"], expected, strict=True)


@pytest.mark.slow
def test_many_bands_are_resized_and_tiled_each_like_a_gray_image():
    write_scenes(6, "uint16")
    options = ("--bits", 16, "--tile", 16, "--height", 7, "--width", 9, "--interpolation", "area")
    run("convert", "in", "all", "--bands", "all", *options)
    run("convert", "in", "one", "--bands", "6", *options)
    sixth = by_name("one")
    for name, element in by_name("all").items():
        np.testing.assert_array_equal(element["image"][..., 5:], sixth[name]["image"])
    view = {"height": 5, "width": 4, "resize": "crop", "flip": True}
    assert {one["image"].shape for one in from_both_readers("all", **view)} == {(5, 4, 6)}


def test_bands_go_with_masks():
    pixels, mask = noise(0, 8, 8, 5), np.tri(8, dtype=int)
    convert([Row("a", image=pixels, annotations=Annotations(mask=mask))], "out", bands="all")
    for image, stored_mask in from_both_readers("out", as_supervised=True):
        assert (image == pixels).all() and (stored_mask[..., 0] == mask).all()


def test_a_jpeg_gives_its_bands_without_a_further_loss():
    write_images(Path("in"), ["a.jpg"])
    run("convert", "in", "plain")
    run("convert", "in", "out", "--bands", "3,1,1")
    assert (
        by_name("out")["a.jpg"]["image"] == by_name("plain")["a.jpg"]["image"][..., [2, 0, 0]]
    ).all()


def test_an_image_with_other_bands_is_rejected_also_in_an_append():
    write_scenes(5, "uint8")
    run("convert", "in", "out", "--bands", "all")
    tifffile.imwrite(
        "in/more.tif", noise(0, 20, 30, 6), photometric="minisblack", planarconfig="contig"
    )
    tifffile.imwrite(
        "in/same.tif", noise(9, 20, 30, 5), photometric="minisblack", planarconfig="contig"
    )
    run("convert", "in", "out", "--append", "--max-bad", 1)
    assert reasons("out") == {"more.tif": "it has 6 bands, but the other images have 5"}
    assert by_name("out")["same.tif"]["image"].shape == (20, 30, 5)


@pytest.mark.parametrize(("extra", "words"), [("unspecified", "left out"), ("unassalpha", "alpha")])
def test_losing_a_band_gets_a_warning(extra, words):
    Path("in").mkdir()
    tifffile.imwrite("in/a.tif", noise(0, 8, 8, 4), photometric="rgb", extrasamples=[extra])
    said = run("convert", "in", "out")
    assert words in said and "--bands" in said


def test_the_audit_has_each_bands_mean_and_deviation():
    scenes = np.stack(list(write_scenes(5, "float32").values())).astype(float)
    run("convert", "in", "out", "--bits", 32)
    data = json.loads(run("audit", "out", "--json"))
    assert data["mean"] == pytest.approx(np.nanmean(scenes, (0, 1, 2)), abs=1e-3)
    assert data["std"] == pytest.approx(np.nanstd(scenes, (0, 1, 2)), abs=1e-3)


@pytest.mark.parametrize(
    "options",
    [
        {"bands": "0,1"},
        {"bands": "red"},
        {"bands": [1], "color": "gray"},
        {"bits": 32, "value_range": (0, 1)},
        {"bands": [1, 2], "encoding": "png"},
    ],
)
def test_contradictory_options_are_refused(options):
    with pytest.raises(UsageError):
        ImageOptions(**options)


@pytest.mark.parametrize("read", [reader.load, reader.data_source])
@pytest.mark.parametrize("options", [{"scale": True}, {"dtype": "uint8"}])
def test_floats_cannot_be_scaled_or_made_integers(read, options):
    convert([Row("a", image=noise(0, 4, 4, dtype="float32"))], "out", bits=32)
    with pytest.raises(UsageError, match="floats of any range"):
        read("out", **options)
