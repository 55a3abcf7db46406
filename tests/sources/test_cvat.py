"""CVAT's XML for images."""

import shutil

import numpy as np
import pytest

from beam_pipeline import UsageError
from tests.support import scenes
from tests.support.exports import (
    boxes_of,
    cvat_box,
    cvat_image,
    cvat_xml,
    element,
    keypoints_of,
    masks_of,
)
from tests.support.making import listing_of, rows_of
from tests.support.trees import reading_of, write_tree

CAT = cvat_box("cat", 10, 5, 30, 25)
CAT_BOX = ("cat", 10, 5, 30, 25)


def export(top, *shapes_by_image, **meta):
    """Saves a task with the images a.jpg, b.jpg and so on."""
    stems = "abcdef"[: len(shapes_by_image)]
    images = [
        cvat_image(f"{stem}.jpg", *shapes)
        for stem, shapes in zip(stems, shapes_by_image, strict=True)
    ]
    files = scenes.photos("images/", stems) | {"annotations.xml": cvat_xml(*images, **meta)}
    return write_tree(top, [], files)


def tag(label):
    return element("tag", label=label)


def points(label, text, **more):
    return element("points", label=label, points=text, **more)


def test_the_file_its_folder_and_its_zip_give_the_same_rows(tmp_path):
    top = export(tmp_path / "job", [CAT], [])
    archive = shutil.make_archive(tmp_path / "job", "zip", top)
    for source in (top, top / "annotations.xml", archive):
        for options in ({}, {"format": "cvat"}):
            assert boxes_of(source, **options) == {"a.jpg": [CAT_BOX], "b.jpg": []}
    assert "Kept as background: 1 image without an object." in reading_of(top)


@pytest.mark.parametrize("scope", ["task", "job", "project"])
def test_classes_have_the_declared_order_even_if_unused(tmp_path, scope):
    labels = ["zebra", {"name": "night", "type": "tag"}, {"name": "cat", "type": "rectangle"}]
    top = export(tmp_path, [CAT, cvat_box("ant", 1, 1, 9, 9)], labels=labels, scope=scope)
    assert listing_of(top).catalog.names["box_classes"] == ("zebra", "cat", "ant")
    chosen = listing_of(top, classes=["ant", "cat"])
    assert [box.label for box in chosen.annotations[0].boxes] == [1, 0]


def test_shapes_rotate_clockwise_about_their_centres(tmp_path):
    ellipse = element("ellipse", label="egg", cx=40, cy=25, rx=20, ry=5, rotation=45)
    top = export(tmp_path, [cvat_box("cat", 20, 20, 60, 30, rotation=45), ellipse])
    assert boxes_of(top)["a.jpg"] == [
        ("cat", 22.322, 7.322, 57.678, 42.678),
        ("egg", 25.423, 10.423, 54.577, 39.577),
    ]
    for mask in masks_of(top):  # the right end goes down
        assert (mask[35, 50], mask[15, 50], mask[15, 30]) == (True, False, True)


def test_masks_are_stored_by_default_unless_all_shapes_are_boxes(tmp_path):
    triangle = element("polygon", label="cat", points="0,0;8,0;0,6")
    assert masks_of(export(tmp_path / "boxes", [CAT])) == []
    assert masks_of(tmp_path / "boxes", annotations=["masks"])[0].sum() == 400
    assert [mask.sum() for mask in masks_of(export(tmp_path / "both", [CAT, triangle]))] == [
        400,
        24,
    ]
    assert masks_of(tmp_path / "both", annotations=["boxes"]) == []


@pytest.mark.parametrize(("left", "top"), [(7, 4), (0, 0), (78, 48), (-1, 48)])
def test_a_mask_runs_along_the_rows_of_its_own_box(tmp_path, left, top):
    mask = element("mask", label="cat", rle="1, 3, 2", left=left, top=top, width=3, height=2)
    padded = np.zeros((52, 83), bool)
    padded[top : top + 2, left + 1 : left + 4] = [[0, 1, 1], [1, 0, 0]]
    expected = padded[:50, 1:81]
    assert np.array_equal(masks_of(export(tmp_path, [mask]))[0], expected)
    ys, xs = expected.nonzero()
    assert boxes_of(tmp_path)["a.jpg"] == [("cat", xs.min(), ys.min(), xs.max() + 1, ys.max() + 1)]


def test_a_group_of_one_label_is_one_object_unless_it_has_several_boxes(tmp_path):
    parts = [
        cvat_box("cat", 0, 0, 30, 9, group_id=1),
        element("polygon", label="cat", points="0,0;4,0;4,4;0,4", group_id=1),
        element("polygon", label="cat", points="20,0;24,0;24,4;20,4", group_id=1),
    ]
    pair = [cvat_box("cat", x, 20, x + 5, 25, group_id=2) for x in (0, 10)]
    top = export(tmp_path, parts + pair)
    assert boxes_of(top)["a.jpg"] == [
        ("cat", 0, 0, 30, 9),
        ("cat", 0, 20, 5, 25),
        ("cat", 10, 20, 15, 25),
    ]
    assert masks_of(top)[0].sum() == 32


def test_a_skeleton_joins_the_box_of_its_group_or_gets_its_own(tmp_path):
    def skeleton(**more):
        nose, tail = points("nose", "12,6"), points("tail", "20,15", occluded=1)
        return element(
            "skeleton", nose, tail, points("ear", "70,40", outside=1), label="pose", **more
        )

    labels = [
        "cat",
        "pose",
        *({"name": name, "parent": "pose"} for name in ("tail", "ear", "nose")),
    ]
    shapes = [cvat_box(*CAT_BOX, group_id=3), skeleton(group_id=3), skeleton()]
    top = export(tmp_path, shapes, labels=labels)
    assert boxes_of(top)["a.jpg"] == [CAT_BOX, ("pose", 12, 6, 20, 15)]
    assert keypoints_of(top) == (["tail", "ear", "nose"], [[20, 15, 1, 0, 0, 0, 12, 6, 2]] * 2)
    assert listing_of(top).catalog.names["box_classes"] == ("cat", "pose")


def test_points_are_keypoints_where_their_meaning_is_clear(tmp_path, caplog):
    first = [CAT, points("eye", "15,10"), points("eye", "70,40"), points("line", "40,9;50,9")]
    top = export(tmp_path, [*first, points("heads", "1,1")], [points("heads", "1,1;2,2")])
    assert boxes_of(top)["a.jpg"] == [CAT_BOX, ("line", 40, 8.5, 50, 9.5)]
    assert keypoints_of(top) == (
        ["eye", "1", "2"],
        [[15, 10, 2, 0, 0, 0, 0, 0, 0], [0, 0, 0, 40, 9, 2, 50, 9, 2]],
    )
    assert "Left out 1 point of no single object" in caplog.text
    assert "Not read: 2 × points 'heads' (their number varies)." in reading_of(top)


def test_one_tag_each_is_a_class(tmp_path):
    top = export(tmp_path, [tag("dog")], [tag("cat")], [], labels=["dog", "cat", "cow"])
    rows = listing_of(top)
    assert (rows.catalog.classes, rows.labels) == (("dog", "cat", "cow"), [0, 1, None])
    assert rows.problems == {2: "the label is empty"}
    assert listing_of(top, label_type="tags").labels == ["100", "010", "000"]


@pytest.mark.parametrize(
    ("images", "flags"),
    [
        ([[tag("a"), tag("b")], [tag("b")]], ["11", "01"]),
        ([[tag("a")], []], ["1", "0"]),
        ([[tag("a")], [tag("b")], [CAT]], ["10", "01", "00"]),
    ],
)
def test_several_or_optional_tags_are_tags(tmp_path, images, flags):
    assert listing_of(export(tmp_path, *images)).labels == flags


def test_subsets_are_splits_and_a_task_that_is_not_begun_is_left_out(tmp_path, caplog):
    subsets = ["Test", "default", "Val"]
    images = [
        cvat_image("a.jpg", cvat_box("cat", 1, 1, 9 + task, 9), subset=subset, task_id=task)
        for task, subset in enumerate(subsets)
    ]
    images.append(cvat_image("b.jpg", subset="Val", task_id=2))
    images.append(cvat_image("c.jpg", subset="Val", task_id=7))
    names = [*(f"images/{subset}/a.jpg" for subset in subsets), "images/Val/b.jpg"]
    write_tree(tmp_path, names, {"annotations.xml": cvat_xml(*images, scope="project")})
    rows = listing_of(tmp_path)
    assert rows.image_names() == [name.removeprefix("images/") for name in names]
    assert rows.splits == ["test", "train", "validation", "validation"]
    assert "Left out 1 image that nobody has annotated: c.jpg." in caplog.text


def test_a_missing_image_is_not_taken_from_another_subset(tmp_path):
    images = [cvat_image("a.jpg", CAT, subset=subset) for subset in ("Train", "Test")]
    files = scenes.photos("images/Train/", "a") | {"annotations.xml": cvat_xml(*images)}
    reason = scenes.records_of(write_tree(tmp_path, [], files))["a.jpg"]  # of the later row
    assert "not found" in reason


@pytest.mark.parametrize(("subset", "split"), [("default", None), ("", None), ("Test", "test")])
def test_the_subset_of_a_single_task(tmp_path, subset, split):
    assert rows_of(export(tmp_path, [CAT], subset=subset)) == [("a.jpg", None, split)]


@pytest.mark.parametrize(
    ("file", "folder"),
    [("{}.xml", "images/{}"), ("{}/annotations.xml", "{}/images"), ("labels/{}.xml", "{}")],
)
def test_an_export_for_each_split(tmp_path, file, folder):
    names = [f"{folder.format(split)}/a.jpg" for split in ("train", "val")]
    xml = cvat_xml(cvat_image("a.jpg", CAT))
    rows = listing_of(write_tree(tmp_path, names, {file.format(s): xml for s in ("train", "val")}))
    assert (rows.image_names(), rows.splits) == (names, ["train", "validation"])


@pytest.mark.parametrize(("file", "split"), [("test.xml", "test"), ("my_test_job.xml", None)])
def test_a_single_export_is_a_split_only_if_that_is_its_whole_name(tmp_path, file, split):
    write_tree(tmp_path, ["a.jpg"], {file: cvat_xml(cvat_image("a.jpg", CAT))})
    assert rows_of(tmp_path) == [("a.jpg", None, split)]


def test_all_that_is_unused_is_named(tmp_path):
    box = cvat_box(*CAT_BOX, element("attribute", "red", name="colour"), occluded=1, z_order=0)
    top = export(tmp_path, [box, element("polyline", label="road"), element("cuboid", label="car")])
    summary = reading_of(write_tree(top, ["images/z.jpg"], {"notes.txt": "x"}))
    assert "Not read: 1 × attribute 'colour', 1 × cuboid, 1 × occluded, 1 × polyline." in summary
    assert "Not used: notes.txt, images/z.jpg." in summary


@pytest.mark.parametrize(
    ("shape", "reason"),
    [
        (cvat_box("", 1, 1, 5, 5), "<box>, has no label"),
        (cvat_box("cat", "1,5", 1, 5, 5), "<box>, has '1,5' as its xtl"),
        (cvat_box("cat", 1, 1, 5, 5, rotation="nan"), "<box>, has 'nan' as its rotation"),
        (element("polygon", label="cat", points="1,1;2,2"), "<polygon>, has too few points"),
        (element("polygon", label="cat", points="1,1 2,2 3,1"), "has '1 2,2 3,1' as its y"),
        (
            element("mask", label="cat", rle="1, 3", left=0, top=0, width=3, height=2),
            "do not fill its 3×2 pixels",
        ),
    ],
)
def test_an_invalid_shape_rejects_only_its_image(tmp_path, shape, reason):
    found = boxes_of(export(tmp_path, [CAT], [CAT, shape]))
    assert found["a.jpg"] == [CAT_BOX]
    assert found["b.jpg"].startswith("annotations.xml, line ") and found["b.jpg"].endswith(reason)


def test_a_declared_size_that_does_not_fit_rejects_the_row(tmp_path):
    xml = cvat_xml(cvat_image("a.jpg", tag("cat"), size=(160, 100)))
    write_tree(tmp_path, [], scenes.photos("", "a") | {"annotations.xml": xml})
    assert "declare 160×100" in scenes.records_of(tmp_path)["a.jpg"]


@pytest.mark.parametrize(
    ("xml", "message"),
    [
        (cvat_xml(element("track", CAT, label="cat")), "'CVAT for video', whose tracks are not"),
        (cvat_xml(cvat_image("a.jpg", CAT))[:-20], "cut short or malformed"),
        (cvat_xml(cvat_image("a.jpg")), "has no annotations"),
        (cvat_xml(cvat_image("a.jpg", element("polyline"))), "kind, only 1 × polyline"),
    ],
    ids=["video", "cut", "empty", "polylines"],
)
def test_refusals(tmp_path, xml, message):
    write_tree(tmp_path, ["a.jpg"], {"annotations.xml": xml})
    for source in (tmp_path, tmp_path / "annotations.xml"):
        with pytest.raises(UsageError, match=message):
            listing_of(source)


def test_an_entity_does_not_read_another_file(tmp_path):
    doctype = f'<!DOCTYPE annotations [<!ENTITY x SYSTEM "{tmp_path}/name.txt">]>\n<annotations>'
    xml = cvat_xml(cvat_image("a.jpg", CAT), labels=["&x;"]).replace("<annotations>", doctype)
    write_tree(tmp_path, ["a.jpg"], {"annotations.xml": xml, "name.txt": "dog"})
    assert listing_of(tmp_path).catalog.names["box_classes"] == ("cat",)


def test_a_dataset_made_from_an_export_is_preferred_to_it(tmp_path):
    files = scenes.yolo(scenes.scene()) | {"cvat.xml": cvat_xml(cvat_image("p1.jpg", CAT))}
    assert len(listing_of(write_tree(tmp_path, [], files))) == 6
    assert boxes_of(tmp_path, format="cvat") == {"p1.jpg": [CAT_BOX]}


def test_the_public_exports(samples):
    project = listing_of(samples / "datasets/cvat_datumaro/for_images/export_project")
    assert project.splits == ["test"] * 2 + ["train"] * 2 + ["validation"] * 2
    assert [tuple(box[:5]) for box in project.annotations[0].boxes] == [(0, 2, 4, 4, 0)]
    names, (values,) = keypoints_of(samples / "datasets/cvat_estop")
    assert (names, values[:3]) == (list("12345"), [43.3, 45.56, 2])
    with pytest.raises(UsageError, match="CVAT for video"):
        listing_of(samples / "datasets/cvat_datumaro/for_video")
