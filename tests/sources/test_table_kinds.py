"""Kept columns, tags and captions, from text, JSON Lines, workbooks and imagefolders."""

import datetime
import json
from math import nan

import openpyxl
import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

from beam_pipeline import UsageError
from beam_pipeline.job import Config, LabelOptions, convert
from beam_pipeline.sources.text import byte_ranges
from tests.support.making import listing_of, rows_of, write_images
from tests.support.scenes import objects_of, photos, records_of
from tests.support.trees import reading_of, write_tree

MISSING = -(2**63)


def table(top, text, name="t.csv"):
    return write_tree(top, [], photos("", "abc") | {name: text}) / name


def lines(top, *rows):
    named = ({"file": f"{stem}.jpg"} | row for stem, row in zip("abc", rows, strict=False))
    return table(top, "\n".join(map(json.dumps, named)), "t.jsonl")


def values(source, key, **options):
    return [r if isinstance(r, str) else r[key] for r in records_of(source, **options).values()]


@pytest.mark.parametrize(
    ("cells", "stored"),
    [
        ("1;-2;3.0", [[1], [-2], [3]]),
        ("0;;NA", [[0], [MISSING], [MISSING]]),
        ("1;2.5;", [[1.0], [2.5], [nan]]),
        ("1;2;007", [[b"1"], [b"2"], [b"007"]]),
        ("1;+49;2", [[b"1"], [b"+49"], [b"2"]]),
        ("1;1234567890123456789012;2", [[b"1"], [b"1234567890123456789012"], [b"2"]]),
        ("DE;NA;", [[b"DE"], [b"NA"], [b""]]),
        ("[1, 2];[];", [[1, 2], [], []]),
        ("[1, 2.5];[null];[3]", [[1.0, 2.5], [nan], [3.0]]),
        ("['x', 'y'];[];['7']", [[b"x", b"y"], [], [b"7"]]),
        ("[1];2;[[3]]", [[b"[1]"], [b"2"], [b"[[3]]"]]),
    ],
)
def test_a_column_is_typed_by_all_its_cells(tmp_path, cells, stored):
    rows = (
        f'{stem}.jpg,{stem},"{cell}"\n' for stem, cell in zip("abc", cells.split(";"), strict=True)
    )
    found = values(table(tmp_path, "file,label,x\n" + "".join(rows)), "x", keep_columns=["x"])
    assert repr(found) == repr(stored)


def test_a_late_cell_decides_for_every_part(tmp_path, monkeypatch):
    monkeypatch.setattr(byte_ranges, "PART_BYTES", 4000)
    source = table(tmp_path, "file,x\n" + "a.jpg,1\n" * 3000 + "b.jpg,01\n")
    rows = listing_of(source, keep_columns=["x"])
    assert [rows.annotations[at].columns for at in (0, 3000)] == [{"x": "1"}, {"x": "01"}]


@pytest.mark.parametrize("name", ["id", "width", "image", "mask", "boxes"])
def test_a_name_of_ours_must_be_changed(tmp_path, name):
    source = table(tmp_path, f"file,label,{name},age\na.jpg,x,5,61\nb.jpg,y,6,7")
    with pytest.raises(UsageError, match=f"--keep-columns {name}=source_{name}"):
        records_of(source, keep_columns="all")
    record = records_of(source, keep_columns=["all", f"{name}=own"])["b.jpg"]
    assert (record["own"], record["age"], record["id"], record["label"]) == ([6], [7], [1], [1])


def test_a_table_of_boxes_keeps_one_value_for_each_image(tmp_path):
    text = "file,class,xmin,ymin,xmax,ymax,site\na.jpg,x,1,1,9,9,n\na.jpg,y,2,2,9,9,{}"
    assert values(table(tmp_path, text.format("n")), "site", keep_columns="all") == [[b"n"]]
    with pytest.raises(UsageError, match="line 3: 'site' differs"):
        listing_of(table(tmp_path, text.format("s")), keep_columns="all")


@pytest.mark.parametrize(
    ("first", "second", "names"),
    [
        ("rust scab", "scab", ("rust", "scab")),
        ("big dog | cat", "cat", ("big dog", "cat")),
        ("big dog, cat,", "cat", ("big dog", "cat")),
        ("['a b', 'c']", "['c']", ("a b", "c")),
        ("10 2", "10", ("2", "10")),
    ],
)
def test_tags(tmp_path, first, second, names):
    source = table(tmp_path, f'file,age,tags\na.jpg,1,"{first}"\nb.jpg,2,"{second}"\nc.jpg,3,')
    assert values(source, "label", label_type="tags") == [[1, 1], [0, 1], [0, 0]]
    assert listing_of(source, label_type="tags").catalog.names["attributes"] == names


def test_tags_are_attributes_that_another_dataset_can_number(tmp_path):
    source = table(tmp_path / "in", "file,tags\na.jpg,x y\nb.jpg,z")
    manifest = convert(Config(source, tmp_path / "out", labels=LabelOptions(label_type="tags")))
    assert (manifest.label_type, manifest.attributes) == ("attributes", ("x", "y", "z"))
    source.write_text("file,tags\na.jpg,z\nb.jpg,w x\nc.jpg,NA")
    first, *bad = values(source, "label", label_type="tags", classes_from=tmp_path / "out")
    assert first == [0, 0, 1] and "'w' is not one of" in bad[0] and "unknown" in bad[1]


def test_the_rows_of_one_picture_give_its_captions(tmp_path):
    source = table(tmp_path, 'image,caption\na.jpg,"One, two"\nb.jpg,Ünï\na.jpg,3\nc.jpg,')
    assert values(source, "caption") == [[b"One, two", b"3"], ["Ünï".encode()], []]
    source.write_text("image,label,words\na.jpg,x,one\na.jpg,y,two\nb.jpg,x,three")
    assert "caption" not in records_of(source, label_type="class")["b.jpg"]
    options = {"annotations": ["captions"], "label_column": "words"}
    assert values(source, "caption", **options) == [
        "its rows differ in more than their captions",
        [b"three"],
    ]


def test_json_keeps_its_types(tmp_path):
    source = lines(
        tmp_path,
        {"label": ["x", "y"], "zip": "10115", "ok": True, "meta": {"n": 0.5}, "text": "A cat."},
        {"label": [], "zip": "80331", "ok": None, "text": ["One", "two"]},
    )
    a, b = records_of(source, keep_columns="all").values()
    keys = ("label", "zip", "ok", "caption")
    assert [a[k] for k in keys] == [[1, 1], [b"10115"], [1], [b"A cat."]]
    assert [b[k] for k in keys] == [[0, 0], [b"80331"], [MISSING], [b"One", b"two"]]
    assert a["meta.n"] == [0.5]


def test_faulty_json_lines(tmp_path):
    source = lines(tmp_path, {"label": [0, 1]}, {"label": [1, 0]})
    with pytest.raises(UsageError, match="holds lists of numbers"):
        listing_of(source)
    source.write_text(source.read_text()[:-3])
    with pytest.raises(UsageError, match="line 2: the JSON is cut short"):
        listing_of(source)


def test_objects_as_a_list(tmp_path):
    box = {"bbox": [20, 2, 3, 4], "label": "x"}
    source = lines(
        tmp_path, {"objects": []}, {"objects": [box]}, {"objects": [box | {"bbox": [1]}]}
    )
    a, b, c = records_of(source).values()
    assert (objects_of(a), objects_of(b)) == (
        [],
        [("x", 20, 2, 23, 6)],
    ) and "line 3: the boxes" in c


def test_corners_are_not_taken_for_sizes(tmp_path):
    objects = {"bbox": [[20, 20 + i, 40, 45] for i in range(20)], "category": ["x"] * 20}
    with pytest.raises(UsageError, match="second corner"):
        listing_of(lines(tmp_path, {"objects": objects}))


def test_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    book.create_sheet("Notes")
    day = datetime.date(2020, 1, 2)
    for row in (["Study 1"], [], ["file", "label", "code", "kg", "day"]):
        book.active.append(row)
    for row in (["a.jpg", 1, "007", 1.234, day], ["b.jpg", 0, "7", None, day], ["c.jpg"]):
        book.active.append(row)
    book.save(source := table(tmp_path, "", "t.xlsx"))
    a, b, c = records_of(source, keep_columns="all").values()
    assert (a["label"], a["code"], a["day"], b["code"]) == ([1], [b"007"], [b"2020-01-02"], [b"7"])
    assert a["kg"] == pytest.approx([1.234]) and c == "t.xlsx, line 6: 'label' is empty"
    assert reading_of(source)[:2] == [
        "Read from the sheet 'Sheet', with the header on line 3.",
        "Not used: the sheets Notes.",
    ]
    source.write_bytes(source.read_bytes()[:2000])
    with pytest.raises(UsageError, match="cannot be read as a workbook"):
        listing_of(source)


def test_an_imagefolder_joins_its_splits(tmp_path, warnings):
    files = {
        "train/metadata.csv": "file_name,label\nold/1.jpg,cat\n2.jpg,",
        "dev/metadata.jsonl": {"file_name": "1.jpg", "label": "dog"},
    }
    write_tree(
        tmp_path,
        ["train/old/1.jpg", "train/2.jpg", "train/3.jpg", "dev/1.jpg", "eval/1.jpg"],
        files,
    )
    rows = pyarrow.table({"file_name": ["1.jpg"], "label": ["cat"]})
    parquet.write_table(rows, tmp_path / "eval/metadata.parquet")
    assert rows_of(tmp_path)[:3] == [
        ("dev/1.jpg", "dog", "validation"),
        ("eval/1.jpg", "cat", "test"),
        ("train/old/1.jpg", "cat", "train"),
    ]
    assert warnings == ["Left out 1 image that no metadata lists: train/3.jpg."]
    assert listing_of(tmp_path).problems == {3: "train/metadata.csv, line 3: 'label' is empty"}
    (tmp_path / "train/metadata.csv").write_text("file_name,label\n../dev/1.jpg,cat")
    with pytest.raises(UsageError, match=r"line 2: '\.\./dev/1\.jpg' lies outside"):
        listing_of(tmp_path)


@pytest.mark.parametrize("folder", ["masks", "renamed"])
def test_masks_of_another_machine(tmp_path, folder):
    write_images(tmp_path, ["images/1.jpg"], height=2, width=2)
    (tmp_path / folder).mkdir()
    Image.new("L", (2, 2), 1).save(tmp_path / folder / "1.png")
    (tmp_path / "pairs.csv").write_text("image,mask\nC:\\x\\images\\1.jpg,C:\\x\\masks\\1.png\n")
    options = {"masks": tmp_path / folder} if folder == "renamed" else {}
    listing = listing_of(tmp_path / "pairs.csv", **options)
    assert listing.catalog.media_paths(listing)[1] == [str(tmp_path / folder / "1.png")]
