"""What every source is asked, whatever its format."""

import json

import pytest

from beam_pipeline import UsageError
from beam_pipeline.job import Annotations, Box, Config, Row, SourceInfo, convert
from tests.support.making import cli, examples, listing_of, write_images

NAMES = [f"{i}.jpg" for i in range(10)]
BOXES = "file,xmin,ymin,xmax,ymax,class\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return write_images(tmp_path_factory.mktemp("checks"), NAMES)


def table(folder, labels, header="file,label\n", names=NAMES * 2):
    rows = (f"{name},{label}" for name, label in zip(names, labels, strict=False))
    (path := folder / "table.csv").write_text(header + "\n".join(rows))
    return path


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        (
            ["x", "y"] * 5 + ["y"],
            "1 image listed several times with different labels, such as '0.jpg'",
        ),
        (range(20, 30), "10 images have 10 classes"),
        (["rust", "scab", "scab rust"], "'scab rust' is made of other classes"),
        (["a b", "a c", "b c", "a b c"], "is made of other classes or of their words"),
        (["x", "x"], "Every image has the class 'x'"),
    ],
)
def test_a_doubt_is_a_warning(folder, warnings, labels, message):
    listing_of(table(folder, labels))
    assert len(warnings) == 1 and message in warnings[0]


@pytest.mark.parametrize(
    "labels",
    [["hot dog", "dog", "golden retriever"], [0, 1, 2, 10, 2], ["x", "y"] * 10, ["x"]],
)
def test_ordinary_labels_raise_none(folder, warnings, labels):
    listing_of(table(folder, labels))
    assert warnings == []


@pytest.mark.parametrize(
    ("labels", "header", "message"),
    [
        (["x"] * 10 + ["y"] * 10, "file,label\n", "10 images listed several times"),
        ([f"a photo of thing {i}" for i in range(10)], "file,text\n", "or captions"),
        (["20,20,5,5,x"] * 3, BOXES, "3 of 3 boxes end before they start"),
    ],
)
def test_a_grave_doubt_stops_unless_the_format_is_given(folder, warnings, labels, header, message):
    path = table(folder, labels, header)
    with pytest.raises(UsageError, match=message) as error:
        listing_of(path)
    listing_of(path, format=str(error.value).rpartition("--format ")[2].rstrip("."))
    assert message in warnings[0]


@pytest.mark.parametrize(
    ("info", "annotations"),
    [
        ({"boxes": True}, Annotations([Box(0.1, 0.2, 0.5, 1.0, "x")])),
        ({"landmarks": 1}, Annotations(landmarks=[0.3, 0.4])),
    ],
)
def test_fractions_are_refused_from_any_source(folder, info, annotations):
    class Own:
        def info(self):
            return SourceInfo(images=[str(folder)], **info)

        def rows(self):
            return [Row("0.jpg", annotations=annotations)]

    with pytest.raises(UsageError, match="look like fractions"):
        listing_of(Own())


@pytest.mark.parametrize(
    ("classes", "options", "message"),
    [
        ([0, 2], {}, "every class is raised by 1"),
        ([1, 2], {}, "No box has the class 0, so the classes keep their numbers"),
        ([1, 2], {"classes": ["x", "y", "z"]}, "1 is taken to mean 'x'"),
    ],
)
def test_box_numbers_that_depend_on_the_file(folder, warnings, classes, options, message):
    listing_of(table(folder, [f"1,2,3,4,{number}" for number in classes], BOXES), **options)
    assert len(warnings) == 1 and message in warnings[0]


def labels_in(out, key="label"):
    return sorted(label for example in examples(out) for label in example[key])


@pytest.mark.slow
def test_numbered_folders_and_a_table_can_be_numbered_alike(tmp_path):
    names = [f"data/{number}/a.jpg" for number in ("0", "1", "2", "10")]
    write_images(tmp_path, [*names, "padded/00010/a.jpg", "padded/00002/a.jpg"])
    done = cli("convert", tmp_path / "data", tmp_path / "as-text")
    assert "'2' has the label 3" in done.stderr and "--classes" in done.stderr
    cli("convert", table(tmp_path, [0, 1, 2, 10], names=names), tmp_path / "first")
    done = cli(
        "convert", tmp_path / "padded", tmp_path / "out", "--classes-from", tmp_path / "first"
    )
    assert labels_in(tmp_path / "out") == [2, 10] and "warning" not in done.stderr
    back = listing_of(tmp_path / "table.csv", classes_from=tmp_path / "as-text")
    assert back.labels == [0, 1, 3, 2]


@pytest.mark.slow
def test_boxes_numbered_as_another_dataset(folder, tmp_path):
    first, out = tmp_path / "first", tmp_path / "out"
    cli("convert", table(folder, ["1,2,3,4,0", "1,2,3,4,2"], BOXES), first)
    cli("convert", table(folder, ["1,2,3,4,2"], BOXES), out, "--classes-from", first)
    assert labels_in(out, "image/object/class/label") == [3]
    classes = [json.loads((one / "manifest.json").read_text())["classes"] for one in (first, out)]
    assert classes[0] == classes[1]
    done = cli("convert", table(folder, [0, 2]), tmp_path / "c", "--classes-from", first, status=2)
    assert "counts its classes from 1" in done.stderr
    with pytest.raises(UsageError, match="not a finished dataset"):
        listing_of(folder / "table.csv", classes_from=folder)


def test_stand_ins_and_dropped_boxes_are_named(folder, tmp_path):
    rows, names = ["1,2,3,4,x", "1,2,3,4,x", "90,90,99,99,x"], ["0.png", "1", "2.jpg"]
    done = cli("convert", table(folder, rows, BOXES, names), tmp_path / "out")
    assert "Stand-ins: 1 image found under another extension" in done.stdout
    assert "than the listed one: 0.png." in done.stderr
    assert "no area in the image: 2.jpg." in done.stderr


@pytest.mark.parametrize(
    ("info", "label", "message"),
    [({"layout": "zz"}, 1, "layout"), ({"fields": [3]}, 1, "registered"), ({}, 1e45, "float32")],
)
def test_an_own_source_gets_our_errors(folder, tmp_path, info, label, message):
    class Own:
        def info(self):
            return SourceInfo(images=[str(folder)], label_type="number", names=["m"], **info)

        def rows(self):
            return [Row("0.jpg", [label])]

    with pytest.raises(UsageError, match=message):
        convert(Config(Own(), tmp_path))
