"""Kaggle's run-length masks in a table."""

import io
import json

import numpy as np
import pytest
from PIL import Image

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.images.run_lengths import paint
from tests.support.making import cli, examples, listing_of, rows_of, write_images

HEIGHT, WIDTH = 3, 4


def table(folder, text, name="train.csv"):
    write_images(folder / "train", ["a.jpg", "b.jpg", "c.jpg"], HEIGHT, WIDTH)
    (folder / name).write_text(text)
    return folder / name


def layers_of(listing):
    return {
        listing.filenames[row]: annotations.values["run_lengths"]["layers"]
        for row, annotations in listing.annotations.items()
    }


@pytest.mark.parametrize(
    ("order", "text"),
    [("columns", "2 3 12 1"), ("rows", "2 1 5 1 9 1 12 1"), ("relative", "1 3 7 1")],
)
def test_each_order_paints_the_same_mask(order, text):
    mask = paint([(5, text)], order, (WIDTH, HEIGHT))
    assert mask.tolist() == [[0, 5, 0, 0], [5, 0, 0, 0], [5, 0, 0, 5]]


def test_a_run_past_the_end_is_rejected():
    with pytest.raises(Rejected, match=r"end at pixel 13, but the image has 12 \(4×3\)"):
        paint([(1, "12 2")], "columns", (WIDTH, HEIGHT))


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("img,rle_mask\na.jpg,1 2\n", {}),
        ("img,rle_mask\na.jpg,1 2\n", {"label_type": "tags"}),
        ("img,rle_mask\na.jpg,1 2\n", {"mask_column": "rle_mask"}),
        ("img,rle_mask\na.jpg,1 2\n", {"label_column": "rle_mask"}),
        ("ImageId,ClassId,EncodedPixels\na.jpg,1,1 2\nb.jpg,2,\n", {}),
        ("ImageId,ClassId,EncodedPixels\na.jpg,1,1 2\nb.jpg,2,\n", {"classes": ["1", "2"]}),
        ("ImageId_ClassId,EncodedPixels\na.jpg_1,\na.jpg_2,\nb.jpg_1,1 2\n", {}),
        ("id,class,segmentation\n" + "a,liver,\n" * 1100 + "b,liver,1 2\n", {}),
        ("file,kind,blob\na.jpg,x,1 2 4 1 7 1 10 2\n", {}),
        ("a.jpg,1 2 4 1 7 1 10 2\n", {}),
    ],
    ids=range(10),
)
def test_it_stops_and_asks_for_the_order(tmp_path, text, options):
    with pytest.raises(UsageError, match=r"run-length masks.*--rle columns.*preview") as refusal:
        listing_of(table(tmp_path, text), **options)
    assert "tags" not in str(refusal.value).rpartition("train.csv")[2]


@pytest.mark.parametrize("cell", ["1 5 9 15 25 41 70 71", "9 2 4 1 7 1 10 2", "1 1 3 2"])
def test_other_numbers_in_an_unused_column_are_no_masks(tmp_path, cell):
    path = table(tmp_path, f"file,label,extra\na.jpg,x,{cell}\nb.jpg,y,{cell}\n")
    assert rows_of(path) == [("a.jpg", "x", None), ("b.jpg", "y", None)]


def test_naming_the_label_column_leaves_the_masks_with_a_warning(tmp_path, caplog):
    path = table(tmp_path, "ImageId,ClassId,EncodedPixels\na.jpg,0,1 2\nb.jpg,1,3 1\n")
    assert rows_of(path, label_column="ClassId") == [("a.jpg", "0", None), ("b.jpg", "1", None)]
    assert "masks in 'EncodedPixels' are not stored" in caplog.text


ONE_CLASS = {"a.jpg": [(1, "1 2"), (1, "7 1")], "b.jpg": [], "c.jpg": []}
TWO_CLASSES = {"a.jpg": [(2, "1 2"), (1, "7 1")], "b.jpg": []}


@pytest.mark.parametrize(
    ("text", "options", "names", "layers"),
    [
        ("img,rle\na.jpg,1 2\nb.jpg,-1\na.jpg,7 1\nc.jpg,-\n", {}, "foreground", ONE_CLASS),
        ("img\trle\nb.jpg\t\na.jpg\t1 2\na.jpg\t7 1\nc.jpg\t\n", {}, "foreground", ONE_CLASS),
        ("a.jpg,1 2\na.jpg,7 1\nb.jpg,\nc.jpg,\n", {}, "foreground", ONE_CLASS),
        (
            'img,rle\na.jpg,"[1, 2]"\na.jpg,"[7, 1]"\nb.jpg,[]\nc.jpg,\n',
            {"classes": ["background", "ship"]},
            "ship",
            ONE_CLASS,
        ),
        ("img,ClassId,rle\na.jpg,2,1 2\na.jpg,1.0,7 1\nb.jpg,,\n", {}, "1 2", TWO_CLASSES),
        ("img,ClassId,rle\na.jpg,1,1 2\na.jpg,0,7 1\nb.jpg,,\n", {}, "0 1", TWO_CLASSES),
        (
            "img,ClassId,rle\na.jpg,2,1 2\na.jpg,1,7 1\nb.jpg,,\n",
            {"classes": ["background", "pit", "crack"]},
            "pit crack",
            TWO_CLASSES,
        ),
        (
            "Image_Label,EncodedPixels\nb.jpg_Fish,\na.jpg_Sugar,1 2\na.jpg_Fish,7 1\n",
            {},
            "Fish Sugar",
            TWO_CLASSES,
        ),
        (
            "img,annotation,cell_type\na.jpg,1 2,astro\na.jpg,7 1,cort\nb.jpg,,cort\n",
            {"label_column": "cell_type", "classes": ["background", "cort", "astro"]},
            "cort astro",
            TWO_CLASSES,
        ),
    ],
    ids=range(9),
)
def test_the_rows_of_an_image_make_one_mask(tmp_path, text, options, names, layers):
    listing = listing_of(table(tmp_path, text), rle="columns", **options)
    assert listing.catalog.names == {"mask_classes": ("background", *names.split())}
    assert layers_of(listing) == layers and len(listing) == len(layers)


def test_json_lines(tmp_path):
    rows = [{"image": "a.jpg", "rle": [1, 2]}, {"image": "a.jpg", "rle": "7 1"}]
    path = table(tmp_path, "\n".join(map(json.dumps, rows)), "train.jsonl")
    assert layers_of(listing_of(path, rle="rows")) == {"a.jpg": ONE_CLASS["a.jpg"]}


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("x,1 2 5", "not pairs of numbers"),
        ("x,1 2.5", "hold '2.5'"),
        ("x,1 -2", "hold '-2'"),
        ("x,#VALUE!", "hold '#VALUE!'"),
        ("x,1 99999999999999999999", "no number of pixels"),
        ("x,0 2", "pixels count from 1"),
        ("x,5 2 1 2", "give --rle relative"),
        (",1 2", "its mask has no class"),
    ],
)
def test_a_malformed_row_rejects_its_image(tmp_path, row, reason):
    path = table(tmp_path, f"img,class,rle\na.jpg,x,1 2\nb.jpg,x,9 1\nb.jpg,{row}\n")
    listing = listing_of(path, rle="columns")
    assert list(listing.problems) == [1]
    assert listing.problems[1].startswith("train.csv, line 4: ") and reason in listing.problems[1]


def test_classes_that_overlap_are_named(tmp_path, caplog):
    text = "img,class,rle\na.jpg,x,1 2\na.jpg,y,3 2\nb.jpg,x,1 3\nb.jpg,y,3 2\n"
    listing_of(table(tmp_path, text), rle="columns")
    assert "overlap in 1 image: b.jpg." in caplog.text


def test_the_top_folder_is_read(tmp_path, caplog):
    table(tmp_path, "img,rle\na.jpg,1 2\nb.jpg,\nc.jpg,\n")
    write_images(tmp_path / "test", ["d.jpg"])
    (tmp_path / "sample_submission.csv").write_text("img,rle\nd.jpg,1 1\n")
    with pytest.raises(UsageError, match="Give --rle columns"):
        listing_of(tmp_path)
    listing = listing_of(tmp_path, rle="columns")
    assert layers_of(listing) == {"a.jpg": [(1, "1 2")], "b.jpg": [], "c.jpg": []}
    assert "Left out 1 image that the table does not list: test/d.jpg." in caplog.text


def test_unlisted_images_beside_the_listed_ones_are_named_first(tmp_path, caplog):
    write_images(tmp_path, ["train_images/a.jpg", "train_images/b.jpg", "test_images/c.jpg"])
    (tmp_path / "train.csv").write_text("ImageId,EncodedPixels\na.jpg,1 2\n")
    listing_of(tmp_path, rle="columns")
    assert "does not list: train_images/b.jpg, test_images/c.jpg." in caplog.text


def test_the_public_table_has_gaps(samples):
    path = samples / "datasets/dicom_siim/train-rle.csv"
    listing = listing_of(path, rle="relative")
    masks = [paint(layers, "relative", (1024, 1024)) for layers in layers_of(listing).values()]
    assert len(masks) == 20 and sum(mask.any() for mask in masks) == 6
    assert masks[1][557374 % 1024, 557374 // 1024] == 1 and not masks[1][:, : 557374 // 1024].any()
    assert len(listing_of(path, rle="columns").problems) == 6


def test_masks_are_painted_at_the_size_of_their_images(tmp_path):
    rows = ["a.jpg,2,2 3,4,3", "a.jpg,1,4 2,4,3", "b.jpg,1,12 2,4,3", "c.jpg,1,1 1,8,6"]
    path = table(tmp_path, "\n".join(["img,class,rle,width,height", *rows]))
    out = tmp_path / "out"
    size = ("--height", 2 * HEIGHT, "--width", 2 * WIDTH)
    cli("convert", path, out, "--rle", "columns", "--max-bad", 2, "--workers", 1, *size)
    (record,) = examples(out)
    mask = np.asarray(Image.open(io.BytesIO(record["image/segmentation/class/encoded"][0])))
    expected = np.kron([[0, 1, 0, 0], [2, 1, 0, 0], [2, 0, 0, 0]], np.ones((2, 2), int))
    assert mask.tolist() == expected.tolist()
    rejected = map(json.loads, (out / "rejected.jsonl").read_text().splitlines())
    assert {row["filename"]: row["reason"] for row in rejected} == {
        "b.jpg": "under --rle columns its runs end at pixel 13, but the image has 12 (4×3)",
        "c.jpg": "the labels declare 8×6 (width×height), but the image is 4×3",
    }
