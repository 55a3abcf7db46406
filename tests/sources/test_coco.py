"""Tests of reading COCO files, above all damaged ones."""

import json
from math import inf, nan, sqrt

import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of
from tests.support.trees import coco_of, reading_of, write_tree

NAMES = ["a.jpg", "b.jpg"]
MISSING = ...  # stands for a key that is left out


def read(folder, document):
    return listing_of(write_tree(folder, NAMES, {"coco.json": document}) / "coco.json")


def changed(kind="annotations", **changes):
    """Returns a COCO document with `changes` made to the second entry of `kind`."""
    document = coco_of(*NAMES)
    entry = document[kind][1] | changes
    document[kind][1] = {key: value for key, value in entry.items() if value is not MISSING}
    return document


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"bbox": [None, 1, 2, 3]}, "no coordinates: its `bbox` is [null, 1, 2, 3]"),
        ({"bbox": [1, nan, 2, 3]}, "NaN"),
        ({"bbox": [1, "nan", 2, 3]}, "NaN"),
        ({"bbox": [1, 2, inf, -inf]}, "Infinity, -Infinity]"),
        ({"bbox": ["", 2, 3, 4]}, '["", 2, 3, 4]'),
        ({"bbox": [1, 2, 3, 4, 45]}, "[1, 2, 3, 4, 45]"),
        ({"bbox": []}, "`bbox` is []"),
        ({"bbox": None}, "`bbox` is null"),
        ({"bbox": MISSING}, "`bbox` is missing"),
        ({"category_id": None}, "no class: its `category_id` is null"),
        ({"category_id": nan, "image_id": 1.0}, "`category_id` is NaN"),
        ({"category_id": MISSING}, "`category_id` is missing"),
        ({"category_id": 9}, "the category 9, which"),
        ({"iscrowd": "maybe"}, '`iscrowd` is "maybe"'),
        ({"angle": 0.5}, "a box is rotated by"),
        ({"attributes": {"rotation": nan}}, "`rotation` is NaN"),
    ],
    ids=str,
)
def test_a_bad_annotation_rejects_only_its_image(tmp_path, changes, reason):
    listing = read(tmp_path, changed(**changes))
    assert listing.annotations[0].boxes == [(10, 45, 90, 55, 0, (0, 800))]
    assert list(listing.problems) == [1]
    assert listing.problems[1].startswith("annotations[1]") and reason in listing.problems[1]


@pytest.mark.parametrize(
    "changes",
    [
        *({"area": area} for area in (None, nan, inf, "", "NaN", [])),
        *({"attributes": a} for a in (None, [], "x", {"rotation": 0.0}, {"rotation": 180})),
        {"iscrowd": None, "rotation": 0},
        {"score": nan, "segmentation": [[nan]]},
        {"bbox": ["10", "45", "80.0", 10], "image_id": "1", "category_id": 1.0},
    ],
    ids=str,
)
def test_what_leaves_a_box_as_it_is(tmp_path, changes, warnings):
    listing = read(tmp_path, changed(**changes))
    assert listing.annotations[1].boxes == [(10, 45, 90, 55, 0, (0, 800))]
    assert not warnings


@pytest.mark.parametrize("image_id", [None, nan, MISSING, 5])
def test_a_box_of_no_image_is_reported(tmp_path, warnings, image_id):
    assert not read(tmp_path, changed(image_id=image_id)).problems
    assert "1 box left out" in warnings[0]


def test_a_null_among_the_annotations_is_reported(tmp_path, warnings):
    document = coco_of(*NAMES)
    document["annotations"].append(None)
    assert not read(tmp_path, document).problems and "1 box left out" in warnings[0]


def test_a_bad_image_entry_rejects_only_itself(tmp_path, warnings):
    problems = read(tmp_path, changed("images", file_name=None)).problems
    assert problems == {1: "the image's `file_name` is null"} and not warnings
    assert read(tmp_path, changed("images", width=nan, height="")).annotations[1].size is None


@pytest.mark.parametrize(
    ("degrees", "across", "down"), [(90, 5, 40), (-270, 5, 40), (135, 45 / sqrt(2), 45 / sqrt(2))]
)
def test_a_rotated_box_becomes_the_upright_one_around_it(tmp_path, warnings, degrees, across, down):
    [box] = read(tmp_path, changed(attributes={"rotation": degrees})).annotations[1].boxes
    assert box[:4] == pytest.approx((50 - across, 50 - down, 50 + across, 50 + down))
    assert box.fields == (0, 800) and "1 box with a rotation" in warnings[0]


@pytest.mark.parametrize(
    ("document", "kind"),
    [
        (coco_of() | {"annotations": [{"image_id": 0, "segments_info": []}]}, "panoptic"),
        ({"shapes": [], "imagePath": "a.jpg"}, "LabelMe"),
        (coco_of(*NAMES)["annotations"], "detector's results"),
        (coco_of(*NAMES) | {"annotations": [{"image_id": 0}]}, "no annotation has a `bbox`"),
    ],
    ids=range(4),
)
def test_other_json_is_refused_by_name(tmp_path, document, kind):
    with pytest.raises(UsageError, match=kind):
        read(tmp_path, document)


def test_indented_json_is_not_sniffed_as_a_table(tmp_path, warnings):
    text = json.dumps(coco_of(*NAMES), indent=1)
    assert read(tmp_path, text).filenames == NAMES and not warnings
    with pytest.raises(UsageError, match="line 1: the JSON is cut short or malformed"):
        read(tmp_path, f"// exported\n{text}")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_nan_in_a_file_with_a_byte_order_mark(tmp_path, encoding):
    listing = read(tmp_path, json.dumps(changed(area=nan)).encode(encoding))
    assert listing.annotations[1].boxes[0].fields == (0, 800)


def test_annotations_that_are_not_read_are_named(tmp_path):
    read(tmp_path, changed(segmentation=[[1, 2, 3, 4, 5, 6]], keypoints=[1, 2, 2]))
    expected = "Not stored: masks, keypoints. --annotations boxes,masks,keypoints takes all."
    assert reading_of(tmp_path / "coco.json") == [expected]
