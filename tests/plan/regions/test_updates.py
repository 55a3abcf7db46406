"""After any update, a dataset of tiles or crops has the records of a fresh conversion."""

import random
import shutil
from collections import Counter

import pytest

from beam_pipeline import UsageError, reader
from beam_pipeline.job import Box
from tests.support.faults import run
from tests.support.making import contents
from tests.support.regions import records_by_name, rejections, splits_by_image
from tests.support.syncing import total_counts

TILES, CROPS = {"tile": 40, "overlap": 10}, {"crop_boxes": True, "margin": "5%"}
SHARDS = {"split": "train=70%,test=30%", "records_per_shard": 7}
ONLY = {"only_classes": ["b", "a"]}


def some_box(chance):
    x, y = chance.randrange(70), chance.randrange(40)
    return Box(x, y, x + chance.randrange(4, 30), y + chance.randrange(4, 20), chance.choice("abc"))


def edit(scenes, chance, splits):
    """Makes one random change. `splits` follows an image that is renamed."""
    name = chance.choice(sorted(scenes.boxes))
    boxes = scenes.boxes[name]
    match chance.choice(["image", "box", "box", "unbox", "relabel", "resize", "rename", "delete"]):
        case "image":
            scenes.add(some_box(chance), some_box(chance))
        case "box":
            boxes.append(some_box(chance))
        case "unbox" if boxes:
            boxes.pop(chance.randrange(len(boxes)))
        case "relabel" if boxes:
            boxes[0] = boxes[0]._replace(label=chance.choice("abc"))
        case "resize" if not name.startswith("moved"):
            scenes.add(*boxes, size=(chance.randrange(30, 140), 60), name=name)
            splits.setdefault("edited", set()).add(name)
        case "rename" if name not in splits.get("edited", ()):
            (scenes.folder / name).rename(scenes.folder / f"moved-{name}")
            scenes.boxes[f"moved-{name}"] = scenes.boxes.pop(name)
            if name in splits:
                splits[f"moved-{name}"] = splits.pop(name)
        case "delete":
            del scenes.boxes[name]


def without_splits(folder):
    return {name: one | {"split": None} for name, one in records_by_name(folder).items()}


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("image", [TILES, CROPS], ids=["tiles", "crops"])
def test_syncing_follows_random_edits(image, seed, scenes):
    chance, fresh = random.Random(seed), scenes.out.with_name("fresh")
    for _ in range(16):
        scenes.add(*(some_box(chance) for _ in range(chance.randrange(5))))
    scenes.convert(image=image, shards=SHARDS, labels=ONLY)
    for _ in range(5):
        splits = splits_by_image(scenes.out)
        for _ in range(5):
            edit(scenes, chance, splits)
        scenes.convert(sync=True, delete=True)
        shutil.rmtree(fresh, ignore_errors=True)
        scenes.convert(fresh, image=image, labels=ONLY)
        assert without_splits(scenes.out) == without_splits(fresh)
        assert total_counts(scenes.out) == total_counts(fresh)
        now = splits_by_image(scenes.out)
        assert all(splits.get(name, split) == split for name, split in now.items())
    before = contents(scenes.out)
    scenes.convert(sync=True, delete=True)
    assert contents(scenes.out) == before
    run("verify", scenes.out)


@pytest.fixture
def cropped(scenes):
    for _ in range(10):
        scenes.add((0, 0, 10, 10, "a"), (20, 20, 40, 40, "b"))
    scenes.convert(image={"crop_boxes": True}, shards=SHARDS)
    return scenes


def test_appended_crops_join_their_image_and_new_images_keep_the_shares(cropped, warnings):
    before = splits_by_image(cropped.out)
    for boxes in cropped.boxes.values():
        boxes.append(Box(50, 5, 60, 15, "0-new"))
    for _ in range(10):
        cropped.add((0, 0, 5, 5, "a"))
    manifest = cropped.convert(append=True)
    after = splits_by_image(cropped.out)
    assert before.items() <= after.items() and Counter(after.values()) == {"train": 14, "test": 6}
    assert manifest.classes == ("a", "b", "0-new") and manifest.num_records == 40
    assert warnings == []


def test_a_crop_whose_box_is_gone_stops_an_append_and_needs_no_delete(cropped):
    del cropped.boxes["1.png"][0], cropped.boxes["2.png"][:], cropped.boxes["3.png"]
    with pytest.raises(UsageError, match=r"3 records that .* no longer give.*: 1.png, 2.png. Give"):
        cropped.convert(append=True)
    cropped.convert(sync=True)
    counts = Counter(name[0] for name in records_by_name(cropped.out) if name[1] == ".")
    assert (counts["1"], counts["2"], counts["3"]) == (1, 0, 2)


def test_an_image_that_cannot_be_read_keeps_its_records(cropped, warnings):
    before = records_by_name(cropped.out)
    (cropped.folder / "4.png").unlink()
    cropped.convert(sync=True, delete=True)
    assert records_by_name(cropped.out) == before
    assert "1 cannot be read now, and keep their records: 4.png" in warnings[0]


def test_a_repaired_image_is_added_and_no_longer_listed(scenes):
    for number in range(4):
        scenes.add(size=(320, 240), name=f"{number}.jpg")
    files = {name: (scenes.folder / name).read_bytes() for name in ("0.jpg", "1.jpg")}
    (scenes.folder / "0.jpg").write_bytes(b"")
    (scenes.folder / "1.jpg").write_bytes(files["1.jpg"][:1200])
    scenes.convert(image={"tile": 120}, labels={"keep_empty": True}, max_bad=2)
    assert scenes.convert(append=True, max_bad=2).num_rejected == 2
    for left, (name, data) in zip((["1.jpg"], []), files.items(), strict=True):
        (scenes.folder / name).write_bytes(data)
        scenes.convert(append=True, max_bad=2)
        assert [row["filename"] for row in rejections(scenes.out)] == left
    assert reader.info(scenes.out).num_records == 4 * 6


@pytest.mark.parametrize("is_first", [True, False])
def test_exclude_takes_an_image_or_one_record(is_first, cropped, tmp_path, warnings):
    (tmp_path / "list").write_text("1.png\n2.png#0,0,10,10\n")
    expected = set(records_by_name(cropped.out))
    expected -= {"1.png#0,0,10,10", "1.png#20,20,40,40", "2.png#0,0,10,10"}
    if is_first:
        shutil.rmtree(cropped.out)
    cropped.convert(image={"crop_boxes": True}, exclude=tmp_path / "list", sync=True)
    assert set(records_by_name(cropped.out)) == expected and warnings == []
    cropped.convert(sync=True)
    assert set(records_by_name(cropped.out)) == expected


def test_without_the_ledger_records_are_known_by_their_regions(cropped):
    (cropped.out / "ledger.bin").unlink()
    for boxes in cropped.boxes.values():
        boxes.reverse()
    cropped.add((1, 1, 9, 9, "a"))
    assert cropped.convert(append=True).num_records == 21


def test_a_grown_dataset_is_repaired(cropped):
    cropped.boxes["1.png"].append(Box(3, 3, 9, 9, "a"))
    cropped.boxes["2.png"][0] = Box(4, 4, 9, 9, "b")
    cropped.convert(sync=True)
    before = contents(cropped.out, without=["receipts.jsonl"])
    for shard in cropped.out.glob("train-*"):
        shard.unlink()
    cropped.convert(sync=True, repair=True)
    assert contents(cropped.out, without=["receipts.jsonl"]) == before


def test_other_tiles_are_refused(scenes):
    scenes.add((0, 0, 9, 9, "a"))
    scenes.convert(image=TILES)
    with pytest.raises(UsageError, match="tile was 40, and is now 50"):
        scenes.convert(image={"tile": 50}, append=True)


def test_an_excluded_tile_stays_out_when_its_image_is_moved(scenes, tmp_path):
    name = scenes.add(Box(0, 0, 100, 60, "a"))
    scenes.convert(image=TILES)
    (tmp_path / "list").write_text(f"{name}#0,0,40,40\n")
    scenes.convert(image=TILES, sync=True, exclude=tmp_path / "list")
    regions = {one.partition("#")[2] for one in records_by_name(scenes.out)}
    (scenes.folder / name).rename(scenes.folder / "moved.png")
    scenes.boxes = {"moved.png": [Box(0, 0, 100, 60, "b")]}
    for _ in range(2):
        scenes.convert(image=TILES, sync=True)
        assert set(records_by_name(scenes.out)) == {f"moved.png#{region}" for region in regions}


def test_an_image_is_excluded_from_a_dataset_of_tiles_by_its_name(scenes, tmp_path):
    kept, excluded = (scenes.add(Box(0, 0, 100, 60, "a")) for _ in range(2))
    scenes.convert(image=TILES)
    (tmp_path / "list").write_text(excluded)
    run("convert", scenes.out, tmp_path / "copy", "--exclude", tmp_path / "list")
    assert {name.partition("#")[0] for name in records_by_name(tmp_path / "copy")} == {kept}
