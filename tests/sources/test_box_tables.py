"""Tests of detecting and reading tables and lists of boxes."""

import pytest

from beam_pipeline import UsageError
from tests.sources.test_detection import boxes_of, read

TWO = {"a.jpg": [(1, 2, 11, 22, "cat"), (3, 4, 9, 8, "dog")], "b.jpg": [(5, 6, 7, 9, "cat")]}
CORNERS = "a.jpg,1,2,11,22,cat\na.jpg,3,4,9,8,dog\nb.jpg,5,6,7,9,cat\n"
SIZES = "a.jpg,1,2,10,20,cat\na.jpg,3,4,6,4,dog\nb.jpg,5,6,2,3,cat\n"
POINTS = " 3 4 9 4 6 8 4 12 8 12\n"


@pytest.mark.parametrize(
    "text",
    [
        CORNERS,
        CORNERS.replace(",", " "),
        CORNERS.replace(",", ";"),
        "a.jpg,cat,1,2,11,22\na.jpg,dog,3,4,9,8\nb.jpg,cat,5,6,7,9",
        "image,x1,y1,x2,y2,class\n" + CORNERS,
        "image,x0,y0,x1,y1,species\n" + CORNERS,
        "image,Left,Top,Right,Bottom,label\n" + CORNERS,
        "image,bbox_x1,bbox_y1,bbox_x2,bbox_y2,class\n" + CORNERS,
        "image,x,y,w,h,label\n" + SIZES,
        "image,bbox_x,bbox_y,bbox_width,bbox_height,label\n" + SIZES,
        "image,x_min,y_min,width,height,label\n" + SIZES,
        "image,cx,cy,w,h,label\na.jpg,6,12,10,20,cat\na.jpg,6,6,6,4,dog\nb.jpg,6,7.5,2,3,cat",
        "image,x1,x2,y1,y2,class\na.jpg,1,11,2,22,cat\na.jpg,3,9,4,8,dog\nb.jpg,5,7,6,9,cat",
    ],
)
def test_the_ways_to_write_a_box(tmp_path, text):
    assert boxes_of(read(tmp_path, text)) == TWO


def test_retinanets_image_without_boxes(tmp_path):
    listing = read(tmp_path, CORNERS + "c.jpg,,,,,\n", label_column="6")
    assert boxes_of(listing) == TWO | {"c.jpg": []}


def test_the_size_before_a_box_is_the_images(tmp_path):
    listing = read(tmp_path, "image_id,width,height,x,y,w,h\na,36,24,1,2,10,20")
    assert boxes_of(listing) == {"a": [(1, 2, 11, 22, "object")]}
    assert listing.annotations[0].size == [36, 24]


def test_mtcnns_list_of_faces(tmp_path):
    listing = read(tmp_path, "a 1.5 2 11 22 3 4 9 8 \nb 5 6 7 9\nc")
    faces = [(1.5, 2, 11, 22, "face"), (3, 4, 9, 8, "face")]
    assert boxes_of(listing) == {"a": faces, "b": [(5, 6, 7, 9, "face")], "c": []}


def test_mtcnns_list_of_landmarks(tmp_path):
    listing = read(tmp_path, f".\\a.jpg 1 11 2 22{POINTS}b.jpg 2 12 1 20{POINTS}")
    assert boxes_of(listing)["./a.jpg"] == [(1, 2, 11, 22, "face")]
    assert listing.annotations[1].landmarks == [3, 4, 9, 4, 6, 8, 4, 12, 8, 12]


@pytest.mark.parametrize(
    ("text", "formats"),
    [
        ("a.jpg 1 2 11 22\nb.jpg 5 6 7 9", ("box-list", "list")),
        ("a.jpg,1,2,11,22,1\nb.jpg,5,6,7,9,2", ("box-csv", "csv")),
    ],
)
def test_boxes_or_numbers_is_not_guessed(tmp_path, text, formats):
    with pytest.raises(UsageError, match=r"could be {} .* or {} .* --format".format(*formats)):
        read(tmp_path, text)
    assert boxes_of(read(tmp_path, text, format=formats[0]))["a.jpg"][0][:4] == (1, 2, 11, 22)
    assert read(tmp_path, text, format=formats[1]).labels[0][:4] == [1, 2, 11, 22]


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("a.jpg\tcat\t1\t2\t11\t22\nb.jpg\tdog\t5\t6\t7\t9", {"label_column": "2"}, [0, 1]),
        (
            "bbox_x1,bbox_y1,bbox_x2,bbox_y2,class,fname\n1,2,3,4,1,a.jpg\n1,2,3,4,0,b.jpg",
            {},
            [1, 0],
        ),
        ("f,x1,y1,x2,y2,x3,y3\na.jpg,1,2,3,4,5,6", {}, [[1, 2, 3, 4, 5, 6]]),
        ("f,x1,y1,x2,y2\na.jpg,1,2,3,4", {"label_type": "number"}, [[1, 2, 3, 4]]),
        ("a.jpg 9 2 3 4\nb.jpg 8 7 6 5", {}, [[9, 2, 3, 4], [8, 7, 6, 5]]),
        (CORNERS, {"label_type": "none"}, [None, None]),
    ],
)
def test_what_is_no_table_of_boxes(tmp_path, text, options, labels):
    listing = read(tmp_path, text, **options)
    assert (listing.labels, listing.annotations) == (labels, {})


def test_a_box_without_a_file_name_is_not_lost(tmp_path):
    with pytest.raises(UsageError, match="line 3: the box has no file name"):
        read(tmp_path, "image,x1,y1,x2,y2,class\na.jpg,1,2,11,22,cat\n,3,4,9,8,dog\n")


@pytest.mark.parametrize("angle", ["0.0", "30"])
def test_a_column_of_angles_is_reported(tmp_path, caplog, angle):
    read(tmp_path, f"image,cx,cy,w,h,angle,label\na.jpg,9,9,4,2,{angle},cat")
    assert ("'angle' may rotate the boxes" in caplog.text) == (angle == "30")
