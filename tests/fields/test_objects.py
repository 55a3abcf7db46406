"""Each box's mask and keypoints."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools import mask as coco_masks
from pycocotools.coco import COCO

from beam_pipeline import UsageError
from beam_pipeline.images.coco_masks import rasterize, run_lengths
from beam_pipeline.job import Annotations, Box, ImageOptions, Row, SourceInfo
from tests.support import scenes
from tests.support.making import listing_of, write_images
from tests.support.scenes import HEIGHT, WIDTH, objects_of, records_of, unpng
from tests.support.trees import write_tree

INSTANCES = "annotations/instances_train.json"
SQUARE = [0, 0, 5, 0, 5, 4, 0, 4]
POINTS = "image/object/keypoint/"


def assert_masks_are_pycocotools(path):
    reference, count = COCO(path), 0
    for record in records_of(path, annotations=["masks"]).values():
        annotations = reference.imgToAnns[int(record["image/source_id"][0])]
        for file, annotation in zip(record["image/object/mask"], annotations, strict=True):
            assert np.array_equal(unpng(file), reference.annToMask(annotation))
            count += 1
    assert count == len(reference.anns) > 10


def test_generated_masks_equal_pycocotools(tmp_path):
    files, chance = scenes.coco(scenes.scene(24)), np.random.default_rng(0)
    for at, annotation in enumerate(files[INSTANCES]["annotations"]):
        plane = np.asfortranarray(
            chance.random((HEIGHT, WIDTH)) < chance.random(WIDTH) ** 4, np.uint8
        )
        annotation["segmentation"] = [
            chance.uniform(-10, 90, (1 + at % 2, 14)).round(2).tolist(),
            run_lengths(plane),
            coco_masks.encode(plane) | {"counts": coco_masks.encode(plane)["counts"].decode()},
        ][at % 3]
    assert_masks_are_pycocotools(write_tree(tmp_path, [], files) / INSTANCES)


@pytest.mark.parametrize(
    "name",
    [
        "coco_tinycoco/annotations/instances_val2017.json",
        "cocorle_panopticapi/panoptic_coco_detection_format.json",
    ],
)
def test_public_masks_equal_pycocotools(samples, name):
    assert_masks_are_pycocotools(samples / "datasets" / name)


@given(st.lists(st.integers(0, 3000), min_size=1, max_size=12), st.integers(1, 9))
def test_run_lengths_in_both_forms(runs, height):
    flat = np.repeat(np.arange(len(runs)) % 2, runs)
    plane = (
        np.append(flat, [1] * (height - len(flat) % height)).astype(np.uint8).reshape(-1, height).T
    )
    for form in (run_lengths(plane), coco_masks.encode(plane)):
        assert np.array_equal(rasterize(form, plane.shape[::-1]), plane)


def changed(top, **values):
    files = scenes.coco(scenes.scene(3))
    files[INSTANCES]["annotations"][0] |= values
    return records_of(write_tree(top, [], files), annotations=["masks", "keypoints"])


@pytest.mark.parametrize(
    ("values", "reason"),
    [
        ({"segmentation": []}, "has no `segmentation`"),
        ({"segmentation": [[1, 2, 3, 4, 5, 6, 7]]}, "neither polygons"),
        ({"segmentation": [[0, 0, 1e9, 0, 5, 5]]}, "outline of over"),
        ({"segmentation": [[0, 0, float("nan"), 0, 5, 5]]}, "has NaN"),
        ({"segmentation": {"size": [WIDTH, HEIGHT], "counts": [4000]}}, "it is 50×80"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": [5, 10**12]}}, "do not fill"),
        ({"segmentation": {"size": [HEIGHT, WIDTH], "counts": "1 ~"}}, "neither polygons"),
        ({"segmentation": [[0.1, 0.1, 0.5, 0.1, 0.5, 0.5]]}, "in fractions"),
        ({"segmentation": [[10, 10, 30, 20]]}, "no polygon of three points"),
        ({"keypoints": [1, 2, 2]}, "not the 2 that its category names"),
        ({"keypoints": [1, 2, 0.9, 3, 4, 2]}, "and 0, 1 or 2"),
    ],
    ids=range(11),
)
def test_a_faulty_one_rejects_only_its_picture(tmp_path, values, reason):
    records = changed(tmp_path, **values)
    assert reason in records["p1.jpg"] and len(records["p2.jpg"]["image/object/mask"]) == 2


@pytest.mark.parametrize(
    "form",
    [
        [[30, 30, 9, 9], SQUARE],
        SQUARE,
        *(np.reshape(SQUARE, s).tolist() for s in [(4, 2), (1, 4, 2)]),
    ],
)
def test_other_forms_of_a_polygon(tmp_path, form):
    record = changed(tmp_path, segmentation=form)["p1.jpg"]
    assert unpng(record["image/object/mask"][0]).sum() == 20


def test_they_stay_with_their_boxes_when_one_is_dropped(tmp_path):
    objects = {
        "a": [
            ("ant", 0, 0, 9, 9),
            ("bee", 20, 10, 70, 30),
            ("ant", 30, 5, 30, 9),
            ("no", 25, 30, 40, 50),
        ]
    }
    image = ImageOptions(height=50, width=50, resize="crop")
    source = write_tree(tmp_path, [], scenes.coco(objects))
    record = records_of(source, image, annotations=["masks", "keypoints"])["a.jpg"]
    assert [one[0] for one in objects_of(record)] == ["bee", "no"]
    assert [np.argwhere(unpng(file))[0].tolist() for file in record["image/object/mask"]] == [
        [10, 5],
        [30, 10],
    ]
    assert record[POINTS + "x"] == [0, 0, 0.5, 0] and record[POINTS + "visibility"] == [0, 0, 2, 0]
    assert record[POINTS + "num"] == [0, 1] and record[POINTS + "text"] == [b"tip", b"toe"] * 2


def test_keypoints_and_captions_join_from_their_own_files(tmp_path, warnings):
    files = scenes.coco(scenes.scene(3))
    people = json.loads(json.dumps(files[INSTANCES]))
    people["annotations"] = [people["annotations"][2], people["annotations"][0] | {"id": 99}]
    for annotation in files[INSTANCES]["annotations"]:
        del annotation["keypoints"]
    write_tree(tmp_path, [], files | {"annotations/person_keypoints_train.json": people})
    record = records_of(tmp_path, annotations=["keypoints", "captions"])["p2.jpg"]
    assert record[POINTS + "num"] == [0, 1] and record["image/caption"] == [b"take 0", b"take 1"]
    assert "left out 1 annotation whose id" in warnings[0]
    alone = records_of(tmp_path / "annotations/captions_train.json", images=tmp_path / "train")
    assert [len(record["caption"]) for record in alone.values()] == [0, 1, 2]


class Own:
    def __init__(self, folder, says, **found):
        self.says, self.found = {"images": [write_images(folder, ["a.jpg"])]} | says, found

    def info(self):
        return SourceInfo(boxes=True, **self.says)

    def rows(self):
        yield Row("a.jpg", annotations=Annotations([Box(1, 1, 9, 9, "x")], **self.found))


def test_a_mask_of_ones_own_may_be_an_array(tmp_path):
    plane = np.eye(24, 36, dtype=bool)
    for form in (plane, coco_masks.encode(np.asfortranarray(plane, np.uint8))):
        source = Own(tmp_path, {"instance_masks": True}, instance_masks=[form])
        assert (unpng(records_of(source)["a.jpg"]["image/object/mask"][0]) == plane).all()


@pytest.mark.parametrize(
    ("says", "found", "message"),
    [
        ({"instance_masks": True}, {}, "a mask for each box"),
        ({}, {"instance_masks": [[]]}, "no instance masks"),
        ({"keypoints": ["a"]}, {"keypoints": [[(1, 2, 2)]]}, "a flat list of 1 times"),
        ({"instance_masks": True}, {"instance_masks": [np.eye(3) * 0.9 + 0.01]}, "only 0 and one"),
        ({"keypoints": ["a"]}, {"keypoints": [[0.5, 0.5, 2]]}, "look like fractions"),
        ({"masks": True}, {}, "the path of a mask"),
        ({"captions": True}, {"captions": "A cat."}, "captions in a list"),
        ({}, {"columns": {"age": 1}}, "no column 'age'"),
        ({"columns": {"age": int}}, {"columns": {"age": 1.5}}, "int64 for 'age'"),
        ({"columns": {"id": str}}, {"columns": {"id": 7}}, "string for 'id'"),
        ({"columns": {"age": bytes}}, {}, "one of the types"),
    ],
    ids=range(11),
)
def test_a_value_of_ones_own_that_does_not_fit_is_an_error(tmp_path, says, found, message):
    with pytest.raises(UsageError, match=message):
        listing_of(Own(tmp_path, says, **found))
