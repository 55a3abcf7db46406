import numpy as np
import pytest

from beam_pipeline import UsageError, reader
from tests.support.faults import run
from tests.support.making import picture, write_images
from tests.support.regions import elements_by_name, pixel_boxes, records_by_name, region_in
from tests.support.scenes import coco, scene, unpng, yolo
from tests.support.trees import write_tree


def test_each_box_is_a_record_with_its_class(scenes, warnings):
    scenes.add((10, 10, 30, 20, "dog"), (50.5, 0, 99.2, 40, "cat"), (200, 0, 210, 5, "cat"))
    scenes.add()
    manifest = scenes.convert(image={"crop_boxes": True, "margin": "10%"})
    assert (manifest.layout, manifest.classes, manifest.box_classes) == (
        "standard",
        ("cat", "dog"),
        (),
    )
    assert manifest.filtered == {"having no box": 1}
    elements = elements_by_name(scenes.out)
    labels = {name: int(element["label"]) for name, element in elements.items()}
    assert labels == {"1.png#8,9,32,21": 1, "1.png#45,0,100,44": 0}
    for name, element in elements.items():
        x0, y0, x1, y1 = region_in(name)
        assert np.array_equal(element["image"], picture(1, 60, 100)[y0:y1, x0:x1])
    assert warnings == ["No crop is made of 1 box with no area in the image, in 1.png."]


def test_fractions_give_the_crops_of_pixels(tmp_path):
    objects = scene(8)
    write_tree(tmp_path / "in", [], yolo(objects))
    run("convert", tmp_path / "in", tmp_path / "out", "--crop-boxes", "--only-classes", "no,ant")
    found = {
        (name.partition(".")[0].rpartition("/")[2], *region_in(name)): record["label"][0]
        for name, record in records_by_name(tmp_path / "out").items()
    }
    assert found == {
        (stem, *corners): ["no", "ant"].index(name)
        for stem, boxes in objects.items()
        for name, *corners in boxes
        if name != "bee"
    }


def test_a_label_and_landmarks_stay(tmp_path):
    write_images(tmp_path / "images", ["1.png", "2.png"], 60, 100)
    (tmp_path / "labels.csv").write_text("file,Hat,Smile\n1.png,1,-1\n2.png,-1,1\n")
    (tmp_path / "boxes.txt").write_text("1.png 20 10 40 20\n2.png 0 0 10 10\n")
    (tmp_path / "points.txt").write_text("1.png 29.5 14.5\n2.png 4.5 4.5\n")
    lists = ("--boxes", tmp_path / "boxes.txt", "--landmarks", tmp_path / "points.txt")
    size = ("--height", 16, "--width", 16)
    run("convert", tmp_path / "labels.csv", tmp_path / "out", *lists, "--crop-boxes", *size)
    face = elements_by_name(tmp_path / "out")["1.png#20,10,60,30"]
    assert face["label"].tolist() == [1, 0] and face["image"].shape == (16, 16, 3)
    assert face["landmarks"].tolist() == [[0.25, 0.25]] and "boxes" not in face


def test_a_crop_keeps_its_own_mask_and_keypoints(tmp_path):
    objects = {"p": [("bee", 10, 10, 30, 40), ("ant", 20, 20, 60, 30)]}
    write_tree(tmp_path / "in", [], coco(objects))
    kinds = ("--annotations", "masks,keypoints")
    run("convert", tmp_path / "in", tmp_path / "out", "--crop-boxes", *kinds)
    record = records_by_name(tmp_path / "out")["p.jpg#10,10,30,40"]
    assert pixel_boxes(record) == [(0, 0, 20, 30, "bee")] and record["image/class/text"] == [b"bee"]
    assert unpng(*record["image/object/mask"]).mean() == pytest.approx(0.5, abs=0.03)
    assert record["image/object/keypoint/x"] == [1, 0]
    run("convert", tmp_path / "in", tmp_path / "out", "--sync")
    assert reader.info(tmp_path / "out").appends == 0


def test_a_source_without_boxes_is_refused(tmp_path):
    write_images(tmp_path / "in", ["a/1.png", "b/2.png"])
    assert "needs boxes" in run(
        "convert", tmp_path / "in", tmp_path / "out", "--crop-boxes", status=2
    )


def test_no_box_at_all(scenes):
    scenes.add()
    with pytest.raises(UsageError, match=r"No row is left\. Filtered out: 1 for having no box"):
        scenes.convert(image={"crop_boxes": True})
