"""One scene gives the same boxes, and the same masks, from every format."""

from pathlib import Path

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.job import Config, ImageOptions, convert, planner
from beam_pipeline.sources.annotations import per_image_files
from tests.support import scenes
from tests.support.making import contents, listing_of
from tests.support.stores import upload
from tests.support.trees import write_tree

FORMATS = ["voc", "yolo", "coco", "labelme", "box_table", "imagefolder", "cvat", "label_studio"]


def saved(top, name, objects):
    write_tree(top, [], getattr(scenes, name)(objects))
    return top / "boxes.csv" if name == "box_table" else top


@pytest.mark.parametrize("name", FORMATS)
def test_the_same_boxes_and_class_numbers(tmp_path, name):
    objects = scenes.scene_with_rotated_box(12)
    records = scenes.records_of(saved(tmp_path, name, objects))
    assert {Path(file).stem: scenes.objects_of(one) for file, one in records.items()} == objects
    for file, record in records.items():
        numbers = [scenes.CLASSES.index(one[0]) + 1 for one in objects[Path(file).stem]]
        assert record["image/object/class/label"] == numbers


@pytest.mark.parametrize("name", ["cvat", "label_studio"])
def test_the_same_mask_for_each_object(tmp_path, name):
    objects = scenes.scene_with_rotated_box(12)
    records = scenes.records_of(saved(tmp_path, name, objects), annotations=["masks"])
    masks = {
        Path(file).stem: [scenes.unpng(png).tolist() for png in record["image/object/mask"]]
        for file, record in records.items()
    }
    assert masks == {
        stem: [scenes.mask_of(one).tolist() for one in found] for stem, found in objects.items()
    }


@pytest.mark.parametrize("order", ["columns", "rows", "relative"])
def test_run_lengths_give_those_masks_with_the_same_class_numbers(tmp_path, order):
    objects = scenes.scene_with_rotated_box(12)
    write_tree(tmp_path, [], scenes.run_length_table(objects, order))
    records = scenes.records_of(tmp_path / "train.csv", rle=order)
    assert list(records) == [f"{stem}.jpg" for stem in objects]
    for record, found in zip(records.values(), objects.values(), strict=True):
        expected = np.zeros((scenes.HEIGHT, scenes.WIDTH), np.uint8)
        for one in found:
            expected[scenes.mask_of(one)] = scenes.CLASSES.index(one[0]) + 1
        (png,) = record["image/segmentation/class/encoded"]
        assert np.array_equal(scenes.unpng(png), expected)


def test_the_boxes_stay_the_same_in_a_crop(tmp_path):
    image, found = ImageOptions(height=40, width=20, resize="crop"), []
    objects = scenes.scene_with_rotated_box(12)
    for name in FORMATS:
        records = scenes.records_of(saved(tmp_path / name, name, objects), image)
        ordered = sorted(records.items(), key=lambda pair: Path(pair[0]).stem)
        found.append([v for _, record in ordered for side in scenes.SIDES for v in record[side]])
    assert 0 < len(found[0]) < 4 * 18
    assert all(one == pytest.approx(found[0], abs=1e-5) for one in found)


@pytest.mark.parametrize("name", ["cvat", "label_studio"])
def test_an_export_in_an_object_store(tmp_path, gs, name):
    objects = scenes.scene_with_rotated_box(3)
    upload(saved(tmp_path, name, objects), f"{gs}/{name}")
    records = scenes.records_of(f"{gs}/{name}")
    assert {Path(file).stem: scenes.objects_of(one) for file, one in records.items()} == objects


def test_two_formats_in_one_folder_need_a_choice(tmp_path):
    files = scenes.yolo(objects := scenes.scene())
    write_tree(tmp_path, [], files | {k: v for k, v in scenes.voc(objects).items() if "xml" in k})
    with pytest.raises(UsageError, match=r"could be voc .* or yolo .*--format"):
        listing_of(tmp_path)
    assert len(listing_of(tmp_path, format="voc")) == len(listing_of(tmp_path, format="yolo")) == 6


@pytest.mark.parametrize("name", [*FORMATS[:4], "cvat", "label_studio"])
def test_a_kind_that_the_source_lacks_is_an_error(tmp_path, name):
    files = getattr(scenes, name)(scenes.scene())
    files.pop("annotations/captions_train.json", None)
    with pytest.raises(UsageError, match="found no captions"):
        listing_of(write_tree(tmp_path, [], files), annotations=["boxes", "captions"])


@pytest.mark.slow
@pytest.mark.parametrize("name", ["voc", "yolo"])
def test_workers_read_groups_of_files_and_a_changed_one_is_noticed(tmp_path, monkeypatch, name):
    source = saved(tmp_path / "in", name, scenes.scene(30))
    convert(Config(source, tmp_path / "here"))
    with monkeypatch.context() as patch:
        patch.setattr(per_image_files, "FILES_PER_PARTITION", 2)
        patch.setattr(planner, "plan_here", None)
        convert(Config(source, tmp_path / "there", workers=2))
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
    (file,) = [*source.glob("*/p1.xml"), *source.glob("*/p1.txt")]
    file.write_text(file.with_stem("p2").read_text())
    with pytest.raises(UsageError, match="other rows or labels"):
        convert(Config(source, tmp_path / "here"))
