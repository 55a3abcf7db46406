"""--pair, from the command to both readers and the tools."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import tensorflow_datasets as tfds
import tifffile
from PIL import Image, ImageDraw

from beam_pipeline import UsageError, reader
from beam_pipeline.job import convert
from tests.support.archives import files_of, pack
from tests.support.faults import run
from tests.support.making import contents, write_images
from tests.support.pixels import by_name, from_both_readers, name_of, noise, reasons

PAIRS = ("--pair", "hr=hr", "--pair", "depth=depth")


def enlarged(pixels, factor=2):
    return pixels.repeat(factor, 0).repeat(factor, 1)


def save(path, pixels):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path)


def add_scene(number, height=20, width=30):
    """`hr` is the image enlarged, and `depth` 200 times its red, so any view can be checked."""
    pixels = noise(number, height, width, 3)
    save(f"lr/{number}.png", pixels)
    save(f"hr/{number}.png", enlarged(pixels))
    save(f"depth/{number}.png", 200 * pixels[..., 0].astype(np.uint16))


@pytest.fixture
def scenes():
    for number in range(4):
        add_scene(number, 20 + number)


def assert_aligned(element):
    image = element["image"]
    np.testing.assert_array_equal(element["hr"], enlarged(image), strict=True)
    np.testing.assert_array_equal(element["depth"], 200 * image[..., :1].astype("u2"), strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("options", ["", "--tile 8 --overlap 3", "--tile 32", "--encoding raw"])
@pytest.mark.usefixtures("scenes")
def test_pairs_stay_aligned_in_every_view(options):
    run("convert", "lr", "out", *PAIRS, *options.split())
    assert reader.info("out").format_version == 3
    patch = {"resize": "patch", "flip": True}
    for view in ({}, {"height": 6, "width": 5, **patch}, {"height": 40, "width": 6, **patch}):
        for element in from_both_readers("out", **view):
            assert_aligned(element)
    for element in reader.load("out", batch_size=2, height=6, width=5, **patch).unbatch():
        assert_aligned({key: value.numpy() for key, value in element.items()})
    run("verify", "out", "--decode")


@pytest.mark.slow
@pytest.mark.usefixtures("scenes")
def test_a_smaller_pair_follows_random_patches():
    run("convert", "hr", "out", "--pair", "lr=lr")
    view = {"height": 8, "width": 12, "resize": "patch", "flip": True, "as_supervised": True}
    patches = [pair for _ in range(3) for pair in from_both_readers("out", **view)]
    assert all((large == enlarged(small)).all() for large, small in patches)
    assert len({large.tobytes() for large, _ in patches}) > 12


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["stretch", "crop", "pad"])
@pytest.mark.usefixtures("scenes")
def test_resizing_keeps_the_ratio_and_never_blends_depth(mode):
    run("convert", "lr", "out", *PAIRS, "--height", 13, "--width", 11, "--resize", mode)
    run("convert", "lr", "whole", *PAIRS)
    view = {"height": 13, "width": 11, "resize": mode}
    for element in (*from_both_readers("out"), *from_both_readers("whole", **view)):
        assert element["hr"].shape == (26, 22, 3) and element["depth"].shape == (13, 11, 1)
        assert not (element["depth"] % 200).any()
        assert (element["depth"] == by_name("out")[name_of(element)]["depth"]).all()
    for element in tfds.as_numpy(tfds.builder_from_directory("out").as_dataset(split="train")):
        assert (element["depth"] == by_name("out")[name_of(element)]["depth"]).all()


@pytest.mark.usefixtures("scenes")
def test_the_target_and_its_type():
    run("convert", "lr", "out", *PAIRS)
    for image, target in from_both_readers("out", as_supervised=True, target="hr", scale=True):
        assert target.dtype == np.float32 and (target == enlarged(image)).all()
    for _, target in from_both_readers("out", as_supervised=True, scale=True):
        assert target["depth"].dtype == np.uint16
    with pytest.raises(UsageError, match="torchvision, hr, depth"):
        reader.load("out", as_supervised=True, target="lr")


@pytest.mark.usefixtures("scenes")
def test_rows_that_do_not_fit_are_rejected():
    for number in range(4, 12):
        add_scene(number)
    Path("hr/1.png").unlink()
    save("hr/2.png", noise(0, 50, 60, 3))
    save("depth/3.png", noise(0, 23, 30))
    Path("hr/4.png").write_bytes(b"")
    run("convert", "lr", "out", *PAIRS, "--max-bad", 4)
    assert reasons("out") == {
        "1.png": "it has no hr image",
        "2.png": "its hr image is 60×50, but at the scale of the others it would be 60×44 for an "
        "image of 30×22",
        "3.png": "its depth image 3.png: it has 1 channel of uint8, but the others have 1 of "
        "uint16",
        "4.png": "its hr image 4.png: the file is empty",
    }


@pytest.mark.usefixtures("scenes")
def test_columns_patterns_and_archives_give_the_same_pairs():
    lines = [f"lr/{number}.png,hr/{number}.png,depth/{number}.png\n" for number in range(4)]
    Path("pairs.csv").write_text("".join(["small,hr,depth\n", *lines]))
    run("convert", "pairs.csv", "a", "--image-column", "small", "--pair", "hr", "--pair", "depth")

    Path("mixed").mkdir()
    for number in range(4):
        for folder, ending in (("lr", "rgb"), ("hr", "x2"), ("depth", "depth")):
            shutil.copy(f"{folder}/{number}.png", f"mixed/s{number}_{ending}.png")
    run("convert", "mixed", "b", "--pair", "hr=mixed/*_x2.png", "--pair", "depth=mixed/*_depth.png")

    pack(Path("hr.tar.gz"), files_of(Path("hr")))
    for number in range(4):
        Path(f"lr/{number}.png").rename(f"lr/{number}x2.png")
    run("convert", "lr", "c", "--pair", "hr=hr.tar.gz", "--pair", "depth=depth")
    for out in "abc":
        assert reader.info(out).num_records == 4 and reader.info(out).label_type is None
        for element in by_name(out).values():
            assert_aligned(element)


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--encoding", "raw")])
@pytest.mark.usefixtures("scenes")
def test_pairs_survive_the_tools(options):
    run("convert", "lr", "out", *PAIRS, *options)
    run("extract", "out", "files")
    run("preview", "out", "--out", "sheet.png")
    run("audit", "out")
    run("inspect", "out")
    for source in ("out", "files"):
        run("convert", source, f"{source}2", "--tile", 10)
        for element in by_name(f"{source}2").values():
            assert_aligned(element)


@pytest.mark.usefixtures("scenes")
def test_updates_follow_the_pairs():
    run("convert", "lr", "out", *PAIRS)
    before = contents(Path("out"))
    Path("hr").rename("moved")
    assert "up to date" in run("convert", "lr", "out", "--pair", "hr=moved", *PAIRS[2:], "--sync")
    Path("moved").rename("hr")
    add_scene(7, 9, 9)
    assert "Give --pair" in run("convert", "lr", "out", "--append", status=2)
    assert contents(Path("out")) == before
    run("convert", "lr", "out", *PAIRS, "--append")
    assert_aligned(by_name("out")["7.png"])
    save("depth/0.png", np.full((20, 30), 7, np.uint16))
    run("convert", "lr", "out", *PAIRS, "--sync")
    assert (by_name("out")["0.png"]["depth"] == 7).all()


def test_a_jpeg_is_stored_as_it_is_and_floats_keep_their_values():
    write_images(Path("left"), ["cat/a.jpg", "dog/b.jpg"])
    shutil.copytree("left", "right")
    Path("flow").mkdir()
    flow = noise(0, 12, 9, 2, dtype="float32")
    flow[0, 0] = np.nan
    for name in "ab":
        tifffile.imwrite(f"flow/{name}.tif", flow, photometric="minisblack", planarconfig="contig")
    run("convert", "left", "out", "--pair", "right=right", "--pair", "flow=flow")
    for element in from_both_readers("out"):
        assert (element["right"] == element["image"]).all() and element["label"] in (0, 1)
        np.testing.assert_array_equal(element["flow"], flow, strict=True)


def draw_scene(seed):
    chance, image = np.random.default_rng(seed), Image.new("RGB", (96, 64))
    for _ in range(8):
        x, y = chance.integers(0, 70), chance.integers(0, 40)
        ImageDraw.Draw(image).ellipse((x, y, x + 25, y + 20), tuple(chance.integers(0, 256, 3)))
    return image


@pytest.mark.parametrize("are_same_scenes", [True, False])
def test_folders_of_the_same_scenes_get_a_warning(are_same_scenes):
    for number in range(8):
        save(f"in/sharp/{number}.jpg", np.asarray(draw_scene(number)))
        other = draw_scene(number if are_same_scenes else 50 + number)
        save(f"in/tiny/{number}.jpg", np.asarray(other.reduce(2)))
    said = run("convert", "in", "out")
    assert ("--pair tiny=" in said) == are_same_scenes


@pytest.mark.parametrize("pair", ["id=hr", "=hr", "hr=", "a/b=hr", "nothing", "hr=nowhere"])
@pytest.mark.usefixtures("scenes")
def test_wrong_options_are_refused(pair):
    with pytest.raises(UsageError, match="--pair"):
        convert("lr", "out", pair=pair)


def test_one_image_with_several_partners_is_no_duplicate():
    for name, seed in (("a", 1), ("b", 2), ("c", 1)):
        save(f"lr/{name}.png", noise(0, 4, 4, 3))
        save(f"hr/{name}.png", noise(seed, 4, 4, 3))
    run("convert", "lr", "out", "--pair", "hr=hr", "--drop-duplicates")
    assert reasons("out") == {"c.png": "it is identical to a.png"}


def test_a_single_pair_with_an_ending():
    save("lr/0010x2.png", noise(0, 4, 4, 3))
    save("hr/0010.png", noise(0, 8, 8, 3))
    assert convert("lr", "out", pair="hr=hr").pairs == {"hr": ((2, 1), (2, 1))}
