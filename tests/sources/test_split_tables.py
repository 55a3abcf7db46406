"""A label file in each split's folder, as in Roboflow's exports."""

import shutil

import pytest

from beam_pipeline.core.errors import UsageError
from tests.support.making import listing_of, rows_of, write_images

TENSORFLOW = "filename,width,height,class,xmin,ymin,xmax,ymax\n"
BOX_FILES = {
    "tensorflow": {
        "train/_annotations.csv": f"{TENSORFLOW}a.jpg,36,24,dog,1,2,9,8\nb.jpg,36,24,cat,3,4,7,6\n",
        "valid/_annotations.csv": f"{TENSORFLOW}\na.jpg,36,24,dog,2,2,5,5\n",
    },
    "retinanet": {
        "train/_annotations.csv": "a.jpg,1,2,9,8,dog\nb.jpg,3,4,7,6,cat\n",
        "valid/_annotations.csv": "a.jpg,2,2,5,5,dog\n",
    },
    "keras": {
        "train/_annotations.txt": "a.jpg 1,2,9,8,1\nb.jpg 3,4,7,6,0\n",
        "train/_classes.txt": "cat\ndog",
        "valid/_annotations.txt": "a.jpg 2,2,5,5,0\n",
        "valid/_classes.txt": "dog\n",
    },
}
BOXES = [
    ("train/a.jpg", "train", [(1, 2, 9, 8, 1)]),
    ("train/b.jpg", "train", [(3, 4, 7, 6, 0)]),
    ("valid/a.jpg", "validation", [(2, 2, 5, 5, 1)]),
]


def tree(top, files, images=("train/a.jpg", "train/b.jpg", "valid/a.jpg")):
    write_images(top, images)
    for name, text in files.items():
        (top / name).write_text(text)
    return top


def boxes_of(listing):
    boxes = [[box[:5] for box in one.boxes] for one in listing.annotations.values()]
    return list(zip(listing.image_names(), listing.splits, boxes, strict=True))


@pytest.mark.parametrize("form", BOX_FILES)
def test_boxes_have_one_numbering_over_all_splits(tmp_path, form):
    top = tree(tmp_path / "data", BOX_FILES[form])
    archive = shutil.make_archive(str(tmp_path / "export"), "zip", tmp_path, "data")
    stated = {"format": "box-list" if form == "keras" else "box-csv"}
    for source, options in ((top, {}), (archive, {}), (top, stated)):
        listing = listing_of(source, **options)
        assert listing.catalog.names["box_classes"] == ("cat", "dog")
        assert boxes_of(listing) == BOXES
    reordered = listing_of(top, classes=["dog", "cat"])
    assert [boxes[0][4] for *_, boxes in boxes_of(reordered)] == [0, 1, 0]


@pytest.mark.parametrize("form", BOX_FILES)
def test_one_of_roboflows_files_keeps_its_split(tmp_path, form):
    name = next(name for name in BOX_FILES[form] if name.startswith("valid/_annotations"))
    listing = listing_of(tree(tmp_path, BOX_FILES[form]) / name)
    assert boxes_of(listing) == [("a.jpg", "validation", [(2, 2, 5, 5, 0)])]


def test_any_other_table_in_a_splits_folder_gets_a_warning(tmp_path, caplog):
    top = tree(tmp_path, {"valid/labels.csv": "file,label\na.jpg,x\n"})
    assert rows_of(top / "valid/labels.csv") == [("a.jpg", "x", None)]
    assert "give --split validation=rest" in caplog.text


def test_flags_are_matched_by_their_classes(tmp_path):
    files = {
        "train/_classes.csv": "filename, cat, label\na.jpg, 1, 0\nb.jpg, 1, 1\n",
        "valid/_classes.csv": "filename, owl, cat\na.jpg, 0, 1\n",
    }
    listing = listing_of(tree(tmp_path, files))
    assert listing.catalog.names["attributes"] == ("cat", "label", "owl")
    assert listing.labels == ["100", "110", "100"]


def test_classes_with_images_in_a_subfolder(tmp_path, caplog):
    files = {
        "train/train.csv": "id,label,age\na,dog,1\nb,cat,2\n",
        "test/test.csv": "# by hand\nLabel;age;id\ndog;2.5;a\n",
    }
    images = ["train/images/a.jpg", "train/images/b.jpg", "train/images/c.jpg", "test/a.jpg"]
    listing = listing_of(tree(tmp_path, files, images), keep_columns=["age"])
    assert listing.image_names() == ["train/images/a", "train/images/b", "test/a"]
    assert (listing.labels, listing.splits) == ([1, 0, 1], ["train", "train", "test"])
    assert [one.columns["age"] for one in listing.annotations.values()] == [1, 2, 2.5]
    assert "test.csv: Skipped as a comment: line 1." in "\n".join(listing.catalog.source_summary)
    assert "Left out 1 image that no label file lists: train/images/c.jpg." in caplog.text


def test_a_table_that_repeats_the_class_folders_leaves_them_in_charge(tmp_path):
    files = {"train/list.csv": "file,label\ncat/a.jpg,0\ndog/b.jpg,1\n"}
    top = tree(tmp_path, files, ["train/cat/a.jpg", "train/dog/b.jpg"])
    assert [label for _, label, _ in rows_of(top)] == ["cat", "dog"]


def test_the_images_may_be_elsewhere(tmp_path):
    top = tree(tmp_path / "data", BOX_FILES["retinanet"])
    shutil.copytree(top, tmp_path / "images", ignore=shutil.ignore_patterns("*.csv"))
    for image in top.rglob("*.jpg"):
        image.unlink()
    listing = listing_of(top, images=tmp_path / "images")
    assert boxes_of(listing) == BOXES and listing.catalog.images == str(tmp_path / "images")


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (BOX_FILES["retinanet"] | {"valid/_annotations.csv": ""}, "_annotations.csv is empty"),
        ({"valid/_annotations.csv": "a.jpg,2,2,5,5,dog\n"}, "'train' has images, but no label"),
        (
            {"train/a.csv": "file,label\na.jpg,x\n", "valid/a.csv": "file,size\na.jpg,1\n"},
            "need the same columns.*file, label.*file, size",
        ),
        (
            {"train/x.csv": "file,label\na.jpg,x\n", "train/y.csv": "file,label\nb.jpg,y\n"},
            "Several files are for one split: train/x.csv, train/y.csv",
        ),
        (
            BOX_FILES["tensorflow"]
            | {"valid/_annotations.csv": f"{TENSORFLOW}a.jpg,,,dog,x,2,5,5"},
            r"valid/_annotations.csv, line 2: 'x' in column 'xmin' is not a number",
        ),
        (
            {
                name: text
                for name, text in BOX_FILES["keras"].items()
                if name != "valid/_classes.txt"
            },
            "valid/_annotations.txt has no _classes.txt",
        ),
    ],
    ids=range(6),
)
def test_refusals(tmp_path, files, message):
    with pytest.raises(UsageError, match=message):
        listing_of(tree(tmp_path, files))


def test_a_stray_yolo_file_does_not_hide_the_lists(tmp_path, caplog):
    write_images(tmp_path, ["test/shot.jpg"])
    stray = {"test/shot.txt": "0 0.5 0.5 0.5 0.5\n", "test/classes.txt": "cat\n"}
    assert boxes_of(listing_of(tree(tmp_path, BOX_FILES["keras"] | stray))) == BOXES
    assert "'test' has images, but no label file" in caplog.text


def test_a_bad_box_in_a_list_rejects_its_image(tmp_path):
    lines = ["my a.jpg 1,2,9,8,0 2,2,4,4,0", "b.jpg", "c.jpg 1,2,9,8", "d.jpg 1,2,9,8,1"]
    files = {"list.txt": "\n".join(lines), "_classes.txt": "cat\n"}
    listing = listing_of(tree(tmp_path, files, ["my a.jpg", "b.jpg"]) / "list.txt")
    assert [len(one.boxes) for one in listing.annotations.values()] == [2, 0]
    assert listing.problems == {
        2: "list.txt, line 3: '1,2,9,8' is not a box as x1,y1,x2,y2,class",
        3: "list.txt, line 4: a box has the class 1, but _classes.txt has 1 name, from 0",
    }
