"""COCO's categories, keypoints without names, and keys that nothing reads."""

import json

import pytest

from beam_pipeline import UsageError
from tests.support.making import cli, listing_of, write_images
from tests.support.trees import coco_of, write_tree

NAMES = ["a.jpg", "b.jpg"]


def read(top, document, **options):
    return listing_of(write_tree(top, NAMES, {"coco.json": document}) / "coco.json", **options)


def roboflow(parent, ids=(1, 2)):
    document = coco_of(*NAMES)
    document["categories"] = [
        {"id": 0, "name": parent, "supercategory": "none"},
        {"id": 1, "name": "fish", "supercategory": parent},
        {"id": 2, "name": "weed", "supercategory": parent},
    ]
    for annotation, category in zip(document["annotations"], ids, strict=True):
        annotation["category_id"] = category
    return document


@pytest.mark.parametrize(
    ("document", "classes", "names", "labels"),
    [
        (roboflow("fish"), None, ("fish", "weed"), [0, 1]),
        (roboflow("fish"), ["weed", "fish"], ("weed", "fish"), [1, 0]),
        # These three gave the same classes in every release.
        (roboflow("sea"), None, ("sea", "fish", "weed"), [1, 2]),
        (roboflow("fish"), ["fish_1", "weed"], ("fish_1", "weed"), [0, 1]),
        (roboflow("fish", ids=(0, 1)), None, ("fish_0", "fish_1", "weed"), [0, 1]),
    ],
)
def test_an_empty_parent_does_not_rename_a_class(tmp_path, document, classes, names, labels):
    rows = read(tmp_path, document, classes=classes)
    assert rows.catalog.names["box_classes"] == names
    assert [row.boxes[0].label for row in rows.annotations.values()] == labels


def test_what_becomes_of_a_shared_name_is_said(tmp_path, warnings):
    summary = read(tmp_path, roboflow("fish")).catalog.source_summary
    assert "Category 0, 'fish', is only the others' parent, and is no class." in summary
    assert warnings == []
    read(tmp_path, roboflow("fish", ids=(0, 1)))
    assert warnings[-1] == "Categories that share a name get their ids added: fish_0, fish_1."


def with_keypoints(*values):
    document = roboflow("sea")
    document["categories"][1]["keypoints"] = []
    for annotation, keypoints in zip(document["annotations"], values, strict=True):
        annotation["keypoints"] = keypoints
    return document


def test_keypoints_without_names_are_numbered(tmp_path):
    document = with_keypoints([1, 2, 2, 3, 4, 1], [5, 6, 2])
    rows = read(tmp_path, document, annotations=["boxes", "keypoints"])
    assert [list(row.keypoints[0]) for row in rows.annotations.values()] == [
        [1, 2, 2, 3, 4, 1],
        [5, 6, 2, 0, 0, 0],
    ]
    assert "No category names its keypoints, so they are numbered from 0." in (
        rows.catalog.source_summary
    )
    with pytest.raises(UsageError, match="triples of x, y and visibility"):
        read(tmp_path, with_keypoints([1, 2, 3, 4], []), annotations=["boxes", "keypoints"])


@pytest.mark.parametrize("score", [0.5, float("nan")], ids=["valid", "lenient"])
def test_unused_keys_are_named(tmp_path, score):
    document = coco_of(*NAMES) | {"info": {"year": 2020}, "licenses": []}
    document["images"][1] |= {"weather": "fog", "coco_url": ""}
    document["annotations"][1] |= {"score": score, "attributes": {"rotation": 0, "worn": False}}
    assert read(tmp_path, json.dumps(document, indent=1)).catalog.source_summary == (
        "Unused keys: images.weather, annotations.score, annotations.attributes.worn, info.",
    )


def test_the_source_summary_counts_the_gaps_between_ids(tmp_path):
    write_images(tmp_path, ["a.jpg"])
    document = {
        "images": [{"id": 1, "file_name": "a.jpg"}],
        "categories": [{"id": 3, "name": "red"}, {"id": 7, "name": "green"}],
        "annotations": [{"id": 1, "image_id": 1, "category_id": 7, "bbox": [2, 2, 9, 9]}],
    }
    (source := tmp_path / "instances.json").write_text(json.dumps(document))
    said = cli("convert", source, tmp_path / "out", "--dry-run").stdout
    assert "Labels: 2 box classes (red, green), with 5 unused numbers among their ids" in said
