"""Tests of reading LabelMe: shapes, groups, and where the image is."""

import base64

import numpy as np
import pytest

from tests.support.making import listing_of
from tests.support.scenes import HEIGHT, WIDTH, objects_of, photos, png, records_of, unpng
from tests.support.trees import write_tree


def shape(kind, *values, label="a", **more):
    return {
        "label": label,
        "shape_type": kind,
        "points": np.reshape(values, (-1, 2)).tolist(),
        **more,
    }


def file(*shapes, **more):
    return {
        "shapes": shapes,
        "imagePath": "1.jpg",
        "imageWidth": WIDTH,
        "imageHeight": HEIGHT,
    } | more


def record_of(top, *shapes, **more):
    return records_of(write_tree(top, [], photos("", [1]) | {"1.json": file(*shapes, **more)}))[
        "1.jpg"
    ]


@pytest.mark.parametrize(
    ("drawn", "corners", "area"),
    [
        (shape(None, 10, 10, 30, 10, 10, 30), (10, 10, 30, 30), 200),
        (shape("circle", 40, 25, 46, 33), (30, 15, 50, 35), 314),
        (shape("oriented_rectangle", 20, 10, 30, 20, 20, 30, 10, 20), (10, 10, 30, 30), 200),
        (
            shape("mask", 5, 6, 8, 7, mask=base64.b64encode(png(np.eye(2, 4))).decode()),
            (5, 6, 9, 8),
            2,
        ),
    ],
    ids=range(4),
)
def test_shapes(tmp_path, drawn, corners, area):
    record = record_of(tmp_path, drawn)
    assert objects_of(record) == [("a", *corners)]
    mask = unpng(record["image/object/mask"][0])
    assert mask.sum() == mask[corners[1] : corners[3], corners[0] : corners[2]].sum()
    assert int(mask.sum()) == pytest.approx(area, rel=0.06)


def test_groups_points_flags_and_what_is_left_out(tmp_path, warnings):
    record = record_of(
        tmp_path,
        shape("rectangle", 0, 0, 10, 10, group_id=1),
        shape("polygon", 20, 0, 30, 0, 30, 10, 20, 10, group_id=1),
        shape("rectangle", 40, 20, 60, 20, 60, 40, 40, 40, label="b"),
        shape("point", 72, 5, label="tail", group_id=1),
        shape("point", 48, 25, label="eye"),
        shape("point", 70, 45, label="eye"),
        shape("line", 0, 0, 5, 5),
        shape("rectangle", 0, 0, 5, 5, label="__ignore__"),
        flags={"night": True, "blurred": False},
    )
    assert objects_of(record) == [("a", 0, 0, 30, 10), ("b", 40, 20, 60, 40)]
    assert [unpng(mask).sum() for mask in record["image/object/mask"]] == [200, 400]
    assert record["image/object/keypoint/x"] == pytest.approx([0, 0.9, 0.6, 0])
    assert record["image/object/keypoint/visibility"] == [0, 2, 2, 0]
    assert record["image/class/label"] == [0, 1]
    assert "1 × __ignore__, 1 × line, 1 × point of no single object" in warnings[0]


def test_where_the_image_is(tmp_path, warnings):
    box, images = shape("rectangle", 1, 1, 9, 9), photos("pics/", "abcd")
    inner = base64.b64encode(images["pics/a.jpg"]).decode()
    files = {
        "json/a.json": file(box, imagePath="stale.jpg"),
        "json/x.json": file(box, imagePath="..\\pics\\b.jpg"),
        "json/y.json": file(box, imageData=inner),
        "json/z.json": file(box, imageData=None),
        "json/c.json": '{"shapes": [{"label": "a", "points": [[1, ',
        "notes.json": {"by": "us"},
    }
    records = records_of(write_tree(tmp_path, [], images | files))
    assert sorted(records) == ["json/y.json", "pics/a.jpg", "pics/b.jpg", "pics/c.jpg"]
    assert records["json/y.json"]["image/encoded"] == [images["pics/a.jpg"]]
    assert records["pics/c.jpg"].startswith("json/c.json: it is not LabelMe's JSON")
    assert "image/object/mask" not in records["pics/a.jpg"]
    assert warnings == [
        "Left out 1 JSON file without an image: json/z.json.",
        "Left out 1 image without a JSON file: pics/d.jpg.",
    ]
    assert "Not used: notes.json, json/z.json." in listing_of(tmp_path).catalog.source_summary


SQUARE, HOLE = (10, 10, 30, 30), shape("rectangle", 15, 15, 25, 25, label="_background_")


@pytest.mark.parametrize(
    ("shapes", "areas"),
    [
        ([shape("rectangle", *SQUARE), HOLE], [300]),
        ([shape("rectangle", *SQUARE), HOLE, shape("rectangle", 16, 16, 20, 20)], [300, 16]),
        ([HOLE, shape("polygon", 10, 10, 30, 10, 30, 30, 10, 30)], [400]),
        (
            [
                shape("rectangle", *SQUARE, group_id=1),
                HOLE,
                shape("rectangle", 16, 16, 20, 20, group_id=1),
            ],
            [316],
        ),
    ],
    ids=["hole", "object in the hole", "below the object", "part in the hole"],
)
def test_a_background_shape_cuts_a_hole_in_earlier_shapes(tmp_path, shapes, areas):
    record = record_of(tmp_path, *shapes)
    assert [unpng(mask).sum() for mask in record["image/object/mask"]] == areas
    assert objects_of(record)[0] == ("a", *SQUARE)
    assert listing_of(tmp_path).catalog.names["box_classes"] == ("a",)


def test_a_hole_needs_the_size_only_if_masks_are_stored(tmp_path):
    sizeless = file(shape("rectangle", *SQUARE), HOLE, imageWidth=None)
    files = {"1.json": sizeless, "2.json": file(shape("rectangle", *SQUARE))}
    write_tree(tmp_path, [], photos("", [1, 2]) | files)
    assert "needs imageWidth and imageHeight" in records_of(tmp_path)["1.jpg"]
    assert objects_of(records_of(tmp_path, annotations=["boxes"])["1.jpg"]) == [("a", *SQUARE)]


def test_the_shapes_may_follow_a_long_embedded_image(tmp_path):
    data = base64.b64encode(photos("", [1])["1.jpg"] + bytes(20_000)).decode()
    write_tree(tmp_path, [], {"1.json": {"imageData": data} | file(shape("rectangle", *SQUARE))})
    assert objects_of(records_of(tmp_path)["1.json"]) == [("a", *SQUARE)]


def test_keys_with_a_value_that_is_not_stored_are_named(tmp_path):
    record_of(
        tmp_path,
        shape("rectangle", *SQUARE, description="HOTEL", flags={"bold": True}, difficult=False),
        shape("rectangle", *SQUARE, description="INN", flags={"bold": False}, score=None),
        shape("rectangle", *SQUARE, description="", attributes={"colour": "red"}),
        version="5.0.1",
        text="a street",
    )
    assert (
        "Not stored: `attributes` of 1 shape, `description` of 2 shapes, `flags` of 1 shape, "
        "`text` of 1 file."
    ) in listing_of(tmp_path).catalog.source_summary


def test_a_stale_size_rejects_its_image(tmp_path):
    assert "declare 500×50" in record_of(tmp_path, shape("rectangle", *SQUARE), imageWidth=500)
