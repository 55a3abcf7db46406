"""Label Studio's JSON."""

import json
import shutil

import numpy as np
import pytest

from beam_pipeline import UsageError
from tests.support import scenes
from tests.support.exports import (
    boxes_of,
    brush_bytes,
    choice,
    keypoints_of,
    masks_of,
    percent,
    point_region,
    rectangle_region,
    region,
    task,
)
from tests.support.making import listing_of, rows_of
from tests.support.trees import reading_of, write_tree

CAT = rectangle_region("cat", 10, 5, 20, 20, id="c")
DOG = rectangle_region("dog", 20, 10, 40, 30, id="d")
CAT_BOX, DOG_BOX = ("cat", 10, 5, 30, 25), ("dog", 20, 10, 60, 40)
UPLOADS = [("0123abcd", "a"), ("89ef4567", "b")]


def export(top, *tasks):
    return write_tree(top, [], scenes.photos("images/", "abcd") | {"project.json": list(tasks)})


def test_the_file_its_folder_and_its_zip_give_the_same_rows(tmp_path):
    top = export(tmp_path / "in", task("a.jpg", CAT), task("b.jpg"))
    archive = shutil.make_archive(tmp_path / "in", "zip", top)
    for source in (top, top / "project.json", archive):
        for options in ({}, {"format": "label-studio"}):
            assert boxes_of(source, **options) == {"a.jpg": [CAT_BOX], "b.jpg": []}


@pytest.mark.parametrize(
    "url",
    [
        "/data/local-files/?d=my%20set/50%2525.jpg",
        "http://127.0.0.1:8080/data/local-files/?d=my%20set%5C50%2525.jpg",
        "https://127.0.0.1/my%20set/50%2525.jpg?signature=1",
    ],
)
def test_an_image_is_found_from_its_url(tmp_path, url):
    files = scenes.photos("my set/", ["50%25"]) | {"project.json": [task(url, CAT)]}
    (record,) = scenes.records_of(write_tree(tmp_path, [], files)).values()
    assert scenes.objects_of(record) == [CAT_BOX]
    assert not any(line.startswith("Not used") for line in reading_of(tmp_path))


@pytest.mark.parametrize("saved_as", ["upload/3/{0}", "originals/{1}"])
def test_an_uploaded_image_is_found_with_or_without_its_prefix(tmp_path, saved_as):
    stems = [saved_as.format(f"{prefix}-{stem}", stem) for prefix, stem in UPLOADS]
    tasks = [task(f"/data/upload/3/{prefix}-{stem}.jpg", CAT) for prefix, stem in UPLOADS]
    write_tree(tmp_path, [], scenes.photos("in/", stems) | {"project.json": tasks})
    for source, options in (("", {}), ("project.json", {"images": tmp_path / "in"})):
        records = scenes.records_of(tmp_path / source, **options)
        assert list(map(scenes.objects_of, records.values())) == [[CAT_BOX]] * 2
    assert not any(line.startswith("Not used") for line in reading_of(tmp_path))


@pytest.mark.parametrize("url", ["/data/local-files/?d=home/set/", "https://127.0.0.1/set/"])
def test_an_image_is_found_in_a_folder_of_another_name(tmp_path, url):
    top = export(tmp_path, task(f"{url}a.jpg", CAT))
    for options in ({}, {"images": top / "images"}):
        (record,) = scenes.records_of(top / "project.json", **options).values()
        assert scenes.objects_of(record) == [CAT_BOX]


def test_a_box_rotates_about_its_corner_and_an_ellipse_about_its_centre(tmp_path):
    value = dict(
        zip(("x", "y", "radiusX", "radiusY"), percent(40, 25) + percent(20, 5), strict=True)
    )
    ellipse = region("ellipse", "egg", value | {"rotation": 90})
    top = export(tmp_path, task("a.jpg", rectangle_region("cat", 30, 5, 40, 10, 90), ellipse))
    assert boxes_of(top)["a.jpg"] == [("cat", 20, 5, 30, 45), ("egg", 35, 5, 45, 45)]


def test_polygons_and_brushes_are_masks(tmp_path):
    painted = np.zeros((50, 80), bool)
    painted[3:9, 60:70] = painted[9:, 60] = True
    triangle = region("polygon", "cat", {"points": [percent(0, 0), percent(8, 0), percent(0, 6)]})
    brush, erased = (
        region("brush", "dog", {"format": "rle", "rle": brush_bytes(mask)})
        for mask in (painted, np.zeros_like(painted))
    )
    top = export(tmp_path, task("a.jpg", triangle, brush, erased))
    assert boxes_of(top)["a.jpg"] == [("cat", 0, 0, 8, 6), ("dog", 60, 3, 70, 50)]
    first, second = masks_of(top)
    assert first.sum() == 24 and np.array_equal(second, painted)
    assert "Not read: 1 × empty mask." in reading_of(top)


def test_results_with_one_id_are_one_region(tmp_path):
    geometry = {key: value for key, value in CAT["value"].items() if key != "rectanglelabels"}
    results = [
        CAT | {"type": kind, "from_name": name, "value": geometry | value}
        for kind, name, value in [
            ("rectangle", "box", {}),
            ("labels", "label", {"labels": ["cat"]}),
            ("textarea", "words", {"text": ["Tom"]}),
            ("choices", "mood", {"choices": ["calm"]}),
        ]
    ]
    relation = {"type": "relation", "from_id": "c", "to_id": "d"}
    top = export(tmp_path, task("a.jpg", *results, DOG, relation))
    assert boxes_of(top) == {"a.jpg": [CAT_BOX, DOG_BOX]}
    assert rows_of(top) == [("a.jpg", None, None)]
    unused = "1 × choices 'mood' of a region, 1 × relation, 1 × textarea 'words' of a region"
    assert f"Not read: {unused}." in reading_of(top)


def test_regions_that_a_script_gave_one_id_stay_apart(tmp_path):
    triangle = region("polygon", "cat", {"points": [[0, 0], [10, 0], [0, 10]]}, id="x")
    top = export(tmp_path, task("a.jpg", triangle, triangle))
    assert boxes_of(top) == {"a.jpg": [("cat", 0, 0, 8, 5)] * 2}


def test_a_point_belongs_to_its_parent_or_to_the_only_box_around_it(tmp_path, caplog):
    in_both = [point_region("eye", 25, 15, parentID="d"), point_region("ear", 25, 15)]
    top = export(tmp_path, task("a.jpg", CAT, DOG, point_region("nose", 12, 6), *in_both))
    assert keypoints_of(top) == (["eye", "nose"], [[0, 0, 0, 12, 6, 2], [25, 15, 2, 0, 0, 0]])
    assert "Left out 1 point of no single object" in caplog.text


def test_points_without_any_boxes_are_one_object_in_each_image(tmp_path):
    eye, nose = point_region("eye", 20, 10), point_region("nose", 30, 25)
    top = export(tmp_path, task("a.jpg", nose, eye), task("b.jpg", eye, eye))
    found = boxes_of(top)
    assert found["a.jpg"] == [("object", 20, 10, 30, 25)] and "'eye' twice" in found["b.jpg"]
    assert keypoints_of(top) == (["eye", "nose"], [[20, 10, 2, 30, 25, 2]])


def test_choices_are_classes_or_tags(tmp_path):
    top = export(tmp_path, task("a.jpg", choice("dog")), task("b.jpg", choice("cat")))
    assert rows_of(top) == [("a.jpg", "dog", None), ("b.jpg", "cat", None)]

    answers = [choice("yes", question="blurry"), choice("yes", question="dark")]
    rows = listing_of(export(top, task("a.jpg", *answers), task("b.jpg", answers[1])))
    assert rows.catalog.names["attributes"] == ("blurry=yes", "dark=yes")
    assert rows.labels == ["11", "01"]
    assert listing_of(top, label_type="class").problems == {
        0: "it has several classes: blurry=yes, dark=yes"
    }


def test_only_submitted_annotations_are_labels(tmp_path, caplog):
    cancelled = {"result": [DOG], "was_cancelled": True, "updated_at": "2030-01-01T00:00:00Z"}
    top = export(
        tmp_path,
        task("a.jpg", annotations=[], predictions=[{"result": [DOG]}], drafts=[{"result": [DOG]}]),
        task("b.jpg", annotations=[cancelled]),
        task("c.jpg", annotations=[{"result": [CAT]}, cancelled], predictions=[7]),
        task("d.jpg"),
    )
    assert boxes_of(top) == {"c.jpg": [CAT_BOX], "d.jpg": []}
    assert "Left out 2 images that nobody has annotated: a.jpg, b.jpg." in caplog.text
    assert "Not read: 2 × cancelled annotation, 1 × draft, 2 × prediction." in reading_of(top)
    assert len(listing_of(top / "project.json", label_type="none")) == 4


def test_of_several_annotations_the_ground_truth_or_the_latest_counts(tmp_path):
    late = {"result": [CAT], "updated_at": "2024-05-01T10:00:00.500000Z"}
    early = {"result": [DOG], "updated_at": "2024-05-01T10:00:00Z"}
    top = export(
        tmp_path,
        task("a.jpg", annotations=[late, early]),
        task("b.jpg", annotations=[early | {"ground_truth": True}, late]),
        task("c.jpg", annotations=[{"result": [DOG]}, {"result": [CAT]}]),
    )
    assert boxes_of(top) == {"a.jpg": [CAT_BOX], "b.jpg": [DOG_BOX], "c.jpg": [CAT_BOX]}
    assert any("ground truth" in line and "3 tasks" in line for line in reading_of(top))


def test_the_key_of_the_image_is_the_project_s_choice(tmp_path):
    top = export(tmp_path, task("", CAT, data={"note": "a cat", "photo": "b.jpg"}))
    assert boxes_of(top) == {"b.jpg": [CAT_BOX]}
    assert "Not read: 1 × data 'note'." in reading_of(top)


def test_a_rotated_view_matters_only_in_old_exports(tmp_path):
    rotated = CAT | {"image_rotation": 180}
    old = [
        {"data": {"image": name}, "completions": [{"result": [result]}]}
        for name, result in (("b.jpg", CAT), ("c.jpg", rotated))
    ]
    found = boxes_of(export(tmp_path, task("a.jpg", rotated), *old))
    assert found["a.jpg"] == found["b.jpg"] == [CAT_BOX] and "not supported" in found["c.jpg"]


@pytest.mark.parametrize(
    ("result", "reason"),
    [
        (DOG | {"value": DOG["value"] | {"x": None}}, "has no x"),
        (DOG | {"value": DOG["value"] | {"rectanglelabels": []}}, "has no label"),
        (DOG | {"value": DOG["value"] | {"rectanglelabels": ["a", "b"]}}, "several labels: a, b"),
        (DOG | {"original_width": None}, "has no original_width"),
        (DOG | {"original_width": 40}, "declares another size"),
        (region("polygon", "a", {"points": [1, 2, 3]}), "not pairs of x and y"),
        (region("brush", "a", {"rle": brush_bytes(np.ones((50, 80)))[:-9]}), "cut short"),
        (region("brush", "a", {"rle": brush_bytes(np.ones((2, 3)))}), "6 pixels, not 80×50"),
        (region("bitmask", "a", {"imageDataURL": ""}), "bitmasklabels, is not supported"),
    ],
    ids=range(9),
)
def test_an_invalid_result_rejects_only_its_task(tmp_path, result, reason):
    found = boxes_of(export(tmp_path, task("a.jpg", CAT), task("b.jpg", CAT, result, id=41)))
    assert found["a.jpg"] == [CAT_BOX]
    assert found["b.jpg"].startswith("task 41: result 2") and reason in found["b.jpg"]


def test_a_declared_size_that_does_not_fit_rejects_the_row(tmp_path):
    top = export(tmp_path, task("a.jpg", CAT | {"original_width": 160}))
    assert "declare 160×50" in scenes.records_of(top)["a.jpg"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([{"image": "a.jpg", "kind": "cat", "annotator": 1, "annotation_id": 1}], "JSON-MIN"),
        ([task("a.mp4", CAT | {"type": "videorectangle"})], "video tracks, which are not"),
        (
            [task("a.jpg", CAT, DOG | {"to_name": "other"})],
            r"several items in a task \(image, other",
        ),
        ([task(["a.jpg", "b.jpg"], CAT)], "a list of images are not supported"),
        ([task("a.jpg", annotations=[], predictions=[{"result": [CAT]}])], "only 1 × prediction"),
        (json.dumps([task("a.jpg", CAT)])[:-9], "cut short or malformed"),
    ],
    ids=["min", "video", "pairs", "lists", "predictions", "cut"],
)
def test_refusals(tmp_path, content, message):
    write_tree(tmp_path, ["a.jpg"], {"project.json": content})
    for source in (tmp_path, tmp_path / "project.json"):
        with pytest.raises(UsageError, match=message):
            listing_of(source)


def test_a_trial_on_a_few_images_does_not_outweigh_class_folders(tmp_path):
    names = [f"{kind}/{kind}{number}.jpg" for kind in ("cat", "dog") for number in range(3)]
    write_tree(tmp_path, names, {"project.json": [task(names[0], CAT)]})
    assert listing_of(tmp_path).catalog.classes == ("cat", "dog")
    write_tree(tmp_path, [], {"project.json": [task(name, CAT) for name in names]})
    assert boxes_of(tmp_path) == {name: [CAT_BOX] for name in names}


def test_the_public_export_with_two_annotations_of_a_task(samples, tmp_path):
    shutil.copy(samples / "datasets/labelstudio_converter/data.json", tmp_path)
    first, second = boxes_of(write_tree(tmp_path, ["image1", "image2"], {})).values()
    assert first[0] == ("parasites", 1060.838, 2009.472, 1167.942, 2136.976)
    assert [box[0] for box in second] == ["white", "white"]
