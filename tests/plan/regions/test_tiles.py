import json
from collections import Counter

import numpy as np
import pytest

from beam_pipeline import JobError, UsageError, reader
from beam_pipeline.images import jpeg
from beam_pipeline.images.measure import measure
from beam_pipeline.job import Config, EncodeExamples, ImageOptions, Row, SourceInfo, convert
from tests.support import archives
from tests.support.faults import run
from tests.support.making import cli, contents, encoded, exif, picture, stored_as, write_images
from tests.support.pictures import heic, raw
from tests.support.regions import (
    elements_by_name,
    pixel_boxes,
    records_by_name,
    region_in,
    rejections,
    splits_by_image,
)
from tests.support.scenes import png, unpng
from tests.support.syncing import stored_records

ALL = {"keep_empty": True}


@pytest.mark.parametrize("encoding", ["raw", "png"])
def test_tiles_put_together_equal_the_image_and_its_mask(encoding, tmp_path):
    chance, originals = np.random.default_rng(0), {}
    for folder in ("images", "masks"):
        (tmp_path / folder).mkdir()
    for orientation, (height, width) in enumerate([(64, 96), (70, 101), (20, 130), (9, 7)] * 2, 1):
        pixels = chance.integers(0, 256, (height, width, 3), np.uint8)
        mask = chance.integers(0, 5, (height, width))
        name = f"{orientation}.png"
        file = encoded(stored_as(pixels, orientation), "PNG", exif=exif(orientation))
        (tmp_path / "images" / name).write_bytes(file)
        (tmp_path / "masks" / name).write_bytes(png(mask))
        originals[name] = pixels, mask
    options = ["--masks", tmp_path / "masks", "--tile", "32x48", "--encoding", encoding]
    run("convert", tmp_path / "images", tmp_path / "out", "--layout", "standard", *options)

    images = {name: np.full((200, 200, 3), -1) for name in originals}
    masks = {name: np.full((200, 200), -1) for name in originals}
    for name, element in elements_by_name(tmp_path / "out").items():
        (x0, y0, x1, y1), original = region_in(name), name.partition("#")[0]
        images[original][y0:y1, x0:x1] = element["image"]
        masks[original][y0:y1, x0:x1] = element["mask"][..., 0]
    for name, (pixels, mask) in originals.items():
        height, width = mask.shape
        padding = [(0, max(0, 32 - height)), (0, max(0, 48 - width))]
        covered = np.s_[: max(height, 32), : max(width, 48)]
        assert np.array_equal(images[name][covered], np.pad(pixels, [*padding, (0, 0)]))
        assert np.array_equal(masks[name][covered], np.pad(mask, padding, constant_values=255))
        assert (masks[name] >= 0).sum() == masks[name][covered].size


def test_the_last_tile_is_shifted_inwards(scenes):
    scenes.add(size=(100, 60))
    manifest = scenes.convert(image={"tile": 40, "overlap": 15}, labels=ALL)
    expected = {f"1.png#{x},{y},{x + 40},{y + 40}" for x in (0, 25, 50, 60) for y in (0, 20)}
    assert set(records_by_name(scenes.out)) == expected
    assert manifest.image_shape == (40, 40, 3) and manifest.format_version == 1


@pytest.mark.parametrize(
    ("share", "expected"),
    [
        ("25%", {0: [(45, 10, 50, 20, "a")], 50: [(0, 10, 15, 20, "a"), (0, 30, 9, 40, "b")]}),
        ("26%", {50: [(0, 10, 15, 20, "a"), (0, 30, 9, 40, "b")]}),
        (0.8, {50: [(0, 30, 9, 40, "b")]}),
    ],
)
def test_a_tile_keeps_the_boxes_of_which_it_holds_enough(share, expected, scenes, warnings):
    scenes.add((45, 10, 65, 20, "a"), (49, 30, 59, 40, "b"), size=(150, 50))
    scenes.add()
    manifest = scenes.convert(image={"tile": 50, "min_visible": share})
    records = records_by_name(scenes.out).items()
    assert {region_in(name)[0]: pixel_boxes(record) for name, record in records} == expected
    assert manifest.filtered == {"having no box": 1} and not manifest.boxes_dropped
    assert any("No tile holds 80% of 1 box" in one for one in warnings) == (share == 0.8)


def test_an_image_keeps_the_split_that_it_has_without_tiles(scenes):
    for _ in range(20):
        scenes.add()
    shards = {"split": "train=60%,test=40%", "limit": 15}
    scenes.convert(image={"tile": 20}, labels=ALL, shards=shards)
    scenes.convert(whole := scenes.out.with_name("whole"), shards=shards)
    assert splits_by_image(scenes.out) == splits_by_image(whole)
    assert Counter(splits_by_image(scenes.out).values()) == {"train": 9, "test": 6}

    again = scenes.out.with_name("again")
    run("convert", scenes.out, again, "--folds", 3)
    assert set(Counter(splits_by_image(again).values()).values()) == {5}


@pytest.mark.parametrize(("num_shards", "most_decodes"), [(None, 1), (8, 4.5)])
def test_shards_are_mixed_and_images_seldom_decoded(num_shards, most_decodes, scenes, monkeypatch):
    for number in range(32):
        scenes.add(size=(160, 80), name=f"{number}.jpg")
    decodes, decode = [], jpeg.decode
    monkeypatch.setattr(jpeg, "decode", lambda *given: decodes.append(1) or decode(*given))
    scenes.convert(image={"tile": 16}, labels=ALL, shards={"num_shards": num_shards})
    images = [name.partition("#")[0] for _, name in stored_records(scenes.out)]
    assert len(images) == 32 * 50 and 32 <= len(decodes) <= 32 * most_decodes + 1
    batches = [set(images[start : start + 25]) for start in range(0, len(images), 25)]
    assert np.mean(list(map(len, batches))) >= 11  # 17.5 if all were shuffled together


def test_an_unreadable_image_is_one_rejection(scenes):
    for number in range(6):
        scenes.add(size=(320, 240), name=f"{number}.jpg")
    (scenes.folder / "0.jpg").unlink()
    (scenes.folder / "1.jpg").write_bytes(b"<html>")
    cut_short = scenes.folder / "2.jpg"
    cut_short.write_bytes(cut_short.read_bytes()[:1200])
    options = {"image": {"tile": 40}, "labels": ALL, "shards": {"num_shards": 5}}
    with pytest.raises(JobError, match="Rejected 3 images, but --max-bad allows 2"):
        scenes.convert(**options, max_bad=2)
    manifest = scenes.convert(**options, max_bad="50%")
    assert (manifest.num_records, manifest.num_rejected) == (3 * 48, 3)
    lost = {row["filename"]: len(row.get("regions", ())) for row in rejections(scenes.out)}
    assert lost == {"0.jpg": 0, "1.jpg": 0, "2.jpg": 48}
    run("verify", scenes.out, "--decode")


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF", "AVIF", "HEIC", "BMP", "GIF"])
def test_a_header_gives_the_size_that_decoding_does(kind, orientation):
    pixels = picture(0, 32, 48)
    if kind == "HEIC":
        file = heic(pixels, exif=exif(orientation))
    else:
        file = encoded(pixels, kind, exif=exif(orientation))
    assert measure(file).size == raw(file).shape[1::-1]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tile": 512, "overlap": 500}, "the limit is 90% of the tile's side, 460 pixels"),
        ({"tile": 0}, "N or HxW"),
        ({"tile": "5x"}, "N or HxW"),
        ({"overlap": 8}, "need --tile"),
        ({"margin": "5%"}, "needs --crop-boxes"),
        ({"tile": 8, "min_visible": "25"}, "such as 25%"),
        ({"tile": 8, "crop_boxes": True}, "not both"),
    ],
)
def test_options_that_cannot_be_meant(options, message):
    with pytest.raises(UsageError, match=message):
        ImageOptions(**options)


def test_too_many_tiles_are_refused_before_any_is_made(scenes):
    scenes.add(size=(600, 400))
    with pytest.raises(UsageError, match="240,000 tiles, but the limit for one image is 50,000"):
        scenes.convert(image={"tile": 1}, labels=ALL)
    assert not scenes.out.exists()


@pytest.mark.slow
def test_an_archive_and_two_workers_give_the_same_shards(tmp_path):
    folder = write_images(tmp_path / "in", [f"c{n % 2}/{n}.jpg" for n in range(8)], 50, 70)
    packed = archives.pack(tmp_path / "in.tar.gz", archives.files_of(folder))
    options = ("--tile", 32, "--num-shards", 3, "--split", "train=6,test=2")
    run("convert", folder, tmp_path / "a", *options, "--workers", 1)
    cli("convert", packed, tmp_path / "b", *options, "--workers", 2)
    assert archives.dataset(tmp_path / "a") == archives.dataset(tmp_path / "b")
    assert reader.info(tmp_path / "a").num_records == 8 * 6


def test_identical_images_are_dropped_whole(tmp_path):
    folder = write_images(tmp_path / "in", ["a/1.png", "a/2.png", "b/3.png"], 40, 40)
    (folder / "b/4.png").write_bytes((folder / "b/3.png").read_bytes())
    run("convert", folder, tmp_path / "out", "--tile", 20, "--drop-duplicates")
    assert Counter(name[:7] for name in records_by_name(tmp_path / "out")) == dict.fromkeys(
        ("a/1.png", "a/2.png", "b/3.png"), 4
    )
    assert [row["filename"] for row in rejections(tmp_path / "out")] == ["b/4.png"]


def test_the_tools(scenes, tmp_path):
    ramp = np.tile(np.arange(0, 200, 2, dtype=np.uint8)[:, None, None], (1, 200, 3))
    scenes.add((5, 5, 190, 90, "a"))
    scenes.add()
    (scenes.folder / "1.png").write_bytes(encoded(ramp, "PNG"))  # a row's tiles are identical
    scenes.convert(image={"tile": 50, "overlap": 20}, labels=ALL)
    assert json.loads(cli("audit", scenes.out, "--json").stdout)["duplicates"] == []
    assert "--tile 50 --overlap 20 --keep-empty" in cli("inspect", scenes.out).stdout
    run("preview", scenes.out, "--out", tmp_path / "sheet.png")

    run("extract", scenes.out, tmp_path / "one", "--name", "1.png#30,0,80,50")
    (file,) = (tmp_path / "one/images").iterdir()
    assert np.array_equal(unpng(file.read_bytes()), ramp[:50, 30:80])
    run("extract", scenes.out, tmp_path / "all", "--name", "1.png")
    assert len(list((tmp_path / "all/images").iterdir())) == 6 * 3

    before = contents(scenes.out)
    (shard,) = scenes.out.glob("*.tfrecord")
    shard.write_bytes(shard.read_bytes()[:-9])
    scenes.convert(image={"tile": 50, "overlap": 20}, labels=ALL, repair=True)
    assert contents(scenes.out) == before


def test_audit_still_finds_the_tiles_of_two_copies(scenes):
    scenes.add(size=(100, 50))
    scenes.add()
    (scenes.folder / "2.png").write_bytes((scenes.folder / "1.png").read_bytes())
    scenes.convert(image={"tile": 50}, labels=ALL)
    assert len(json.loads(cli("audit", scenes.out, "--json").stdout)["identical"]) == 2


class Crops:
    def __init__(self, folder, *rows):
        self._folder, self.listed = folder, list(rows)

    def info(self):
        return SourceInfo(label_type="class", images=[str(self._folder)])

    def rows(self):
        return self.listed


def test_a_source_of_our_own_cuts_any_region(tmp_path):
    write_images(tmp_path, ["a.png", "b.png"], 30, 40)
    source = Crops(
        tmp_path,
        Row("a.png", "x", crop=(5, 2, 25, 12)),
        Row("b.png", "x"),
        Row("a.png", "y", crop=np.array([-4.5, 20, 10, 34])),
        Row("a.png", "y", crop=(50, 0, 60, 10)),
    )
    convert(Config(source, tmp_path / "out", max_bad=1))
    images = {name: one["image"] for name, one in elements_by_name(tmp_path / "out").items()}
    whole = picture(0, 30, 40)
    assert np.array_equal(images.pop("a.png#5,2,25,12"), whole[2:12, 5:25])
    padded = np.pad(whole[20:, :10], [(0, 4), (5, 0), (0, 0)])
    assert np.array_equal(images.pop("a.png#-5,20,10,34"), padded)
    assert list(images) == ["b.png"]
    (rejected,) = rejections(tmp_path / "out")
    assert rejected["regions"] == ["50,0,60,10"] and "outside the image" in rejected["reason"]


@pytest.mark.parametrize("crop", [(1, 2, 3), (5, 5, 2, 9), (0.1, 0.1, 0.5, 0.5), "abcd"])
def test_a_crop_that_is_no_region_is_an_error(crop, tmp_path):
    write_images(tmp_path, ["a.png"])
    with pytest.raises(UsageError, match=r"'a\.png' has the crop"):
        convert(Config(Crops(tmp_path, Row("a.png", "x", crop=crop)), tmp_path / "out"))


def test_the_transform_refuses_to_tile():
    with pytest.raises(UsageError, match="Row with a `crop`"):
        EncodeExamples(ImageOptions(tile=8))
