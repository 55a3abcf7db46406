"""Sources of boxes: WIDER FACE, COCO, tables of boxes, and MTCNN's lists."""

import json

import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of, write_images

FACE = "1 2 10 20 1 0 0 1 2 0 \n"
HEADER = "filename,width,height,class,xmin,ymin,xmax,ymax\n"


def read(folder, text, **options):
    write_images(folder, ["a.jpg", "b.jpg", "c.jpg"])
    (folder / "labels").write_text(text if isinstance(text, str) else json.dumps(text))
    return listing_of(folder / "labels", **options)


def boxes_of(listing):
    names = listing.catalog.names["box_classes"]
    return {
        listing.filenames[i]: [(*box[:4], names[box.label]) for box in found.boxes]
        for i, found in listing.annotations.items()
    }


@pytest.mark.parametrize("zeros", ["0 0 0 0 0 0 0 0 0 0 \n", ""])
def test_widers_entry_without_faces(tmp_path, zeros):
    listing = read(tmp_path, f"a.jpg\n0\n{zeros}b.jpg\n1\n{FACE}c.jpg\n0\n{zeros}")
    assert boxes_of(listing) == {"a.jpg": [], "b.jpg": [(1, 2, 11, 22, "face")], "c.jpg": []}
    assert listing.annotations[1].boxes[0].fields == (1, 0, 0, 1, 2, 0)


def coco(**changes):
    annotation = {"image_id": 7, "category_id": 3, "bbox": [1, 2, 3.5, 4], "segmentation": [[1, 2]]}
    return {
        "annotations": [{**annotation, **changes}],
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 8, "file_name": "b.jpg"}],
        "categories": [{"id": 3, "name": "car"}, {"id": 1, "name": "person"}],
    }


def test_coco_keeps_its_category_ids(tmp_path):
    listing = read(tmp_path, coco())
    assert boxes_of(listing) == {"a.jpg": [(1, 2, 4.5, 6, "car")], "b.jpg": []}
    assert listing.catalog.names["box_classes"] == ("person", "", "car")


def test_a_box_tables_rows_need_not_be_adjacent(tmp_path):
    rows = "a.jpg,36,24,dog,1,2,3,4\nb.jpg,36,24,cat,0,0,5,5\nc.jpg,36,24,,,,,\n"
    rows += "a.jpg,36,24,cat,5,6,7,8"
    assert boxes_of(read(tmp_path, HEADER + rows)) == {
        "a.jpg": [(1, 2, 3, 4, "dog"), (5, 6, 7, 8, "cat")],
        "b.jpg": [(0, 0, 5, 5, "cat")],
        "c.jpg": [],
    }


def test_a_box_without_a_known_class_rejects_its_image(tmp_path):
    rows = "a.jpg,36,24,dog,1,2,3,4\nb.jpg,36,24,,1,2,3,4\nc.jpg,36,24,elk,1,2,3,4"
    assert set(read(tmp_path, HEADER + rows, classes=["cat", "dog"]).problems) == {1, 2}


def test_a_folder_of_mtcnn_lists(tmp_path):
    write_images(tmp_path, ["12/n/0.jpg", "12/p/0.jpg"])
    (tmp_path / "neg_12.txt").write_text("12\\n\\0 0\n")
    (tmp_path / "part_12.txt").write_text("12/p/0 -1 0.1 0.2 -0.3 0.4\n")
    (tmp_path / "pos_12.txt").write_text("12/p/0 1 0.00 0.03 0.00 0.03\n")
    (tmp_path / "landmark_12_aug.txt").write_text("12/p/0.jpg -2" + " 0.5" * 10)
    listing = listing_of(tmp_path)
    names = [listing.catalog.classes[label] for label in listing.labels]
    assert names == ["landmark", "negative", "part", "positive"]
    assert listing.annotations[2].mtcnn == [0.1, 0.2, -0.3, 0.4]


def test_public_mtcnn_lists(samples, tmp_path):
    write_images(tmp_path, ["native_48/negative/0.jpg"])
    listing = listing_of(samples / "datasets/mtcnn_lists", images=tmp_path)
    assert (len(listing), len(listing.annotations)) == (3000, 2000)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (f"a.jpg\n2\n{FACE}", "line 3: 'a.jpg' has 2 faces, but after 1 the list ends"),
        (f"a.jpg\n1\n{FACE}b.jpg\n", "line 4: expected the number of faces"),
        (f"a.jpg\n2\n{FACE}1 2 3", "line 4: .* not a row of 10 numbers"),
        (f"a.jpg\n1\n{FACE}{FACE}", "line 4: expected a path"),
        ("a 1 0.1 0.2 0.3 0.4\nb 0\nc -1 0.1 0.2", "line 3: label -1 has 2 values"),
        ("a 1 0.1 0.2 0.3 0.4\nb 1 0.1 0.2 0.3 0.4\nc 1 0.1 0.2", "line 3: .* has [23] values"),
        (json.dumps(coco(), indent=1)[:200], r"line \d+: the JSON is cut short"),
        (coco(bbox=None), "no annotation has a `bbox`"),
        ({"categories": [{"id": None, "name": "a"}]}, r"categories\[0\].id"),
        ({"name": "other"}, "not COCO"),
        (HEADER + "a.jpg,36,24,dog,1,2,3", "line 2: '' in column 'ymax'"),
        (HEADER + "a.jpg,36,24,dog,0.1,0.2,0.5,0.9", "must be pixels"),
    ],
    ids=range(12),
)
def test_errors_name_the_place(tmp_path, text, message):
    with pytest.raises(UsageError, match=message):
        read(tmp_path, text)
