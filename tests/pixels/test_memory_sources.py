"""Lists of rows, images within rows, and tables as sources."""

import re
from dataclasses import fields
from pathlib import Path

import apache_beam as beam
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from apache_beam.testing.util import assert_that, equal_to
from PIL import Image

from beam_pipeline import UsageError, reader
from beam_pipeline.job import (
    Annotations,
    Box,
    Config,
    EncodeExamples,
    ImageOptions,
    LabelOptions,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)
from beam_pipeline.job.keywords import Options
from beam_pipeline.records.example import parse_example
from tests.support.faults import run
from tests.support.making import ROOT, contents, encoded, inodes, picture, write_images
from tests.support.pixels import by_name, noise, reasons


def test_arrays_bytes_and_pillow_images():
    pixels = noise(0, 6, 8, 3)
    images = {
        "array": pixels,
        "strided": pixels[:, ::-1].copy()[:, ::-1],
        "wide": (257 * pixels.astype("u2")).astype(">u2"),
        "file": encoded(pixels, "PNG"),
        "pillow": Image.fromarray(pixels),
    }
    convert([Row(name, name, image=image) for name, image in images.items()], "out")
    found = by_name("out")
    assert found.keys() == images.keys() and not Path("out/.work").exists()
    assert all((element["image"] == pixels).all() for element in found.values())
    assert reader.info("out").classes == tuple(sorted(images))


def test_a_wrong_array_rejects_its_row():
    wrong = {
        "flat": (np.zeros(9, np.uint8), "of the shape (9,)"),
        "first": (np.zeros((3, 9, 9), np.uint8), "put the channels last"),
        "float": (np.zeros((9, 9)), "--value-range"),
        "text": ("cat.jpg", "of the type str"),
    }
    rows = [Row(name, image=image) for name, (image, _) in wrong.items()]
    convert([*rows, Row("good", image=noise(0, 4, 4))], "out", max_bad=4)
    assert all(cause in reasons("out")[name] for name, (_, cause) in wrong.items())


def test_a_changed_array_is_noticed():
    rows = [Row(str(number), number % 2, image=noise(number, 6, 6, 3)) for number in range(6)]
    convert(rows, "out")
    before = inodes(Path("out"))
    convert(rows, "out")
    assert inodes(Path("out")) == before
    rows[2].image[0, 0] += 1
    with pytest.raises(UsageError):
        convert(rows, "out")
    convert([*rows, Row("new", 1, image=noise(9, 6, 6, 3))], "out", sync=True)
    assert len(by_name("out")) == 7 and (by_name("out")["2"]["image"] == rows[2].image).all()


def test_annotations_are_inferred_and_images_can_be_tiled():
    notes = Annotations([Box(1, 1, 5, 5, "cat")], captions=["A cat"], columns={"age": np.int64(3)})
    convert([Row("a", image=noise(0, 8, 16, 3), annotations=notes)], "out", tile=8)
    (element,) = by_name("out").values()
    assert element["boxes"].tolist() == [[1 / 8, 1 / 8, 5 / 8, 5 / 8]] and element["age"] == 3


@pytest.mark.parametrize(
    ("labels", "label_type"),
    [([0.5, 2.0], "number"), ([[0.5, 1], [2, 3.0]], "number"), ([["a"], ["a", "b"]], "attributes")],
)
def test_label_types(labels, label_type):
    write_images(Path(), ["0.jpg", "1.jpg"])
    rows = [Row(f"{number}.jpg", label) for number, label in enumerate(labels)]
    assert convert(rows, "out").label_type == label_type


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ([np.zeros((4, 4))], "must hold Row objects"),
        ([], "lists no images"),
        ([Row("a", image=b"x"), Row("b")], "has no `image`"),
        ([Row("a"), Row("b", image=b"x")], "has an `image`"),
        ([Row("a", [0, 1])], "Attributes need names"),
        (np.zeros((2, 4, 4)), "of the type ndarray"),
        (pd.DataFrame({"image": [np.zeros((4, 4))] * 2}), "cells hold arrays"),
    ],
)
def test_unusable_sources_are_refused_and_leave_nothing(source, cause):
    with pytest.raises(UsageError, match=cause):
        convert(source, "out")
    assert not Path("out").exists()


def test_a_source_whose_rows_come_only_once():
    class Once:
        left = iter([Row(str(number), image=noise(number, 4, 4)) for number in range(3)])

        def info(self):
            return SourceInfo()

        def rows(self):
            return self.left

    assert convert(Once(), "out").num_records == 3


def as_pandas(columns):
    return pd.DataFrame(columns, index=[7, 3, 5]).astype({"label": "category"})


def as_polars(columns):
    return pl.DataFrame(columns, schema_overrides={"label": pl.Categorical})


@pytest.mark.parametrize("make_table", [as_pandas, as_polars, pa.table])
def test_a_table_gives_the_records_of_its_csv(make_table):
    columns = {"file": ["a.jpg", "b.jpg", "c.jpg"], "label": ["x", "y", "x"], "age": [3, 40, 50]}
    write_images(Path("photos"), columns["file"])
    pd.DataFrame(columns).to_csv("labels.csv", index=False)
    options = {"images": "photos", "keep_columns": ["age"], "where": "age>3"}
    convert(make_table(columns), "out", **options)
    convert("labels.csv", "expected", **options)
    shard = "train-00000-of-00001.tfrecord"
    assert contents(Path("out"))[shard] == contents(Path("expected"))[shard]


def test_a_table_with_images_or_with_paths_from_the_working_directory():
    files = [encoded(picture(seed), "PNG") for seed in range(2)]
    for _ in range(2):
        convert(pa.table({"image": files, "label": ["x", "y"]}), "embedded")
    assert (by_name("embedded")["table-2.png"]["image"] == picture(1)).all()
    write_images(Path(), ["p/a.jpg", "p/b.jpg"])
    convert(pl.DataFrame({"file": ["p/a.jpg", "p/b.jpg"], "label": ["x", "y"]}), "named")
    assert by_name("named").keys() == {"p/a.jpg", "p/b.jpg"}


def test_encode_examples_takes_an_array():
    pixels = noise(0, 4, 4, 3)
    with beam.Pipeline("FnApiRunner") as pipeline:
        rows = pipeline | beam.Create([0]) | beam.Map(lambda _: Row("a", image=pixels))
        records = rows | EncodeExamples(ImageOptions(encoding="raw"))
        images = records | beam.Map(lambda record: parse_example(record)["image"][1][0])
        assert_that(images, equal_to([pixels.tobytes()]))


def test_every_option_is_a_keyword():
    classes = (Config, LabelOptions, ImageOptions, ShardOptions)
    options = {field.name for one in classes for field in fields(one) if field.repr}
    assert options - {"source", "output", "labels", "image", "shards"} == {*Options.__annotations__}
    with pytest.raises(UsageError, match="Did you mean 'height'"):
        convert("in", "out", heigth=3)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("a.npy", "NumPy"),
        ("a.nii.gz", "NIfTI"),
        ("a.mp4", "video"),
        ("http://127.0.0.1/a.jpg", "web"),
    ],
)
def test_other_media_are_refused_by_name(name, words):
    Path("labels.csv").write_text(f"file,label\n{name},cat\n{name.replace('a.', 'b.')},dog\n")
    sources = ["labels.csv"]
    if "://" not in name:
        Path("in/cat").mkdir(parents=True)
        for folder in (".", "in/cat"):
            for own in (name, name.replace("a.", "b.")):
                Path(folder, own).write_bytes(b"\x93NUMPY\0\0" if "npy" in name else bytes(400))
        sources += ["in", name]
    for source in sources:
        said = run("convert", source, "out", status=2)
        assert words in said
        heading, page = re.search(r"see '(.*?)' in (docs/\S+\.md)", said).groups()
        assert f"# {heading}\n" in (ROOT / page).read_text(encoding="utf-8")
