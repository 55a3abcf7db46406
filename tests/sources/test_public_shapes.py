"""Sources in the shapes of well-known datasets."""

import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of, rows_of, write_images
from tests.support.trees import coco_of, write_tree

BOXES = "image,x,y,w,h,{}\na.jpg,1,2,3,4,{}"


def table(top, text):
    return write_tree(top, ["a.jpg", "b.jpg"], {"t.txt": text}) / "t.txt"


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("#Image CLASS KIND ID\n#ID: 1:37 ids\na 1 2\nb 3 4", "a [1.0, 2.0], b [3.0, 4.0]"),
        ("a Cessna 172\nb A320", "a Cessna 172, b A320"),
        ("n class_id other path\n1 5 1 a.jpg\n2 6 1 b.jpg", "a.jpg 5, b.jpg 6"),
        ("cat a.jpg\ndog b.jpg", "a.jpg cat, b.jpg dog"),
        ("image,left,right,top,bottom\na.jpg,0,1,0,1", "a.jpg 0101"),
        ("image,label,part\na.jpg,x,train\nb.jpg,y,holdout", "a.jpg x train, b.jpg y holdout"),
    ],
)
def test_tables(tmp_path, text, rows):
    found = rows_of(table(tmp_path, text))
    assert ", ".join(" ".join(map(str, filter(None, row))) for row in found) == rows


def test_a_name_with_spaces_stays_whole(tmp_path):
    top = write_tree(tmp_path, ["1 a.jpg", "a.jpg", "1.jpg"], {"t.txt": "1 a.jpg x", "u": "1 a x"})
    assert rows_of(top / "t.txt") == [("1 a.jpg", "x", None)]
    assert rows_of(top / "u") == [("1 a", "x", None)]


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("image,label,bbox_x,bbox_y,bbox_w,bbox_h\na.jpg,x,1,2,3,4", "give --format box-csv"),
        ('image,label\na.jpg,"1,5"\nb.jpg,9', "'1,5' is read as one number"),
        ("image,class\na.jpg,1.1\nb.jpg,1.10", "'1.1' is read as one number"),
        ("image,label,Confidence\na.jpg,x,1\nb.jpg,y,0", "Where 'Confidence' is 0"),
        (BOXES.format("source", "ethz"), "'source' is taken for each box's class"),
        ("image,label\na.jpg,1.1\nb.jpg,2.5", ""),
    ],
)
def test_a_second_reading_gets_a_warning(tmp_path, caplog, text, warning):
    listing_of(table(tmp_path, text))
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_boxes_of_one_class_beside_another_column(tmp_path):
    path = table(tmp_path, BOXES.format("confidence", 0.5))
    with pytest.raises(UsageError, match="--label-column none"):
        listing_of(path)
    assert listing_of(path, label_column="none").catalog.names == {"box_classes": ("object",)}


@pytest.mark.parametrize(
    ("pictures", "warning"),
    [
        (["train/0.jpg"], "named for another split"),
        (["0.jpg", "test/0.jpg"], "the same names are in"),
        (["train/0.jpg", "test/0.jpg"], ""),
    ],
)
def test_the_images_of_another_split(tmp_path, caplog, pictures, warning):
    listing_of(write_tree(tmp_path / "set", pictures, {"test.csv": "id,label\n0,x"}) / "test.csv")
    assert warning in caplog.text and bool(warning) == bool(caplog.text)


def test_coco_without_labels(tmp_path):
    top = write_tree(tmp_path, ["a.jpg"], {"a.json": coco_of("a.jpg")})
    listing = listing_of(top / "a.json", label_type="none")
    assert (listing.filenames, listing.annotations, listing.catalog.names) == (["a.jpg"], {}, {})


@pytest.mark.parametrize(
    ("folders", "message"),
    [
        ("ill well cells/ill cells/well", "'cells' holds the folders beside it"),
        ("train/good test/good test/hole ground_truth/hole", "'ground_truth' is named like"),
    ],
)
def test_folders_that_are_no_classes(tmp_path, folders, message):
    write_images(tmp_path, [f"{name}/{i}.jpg" for i, name in enumerate(folders.split())])
    with pytest.raises(UsageError, match=message):
        listing_of(tmp_path)


@pytest.mark.parametrize("splits", [("Test Data", "Train Data"), ("holdout", "trainval")])
def test_splits_of_unusual_names(tmp_path, splits):
    write_images(tmp_path, [f"{split}/{name}/1.jpg" for split in splits for name in "xy"])
    names = [split.lower().replace(" ", "_") for split in splits]
    assert [row[1:] for row in rows_of(tmp_path)] == [(x, name) for name in names for x in "xy"]
