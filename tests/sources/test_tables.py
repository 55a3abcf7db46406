import csv
import io
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import UsageError
from tests.support.making import listing_of, rows_of, write_images

NAMES = ["a/1.jpg", "a/café 2.jpg", "b/[3]*.jpg"]
# Each kind of file: its lines, its separator, and its labels.
KINDS = {
    "attribute list": (
        ["3", "Smiling Young ", "{} -1  1", "{}  1 -1", "{}  1  1"],
        ["01", "10", "11"],
    ),
    "class table": (
        ["filename,label", "{},cat", "{},big dog", "{},cat"],
        ["cat", "big dog", "cat"],
    ),
    "attribute table": (
        ["image_id,Smiling,Young", "{},0,1", "{},1,0", "{},1,1"],
        ["01", "10", "11"],
    ),
    "number table": (["path,age", "{},1.5", "{},20", "{},-0.25"], [[1.5], [20], [-0.25]]),
    "plain list": (["{} 2", "{} 0", "{} 2"], ["2", "0", "2"]),
    "list of names": (["{} cat", "{} big dog", "{} cat"], ["cat", "big dog", "cat"]),
}
FORMS = {
    "clean": str.encode,
    "crlf": lambda t: t.replace("\n", "\r\n").encode(),
    "cr": lambda t: t.replace("\n", "\r").encode(),
    "no last newline": lambda t: t.rstrip("\n").encode(),
    "byte-order mark": lambda t: t.encode("utf-8-sig"),
    "utf-16": lambda t: t.encode("utf-16"),
    "utf-16 without mark": lambda t: t.encode("utf-16-be"),
    "cp1252": lambda t: t.encode("cp1252"),
    "mac roman": lambda t: t.encode("mac_roman"),
    "blank rows": lambda t: ("\n" + t.replace("\n", "\n \n")).encode(),
    "title": lambda t: ("Labels of the spring batch\n\n" + t).encode(),
    "comment": lambda t: ("# exported, unchecked\n" + t).encode(),
    "backslashes": lambda t: t.replace("/", "\\").encode(),
    "semicolons": lambda t: t.replace(",", ";").replace(".5", ",5").replace(".25", ",25").encode(),
    "tabs": lambda t: t.replace(",", "\t").replace(".jpg ", ".jpg\t").encode(),
    "spaces after commas": lambda t: t.replace(",", " , ").encode(),
    "padded rows": lambda t: (t.replace("\n", ",,\n") + ",,,\n" if "," in t else t).encode(),
    "header in capitals": lambda t: t.replace("filename,label", " File Name ,LABEL ").encode(),
    "glued": lambda t: t.replace("b/[", "filename,label\nb/[" if "label" in t else "b/[").encode(),
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("tables[1]"), NAMES)


def file_in(folder, content):
    path = folder / "labels"
    path.write_bytes(content if isinstance(content, bytes) else content.format(*NAMES).encode())
    return path


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", KINDS)
def test_files_as_people_save_them(folder, kind, form):
    lines, labels = KINDS[kind]
    path = file_in(folder, FORMS[form](("\n".join(lines) + "\n").format(*NAMES)))
    assert rows_of(path) == [(name, x, None) for name, x in zip(NAMES, labels, strict=True)]


@pytest.mark.parametrize(
    ("text", "options", "labels"),
    [
        ("A B\n{} 0 1\n{} 1 0\n{} 1 1", {"attributes": ["b", "1"]}, ["10", "01", "11"]),
        ("{} 0 1\n{} 1 0\n{} 1 1", {"attributes": ["2"]}, ["1", "0", "1"]),
        (",A,B\n{},0,1\n{},1,0\n{},1,1", {}, ["01", "10", "11"]),
        ("A,B\n{},0,1\n{},1,0\n{},1,1", {}, ["01", "10", "11"]),
        ("image_id identity\n{} 7\n{} 0\n{} 7", {}, ["7", "0", "7"]),
        ("{},cat\n{},dog\n{},cat", {}, ["cat", "dog", "cat"]),
        (",file,label\n0,{},1.0\n1,{},0.0\n2,{},1.0", {}, ["1", "0", "1"]),
        ("sep=;\nlabel;file\nx;{}\ny;{}\nx;{}\nTotal;3", {}, ["x", "y", "x"]),
        ("file,A,B,notes\n{},TRUE,no,hm\n{},false,yes,\n{},1,0,", {}, ["10", "01", "10"]),
        ("file,Smiling\n{},1\n{},-1\n{},1", {}, ["1", "0", "1"]),
        ("file,age\n{},3\n{},4\n{},5", {"label_type": "number"}, [[3], [4], [5]]),
        ("file;m\n{};1.234,5\n{};2,5\n{};1.000", {}, [[1234.5], [2.5], [1000]]),
        ("{} 1\n{} 0\n{} 1", {"classes": ["no", "yes"]}, ["yes", "no", "yes"]),
        ("{} 1\n{} -1\n{} 1", {"classes": ["-1", "1"]}, ["1", "-1", "1"]),
        ("f,a,b\n{},x,p\n{},y,q\n{},z,r", {"label_column": "B"}, ["p", "q", "r"]),
        ("3\nProfile Label\n{} -1 1\n{} 1 -1\n{} 1 1", {}, ["01", "10", "11"]),
        ("3\nBald\n{} 0\n{} 1\n{} 1", {"layout": "one-hot"}, ["0", "1", "1"]),
        ('"{}" 1\n"{}" 0\n"{}" 0', {}, ["1", "0", "0"]),
        ("{}\n{}\n{}", {}, [None] * 3),
        ("filename\n{}\n{}\n{}", {}, [None] * 3),
    ],
)
def test_columns(folder, text, options, labels):
    assert rows_of(file_in(folder, text), **options) == [
        (name, label, None) for name, label in zip(NAMES, labels, strict=True)
    ]


@pytest.mark.parametrize(
    "text",
    ["id,label\na/1,x\nb/[3]*,y", "a/1,x\nb/[3]*,y", "a/1 x\nb/[3]* y", "a/1 x\nb/[3]*.png y"],
)
def test_missing_or_other_extensions(folder, text):
    assert [row[1] for row in rows_of(file_in(folder, text))] == ["x", "y"]


def test_integers_keep_their_values_and_names_are_sorted(folder):
    assert listing_of(file_in(folder, "{} 10\n{} 2\n{} 2")).labels == [10, 2, 2]
    assert listing_of(file_in(folder, "{} b\n{} B\n{} a")).catalog.classes == ("B", "a", "b")


def test_split_column(folder):
    path = file_in(folder, "file,label,Split\n{},x,TRAIN\n{},y,val\n{},x,2")
    assert [row[2] for row in rows_of(path)] == ["train", "validation", "test"]
    path = file_in(folder, "{} cat train\n{} dog test")
    assert [row[1:] for row in rows_of(path)] == [("cat", "train"), ("dog", "test")]


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("file,label\n{},x\n{},\n{},y", {}),
        ("file,label\n{},x\n{},N/A\n{},y", {}),
        ("file,label\n{},x\n{},z\n{},y", {"classes": ["x", "y"]}),
        ("file,label\n{},0\n{},5\n{},1", {"classes": ["x", "y"]}),
        ("{} 0\n{}\n{} 1", {}),
        ("file,A,B\n{},1,0\n{},,1\n{},0,1", {}),
        ("file,age\n{},1.5\n{},NaN\n{},2", {}),
    ],
)
def test_an_empty_or_unknown_label_is_no_class_and_no_zero(folder, text, options):
    listing = listing_of(file_in(folder, text), **options)
    assert list(listing.problems) == [1] and listing.labels[1] is None
    assert len(listing.catalog.classes) in (0, 2)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("3\nA B\n{} 1 1\n{} 1\n{} 1 1", {}, "line 4: .* has 1 value, but needs 2"),
        ("3\nA B\n{} 1 1\n{} 1 1 1\n{} 1 1", {}, "line 4: .* has 3 values"),
        ("3\nA B\n{} 1 1\n{} 1 x\n{} 1 -1", {"attributes": ["A"]}, "line 4: 'B' is 'x'"),
        ("3\nA B\n{} 1 1\n{} 1 2\n{} 1 -1", {}, "line 4: 'B' is '2'"),
        ("3\nA B C\n{} 1 1\n{} 1 1\n{} 1 1", {}, "line 2: the header has 3 names"),
        ("A B\n{} 1 -1\n{} 0 1\n{} 1 1", {}, "line 3: .* may mean unknown"),
        ("Smiling B\n{} 1 1", {"attributes": ["smilng"]}, "Did you mean 'Smiling'"),
        ("file,label\n{},a\n{},b,c\n{},a", {}, "line 3: the row has 3 cells"),
        ('file,label\n{},"a\n{},b\n{},a', {}, "line 2: a quote"),
        ("file,kind,colour\n{},a,b", {}, "--label-column"),
        ("file,label,split\n{},a,../up", {}, "line 2: '../up' cannot name a split"),
        ("{} 1\n{} -1\n{} 0", {}, "line 2: the label -1"),
        ("{} 1\n{} unknown\n{} 0", {}, "line 2: .* most labels are numbers"),
        ('file,m\n{},"1,234"\n{},"2,500"', {}, "line 2: .* decimals or thousands"),
        ("file,label\n", {}, "lists no images"),
        (b"", {}, "is empty"),
        (b"\n<!DOCTYPE html>\n<html>Quota exceeded", {}, "web page"),
        (b"PK\x03\x04....[Content_Types].xml", {}, "workbook"),
        (b"\xd0\xcf\x11\xe0....", {}, "workbook"),
        (b"<?xml version='1.0'?>\n<annotations><version>", {}, "cut short or malformed"),
        (b"a.jpg".ljust(257, b"\0") + b"ustar" + bytes(900), {}, "a tar. To read"),
        (bytes(8) + bytes.fromhex("29039807d8ea82a2"), {"format": "csv"}, "a TFRecord file"),
        (b"a/1.jpg " + b"x" * (1 << 21), {}, "line 1: the line has over"),
        ("file,label\na/1.jpg,кот\n".encode("cp1251"), {}, "line 2: .*--text-encoding"),
        ("x.jpg 1", {}, "Cannot find the images"),
    ],
    ids=range(25),
)
def test_errors_name_the_cause(folder, content, options, message):
    with pytest.raises(UsageError, match=message):
        listing_of(file_in(folder, content), **options)


@pytest.mark.parametrize(
    ("page", "word"), [("cp1251", "кошка"), ("cp932", "ねこ"), ("gbk", "熊猫"), ("cp1250", "żółć")]
)
def test_the_code_page_is_the_one_under_which_the_files_exist(tmp_path, page, word):
    write_images(tmp_path, [f"{word}.jpg", "b.jpg"])
    path = file_in(tmp_path, f"file,label\n{word}.jpg,{word}\nb.jpg,b\n".encode(page))
    assert rows_of(path)[0] == rows_of(path, text_encoding=page)[0] == (f"{word}.jpg", word, None)


def test_warnings(folder, warnings):
    listing_of(file_in(folder, "202599\nA B\n{} 1 1\n{} 1 -1"))
    listing_of(file_in(folder, "{} Big dog\n{} bigdog"))
    assert "announces 202,599 rows, but the file has 2" in warnings[0]
    assert "'Big dog' and 'bigdog'" in warnings[1]


def test_images_in_two_possible_folders_are_not_guessed(tmp_path):
    write_images(tmp_path, ["day/1.jpg", "night/1.jpg"])
    with pytest.raises(UsageError, match="Choose with --images"):
        listing_of(file_in(tmp_path, "1.jpg x"))


WORD = st.text("abcéЖ猫 ,;'\"[]#-_", max_size=6).map(lambda text: f"x{text}z")


@given(
    st.lists(st.tuples(WORD, WORD), min_size=1, max_size=8),
    st.sampled_from(",;\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.booleans(),
)
def test_any_table_that_csv_writes_reads_back(rows, delimiter, quoting, encoding, swapped):
    rows = [(f"{name}.jpg", label) for name, label in rows]
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting).writerows(
        row[:: -1 if swapped else 1] for row in [("filename", "label"), *rows]
    )
    with tempfile.TemporaryDirectory() as folder:
        for name, _ in rows:
            Path(folder, name).touch()
        path = file_in(Path(folder), text.getvalue().encode(encoding))
        assert rows_of(path) == [(*row, None) for row in rows]


@given(
    st.lists(st.tuples(WORD, st.lists(st.booleans(), min_size=3, max_size=3)), min_size=1),
    st.sampled_from(["0", "-1"]),
    st.sampled_from([" ", "  ", " \t"]),
    st.booleans(),
)
def test_any_attribute_list_reads_back(rows, absent, gap, counted):
    lines = [str(len(rows))] * counted + ["A B C "]
    lines += [gap.join([f"{n}.jpg", *("1" if bit else absent for bit in bits)]) for n, bits in rows]
    with tempfile.TemporaryDirectory() as folder:
        for name, _ in rows:
            Path(folder, f"{name}.jpg").touch()
        path = file_in(Path(folder), "\r\n".join(lines).encode())
        expected = [(f"{n}.jpg", "".join(str(int(bit)) for bit in bits), None) for n, bits in rows]
        assert rows_of(path) == expected
