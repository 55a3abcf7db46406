"""Every line and column of a table is used, or named in the printed reading."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import UsageError
from tests.support.making import cli, listing_of, rows_of, write_images

STEMS = ["0001ab", "0002cd", "#3ef", "total", "0005", "scan"]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reading")
    write_images(folder / "masks", [f"{stem}.png" for stem in "abc"])
    return write_images(folder, [f"{stem}.jpg" for stem in (*STEMS, "photo", "a", "b", "c")])


def table(folder, text):
    (path := folder / "table.txt").write_text(text)
    return path


def reading(folder, text, **options):
    return "\n".join(listing_of(table(folder, text), **options).catalog.source_summary)


def lines_named(text):
    found = set()
    for spans in re.findall(r"lines? ([0-9, -]+)", text):
        for first, last in re.findall(r"([0-9]+)(?:-([0-9]+))?", spans):
            found |= set(range(int(first), int(last or first) + 1))
    return found


TRICKY = st.sampled_from(
    ["photo", "total", "Total", "label", "name", "id", "image", "#red", "class", "notes", "train"]
)
WORD = TRICKY | st.text("abZé", min_size=1, max_size=3).map("w{}".format)
SPOOL = st.sampled_from(["# checked", "```", "Total", ""])


@given(
    rows=st.lists(st.tuples(st.sampled_from(STEMS), WORD), min_size=1, unique_by=lambda r: r[0]),
    header=st.none() | st.tuples(WORD, WORD).filter(lambda names: names[0] not in STEMS),
    asides=st.lists(st.tuples(st.integers(0, 8), SPOOL), max_size=3),
    separator=st.sampled_from([",", ";", "\t", " "]),
    extension=st.sampled_from(["", ".jpg"]),
)
def test_every_line_is_a_row_or_is_named(folder, rows, header, asides, separator, extension):
    lines = [(stem + extension + separator + label, stem + extension) for stem, label in rows]
    lines[:0] = [(separator.join(header), None)] if header else []
    for at, text in asides:
        lines.insert(at, (text, None))
    path = table(folder, "\n".join(text for text, _ in lines))
    listing = listing_of(path, image_column="1")
    named = lines_named("\n".join(listing.catalog.source_summary))
    filled = [number for number, (text, _) in enumerate(lines, 1) if text]
    assert named <= set(filled) and len(listing) == len(filled) - len(named)
    # No true row is among the named ones, and each has its own label.
    assert not any(lines[number - 1][1] for number in named)
    found = dict(row[:2] for row in rows_of(path, image_column="1"))
    is_unused = "Unused columns: notes." in listing.catalog.source_summary
    for stem, label in rows:
        assert found[stem + extension] == (None if is_unused else label)


def test_classes_that_are_called_like_columns_lose_no_rows(tmp_path):
    rows = [(f"{i:04x}ab", ("drawing", "photo", "name")[i % 3], None) for i in range(60)]
    write_images(tmp_path, [f"{name}.jpg" for name, _, _ in rows[40:]])
    assert rows_of(table(tmp_path, "\n".join(f"{n} {x}" for n, x, _ in rows))) == rows


def test_a_class_called_total_is_no_total(folder):
    text = "label,id\ntotal,a\npartial,b\ntotal,c\nTotal,3"
    assert [row[:2] for row in rows_of(table(folder, text))] == [
        *(("a", "total"), ("b", "partial"), ("c", "total"))
    ]
    assert "Skipped as a total: line 5." in reading(folder, text)


def test_the_command_prints_the_reading(folder, tmp_path):
    text = "Spring\n# raw\n# twice\nfile;label;age;fold\na.jpg;x;3;0\nb.jpg;y;4;1\n"
    done = cli("convert", table(folder, text), tmp_path / "out", "--dry-run")
    for line in (
        "Separated by semicolons, with the header on line 4.",
        "Skipped as a title: line 1.",
        "Skipped as a comment: lines 2-3.",
        "Columns: images from file; labels from label.",
        "Unused columns: age, fold.",
    ):
        assert line in done.stdout + done.stderr


@pytest.mark.parametrize(
    ("text", "options", "rows"),
    [
        ("image_id,mask,label\na,masks/a.png,x\nb,masks/b.png,y", {}, "a x, b y"),
        ("SubjectID,mask,label\na,a.png,x\nb,b.png,y", {}, "a x, b y"),
        ("SubjectID A B\na.jpg 1 0\nb.jpg 0 1", {}, "a.jpg 10, b.jpg 01"),
        ("2\nSubjectID A B\na.jpg 1 0\nb.jpg 0 1", {}, "a.jpg 10, b.jpg 01"),
        ("Specimen A B\na.jpg 1 0\nb.jpg 0 1", {}, "a.jpg 10, b.jpg 01"),
        ("2\nWho A B\na.jpg 1 0\nb.jpg 0 1", {"header_line": 2}, "a.jpg 10, b.jpg 01"),
        ("A,B,Who\n1,0,a\n0,1,b", {}, "a 10, b 01"),
        ("0,1\na.jpg,1\nb.jpg,0", {}, "a.jpg 1, b.jpg 0"),
        ("# file label\na.jpg 1\nb.jpg 0", {}, "a.jpg 1, b.jpg 0"),
        ("photo,kind\na.jpg,x\nphoto.jpg,y", {}, "a.jpg x, photo.jpg y"),
        ("gone,name\na,x\nb,y", {"header_line": 0}, "gone name, a x, b y"),
        ("a,b\nc,x\nb,y", {"header_line": 1}, "c x, b y"),
        ("file,A,notes\na.jpg,1,0\nb.jpg,0,1", {}, "a.jpg 10, b.jpg 01"),
        ("file,note\na,C\nb,D\nc,C\nscan,D", {}, "a C, b D, c C, scan D"),
        ("file,notes\na.jpg,blurred\nb.jpg,", {}, "a.jpg None, b.jpg None"),
        ("file,A,B,fold\na.jpg,1,0,3\nb.jpg,0,1,4", {}, "a.jpg 10, b.jpg 01"),
        ("file,usage\na.jpg,Casual\nb.jpg,Formal", {}, "a.jpg Casual, b.jpg Formal"),
        ("file,label,usage\na.jpg,x,Casual\nb.jpg,y,Formal", {}, "a.jpg x, b.jpg y"),
        ("file,type\na.jpg,train\nb.jpg,bus", {}, "a.jpg train, b.jpg bus"),
        ("file,label\na.jpg,007\nb.jpg,7", {"classes": ["7", "007"]}, "a.jpg 007, b.jpg 7"),
        ("file,label\na.jpg,7.0\nb.jpg,7", {}, "a.jpg 7, b.jpg 7"),
        (
            "file;m\na.jpg;1.100\nb.jpg;12.000",
            {"decimal": "comma"},
            "a.jpg [1100.0], b.jpg [12000.0]",
        ),
        ("file;m\na.jpg;1.100\nb.jpg;12.000", {"decimal": "point"}, "a.jpg [1.1], b.jpg [12.0]"),
        ("file;m\na.jpg;1.100\nb.jpg;0.250", {}, "a.jpg [1.1], b.jpg [0.25]"),
        ("file,a,b\na.jpg,x,y\nb.jpg,,z", {"label_type": "none"}, "a.jpg None, b.jpg None"),
        ("/a.jpg x\n/b.jpg y", {}, "a.jpg x, b.jpg y"),
    ],
)
def test_rows_without_splits(folder, text, options, rows):
    found = rows_of(table(folder, text), **options)
    assert ", ".join(f"{name} {label}" for name, label, _ in found) == rows
    assert {split for _, _, split in found} == {None}


@pytest.mark.parametrize(
    ("name", "values", "options", "splits"),
    [
        ("Usage", "Training PublicTest PrivateTest", {}, "training publictest privatetest"),
        ("subset", "0 1 2", {}, "train validation test"),
        ("split", "0 1 4", {}, "split0 split1 split4"),
        ("kfold", "0 1 2", {"split_column": "kfold"}, "fold0 fold1 fold2"),
        ("site", "Oslo Rome Oslo", {"split_column": "3"}, "oslo rome oslo"),
        ("split", "train val test", {"split_column": "none"}, "None None None"),
    ],
)
def test_splits(folder, name, values, options, splits):
    rows = [f"{stem}.jpg,{stem},{value}" for stem, value in zip("abc", values.split(), strict=True)]
    found = rows_of(table(folder, "\n".join([f"file,label,{name}", *rows])), **options)
    assert " ".join(str(split) for _, _, split in found) == splits


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("file,label\na.jpg,007\nb.jpg,7", {}, "'007' and '7', .* --classes"),
        ("file;m\na.jpg;1.100\nb.jpg;12.000\nc.jpg;950", {}, "line 2: '1.100' .* --decimal"),
        ("file;m\na.jpg;1.5", {"decimal": "comma"}, "line 2: .* not written with a decimal comma"),
        ("id,target\na,16 0\nb,5", {}, "'16 0' is several numbers"),
        ("image,mask\na.jpg,masks/a.png", {}, "masks look like photos"),
        ("a.jpg masks/a.png\nb.jpg masks/b.png", {}, "masks look like photos"),
        ("image_id,other,label\na,b.jpg,x\nb,c.jpg,y", {}, "--image-column"),
        ("2\nWho A B\na.jpg 1 0\nb.jpg 0 1", {}, "give --header-line 2"),
        ("\nfile,label\na.jpg,x", {"header_line": 1}, "line 1: the line is empty"),
        ("file,label\na.jpg,x", {"header_line": 9}, "no images below line 9"),
        ("file,label\na.jpg,x", {"split_column": "splt"}, "has no column 'splt'"),
    ],
)
def test_two_readings_are_not_guessed(folder, text, options, message):
    with pytest.raises(UsageError, match=message):
        listing_of(table(folder, text), **options)


def test_spaces_that_may_set_labels_apart_are_named(folder, caplog):
    assert listing_of(table(folder, "id,ids\na,147 616\nb,5")).labels == [[147616], [5]]
    assert "'147 616' is read as one number" in caplog.text


def test_unnamed_row_numbers_are_no_labels(folder):
    rows = [(f"{stem}.jpg", str(i % 2), None) for i, stem in enumerate([*STEMS, "a", "b"])]
    text = "\n".join(f"{9 - i}\t{label}.000000\t{name}" for i, (name, label, _) in enumerate(rows))
    assert rows_of(table(folder, text)) == rows
    assert "Unused columns: 1." in reading(folder, text)


def test_the_decimal_mark_may_show_late_in_the_file(folder):
    text = "file;m\n" + "a.jpg;1.100\n" * 1200 + "b.jpg;2,5"
    assert listing_of(table(folder, text)).labels[::1200] == [[1100], [2.5]]


@pytest.mark.parametrize("given", [True, False])
def test_a_partial_download(tmp_path, given):
    names = [f"event{i // 50}/{i}.jpg" for i in range(600)]
    images = write_images(tmp_path / "images", names[60:63])
    path = table(tmp_path, "\n".join(f"{name} {i % 2}" for i, name in enumerate(names)))
    assert listing_of(path, images=images if given else None).catalog.images == str(images)


def test_a_joined_list_names_its_spare_rows(folder, tmp_path):
    (tmp_path / "ids.txt").write_text("a.jpg 1\n# new\nb.jpg 2\nz.jpg 3")
    found = reading(folder, "a.jpg x\nb.jpg y", identity=tmp_path / "ids.txt")
    assert "ids.txt: Skipped as a comment: line 2." in found
    assert "ids.txt: 1 row for no listed image: z.jpg." in found
