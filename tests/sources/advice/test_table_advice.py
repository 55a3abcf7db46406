"""Follows the advice with which tables and lists are refused, and checks the dataset."""

import io

import numpy as np
import pytest
from PIL import Image

from tests.support.advice import follow_advice
from tests.support.making import examples, write_images

pytestmark = pytest.mark.slow

IMAGES = ["a.jpg", "b.jpg", "c.jpg", "d.jpg"]
BOX_CLASS = "image/object/class/text"


def case(name, text, advice, key, values, options="", fill=None, file="labels.csv"):
    """A table, its first options, the advice to follow, and what `key` then holds in each record.

    `fill` is added to an option that the message names without a value.
    """
    return pytest.param(file, text, options.split(), advice, fill, key, values, id=name)


TABLES = [
    case(
        "label column",
        "file,kind,owner\na.jpg,cat,x\nb.jpg,dog,y\n",
        "Name one with (?P<options>--label-column)",
        "label",
        [[0], [1]],
        fill="kind",
    ),
    case(
        "attributes",
        "file,old,wet,owner\na.jpg,1,0,north\nb.jpg,0,1,south\n",
        "several with (?P<options>--attributes)",
        "label",
        [[1, 0], [0, 1]],
        fill="old,wet",
    ),
    case(
        "image column",
        "left,right,label\na.jpg,c.jpg,x\nb.jpg,d.jpg,y\n",
        "Say so with (?P<options>--image-column)",
        "filename",
        [[b"c.jpg"], [b"d.jpg"]],
        fill="right",
    ),
    case(
        "tags",
        "file,label\na.jpg,0 1\nb.jpg,2\n",
        "give (?P<options>--label-type tags)",
        "label",
        [[1, 1, 0], [0, 0, 1]],
    ),
    case(
        "lists of numbers",
        '{"file": "a.jpg", "label": [0, 1]}\n{"file": "b.jpg", "label": [2]}\n',
        "Give (?P<options>--label-type tags)",
        "label",
        [[1, 1, 0], [0, 0, 1]],
        file="labels.jsonl",
    ),
    case(
        "negative classes",
        "file,label\na.jpg,-1\nb.jpg,1\n",
        "as in (?P<options>--classes=-1,1)",
        "label",
        [[0], [1]],
    ),
    case(
        "unknown attributes",
        "file,old,wet\na.jpg,1,0\nb.jpg,-1,1\n",
        r"or (?P<options>--label-type number)",
        "label",
        [[1, 0], [-1, 1]],
    ),
    case(
        "zero padding",
        "file,label\na.jpg,7\nb.jpg,007\n",
        "every class in (?P<options>--classes)",
        "label",
        [[1], [0]],
        fill="007,7",
    ),
    case(
        "decimal mark",
        'file,x,y\na.jpg,"1,250",2\nb.jpg,3,4\n',
        "or (?P<options>--decimal comma)",
        "label",
        [[1.25, 2], [3, 4]],
    ),
    case(
        "header",
        "2\nwho old wet\na.jpg 1 0\nb.jpg 0 1\n",
        "give (?P<options>--header-line 2)",
        "label",
        [[1, 0], [0, 1]],
        file="labels.txt",
    ),
    case(
        "twin columns",
        "file,old,wet,wet\na.jpg,1,0,1\nb.jpg,0,1,0\n",
        r"(?P<drop>--attributes): .* number: \d or (?P<options>\d)",
        "label",
        [[1], [0]],
        options="--attributes wet",
        fill="--attributes",
    ),
    case(
        "row numbers",
        "1 a.jpg\n2 b.jpg\n3 c.jpg\n4 d.jpg\n",
        "give (?P<options>--label-type none)",
        "filename",
        [[name.encode()] for name in IMAGES],
        file="images.txt",
    ),
    case(
        "boxes in a cell",
        "ImageId,PredictionString\na,n01 4 2 20 14\nb,n02 4 2 20 14 n02 1 1 5 5\n",
        "not supported.*give (?P<options>--label-type none)",
        "filename",
        [[b"a"], [b"b"]],
    ),
    case(
        "class of boxes",
        "file,xmin,ymin,xmax,ymax,score\na.jpg,1,1,9,9,0.5\n",
        "give (?P<options>--label-column none)",
        BOX_CLASS,
        [[b"object"]],
    ),
    case(
        "boxes or numbers",
        "a.jpg,1,1,9,9\nb.jpg,2,2,8,8\n",
        "Choose with (?P<options>--format)",
        BOX_CLASS,
        [[b"object"], [b"object"]],
        fill="box-csv",
    ),
    case(
        "lists that are kept",
        '{"file": "a.jpg", "label": [0, 1]}\n{"file": "b.jpg", "label": [2]}\n',
        r"(?P<options>--label-type none --keep-columns .*)\.",
        "numbers",
        [[0, 1], [2]],
        file="labels.jsonl",
    ),
]


def with_value(advice, fill):
    """Returns the arguments with which `follow_advice` completes an option that lacks its value."""
    if fill is None:
        return {}
    if fill.startswith("--"):  # the message has the value, and not the option
        return {"placeholders": {"3": f"{fill} 3"}}
    flag = advice.partition("<options>")[2].partition(")")[0]
    return {"placeholders": {flag: f"{flag} {fill}"}}


def by_name(out, key):
    records = examples(out)
    name = "filename" if "filename" in records[0] else "image/filename"
    return [record[key] for record in sorted(records, key=lambda record: record[name])]


@pytest.mark.parametrize(("file", "text", "options", "advice", "fill", "key", "values"), TABLES)
def test_tables(tmp_path, file, text, options, advice, fill, key, values):
    write_images(tmp_path, IMAGES)
    (tmp_path / file).write_text(text)
    out = tmp_path / "out"
    follow_advice(tmp_path / file, out, advice, *options, **with_value(advice, fill))
    assert by_name(out, key) == values


def test_too_many_tags(tmp_path):
    tags = " ".join(f"t{number}" for number in range(50_001))
    table = write_images(tmp_path, IMAGES) / "labels.csv"
    table.write_text(f"file,label\na.jpg,{tags}\n")
    advice = r"give (?P<options>--label-type none --keep-columns \S+)"
    first = ("--label-type", "tags")
    out = follow_advice(table, tmp_path / "out", advice, *first, placeholders={"COLUMN": "label"})
    assert by_name(out, "tag_text") == [[tags.encode()]]


def masks_in(out):
    files = by_name(out, "image/segmentation/class/encoded")
    return [np.asarray(Image.open(io.BytesIO(file))).tolist() for (file,) in files]


@pytest.mark.parametrize(
    ("text", "options", "advice"),
    [
        ("img,rle\na.jpg,2 2\n", [], "Give (?P<options>--rle columns)"),
        ("img,label\na.jpg,2 2\n", [], "give (?P<options>--rle columns)"),
        (
            "img,class,rle\na.jpg,it's,2 2\n",
            ["--rle", "columns", "--classes", "it's"],
            r"give (?P<options>--classes .*)\.",
        ),
        (
            "img,class,class_id,rle\na.jpg,x,1,2 2\n",
            ["--rle", "columns"],
            "give (?P<options>--label-column none)",
        ),
    ],
    ids=["order", "no name", "background", "class column"],
)
def test_run_lengths(tmp_path, text, options, advice):
    write_images(tmp_path, ["a.jpg"], height=2, width=3)
    (tmp_path / "train.csv").write_text(text)
    out = follow_advice(tmp_path / "train.csv", tmp_path / "out", advice, *options)
    assert masks_in(out) == [[[0, 1, 0], [1, 0, 0]]]


def test_two_folders_of_masks(tmp_path):
    top = write_images(tmp_path / "data", ["images/a.jpg"], height=1, width=2)
    for folder, values in (("masks_new", [[0, 1]]), ("masks_old", [[2, 0]])):
        (top / folder).mkdir()
        Image.fromarray(np.array(values, np.uint8)).save(top / folder / "a.png")
    (top / "pairs.csv").write_text("image,mask\na.jpg,a.png\n")
    chosen = {"--masks": f"--masks {top}/masks_new"}
    advice = "Choose with (?P<options>--masks)"
    out = follow_advice(top / "pairs.csv", tmp_path / "out", advice, placeholders=chosen)
    assert masks_in(out) == [[[0, 1]]]


@pytest.mark.parametrize(
    ("files", "advice", "key", "values"),
    [
        (
            {"train/x.csv": "a.jpg,1,1,9,9\nb.jpg,2,2,8,8\n"},
            "Give (?P<options>--format box-csv)",
            BOX_CLASS,
            [[b"object"], [b"object"]],
        ),
        (
            {"train/x.csv": "a.jpg,1,1,9,9\nb.jpg,2,2,8,8\n"},
            "or (?P<options>--format csv)",
            "label",
            [[1, 1, 9, 9], [2, 2, 8, 8]],
        ),
        (
            {"train/x.csv": "a.jpg,cat\nb.jpg,dog\n", "train/y.csv": "a.jpg,old\n"},
            r"as SOURCE, such as (?P<source>'.*')",
            "label",
            [[0], [1]],
        ),
        (
            {"de.txt": "a.jpg#0\tEin Hut\n", "en.txt": "a.jpg#0\tA hat\n"},
            r"as SOURCE, such as (?P<source>'.*')",
            "caption",
            [[b"Ein Hut"]],
        ),
    ],
    ids=["boxes", "numbers", "two tables", "two caption files"],
)
def test_folders(tmp_path, files, advice, key, values):
    top = write_images(tmp_path / "my data", ["train/a.jpg", "train/b.jpg"])
    for name, text in files.items():
        (top / name).write_text(text)
    assert by_name(follow_advice(top, tmp_path / "out", advice), key) == values
