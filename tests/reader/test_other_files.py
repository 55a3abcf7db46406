import json

import numpy as np
import pytest
import tensorflow as tf

from beam_pipeline import DatasetError, UsageError, reader
from tests.support.making import cli, encoded, exif, picture, stored_as, write_images


@pytest.fixture(scope="module")
def foreign(tmp_path_factory):
    """Ten records as a tutorial writes them, in files of three compressions."""
    folder = tmp_path_factory.mktemp("foreign")
    for name, compression, rows in (
        ("a", "", range(4)),
        ("b", "GZIP", (4, 5)),
        ("c", "ZLIB", range(6, 10)),
    ):
        with tf.io.TFRecordWriter(str(folder / name), compression) as writer:
            for i in rows:
                example = tf.train.Example()
                feature = example.features.feature
                feature["image_raw"].bytes_list.value.append(picture(i, 12, 12).tobytes())
                feature["label_raw"].bytes_list.value.append(np.float32([i, 1]).tobytes())
                feature["png"].bytes_list.value.append(encoded(picture(i), "PNG"))
                feature["data"].float_list.value.extend([i] * 6)
                feature["label"].int64_list.value.append(i)
                if i > 6:
                    feature["tags"].bytes_list.value.extend([b"x"] * (i - 6))
                writer.write(example.SerializeToString())
    (folder / "notes.txt").write_text("not records")
    return folder


def test_features_are_inferred(foreign):
    dataset = reader.load_records(foreign, batch_size=10)
    (batch,) = dataset
    assert len(dataset) == 1 and batch["label"].numpy().tolist() == list(range(10))
    assert np.array_equal(batch["png"][9], picture(9)) and batch["data"].shape == (10, 6)
    assert batch["tags"].row_lengths().numpy().tolist() == [0] * 7 + [1, 2, 3]


def test_features_can_be_given(foreign):
    features = {"image_raw": "uint8[12, 12, 3]", "label_raw": "float32[2]", "data": "float32[2,3]"}
    features |= {"png": "image[?,?,1]", "label": "int32"}
    (record,) = reader.load_records([foreign / "b", f"{foreign}/[c]"], features).take(1)
    assert np.array_equal(record["image_raw"], picture(4, 12, 12))
    assert record["label_raw"].numpy().tolist() == [4, 1] and record["label"].dtype == tf.int32
    assert (record["data"].shape, record["png"].shape) == ((2, 3), (24, 36, 1))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"image_raw": "uint8[24,24,3]"}, r"has 432 bytes, but uint8\[24,24,3\] needs 1,728"),
        ({"label_raw": "float64[2]"}, "has 8 bytes, but .* needs 16"),
        ({"data": "float32[256,256]"}, "has 6 values, but .* needs 65,536"),
        ({"label": "float32"}, "a list of int64"),
        ({"lable": "int64"}, "Did you mean 'label'"),
        ({"tags": "string"}, "missing from some records"),
        ({"image_raw": "image"}, "does not hold an image file"),
        ({"label": "long"}, "Write a type and a shape"),
    ],
)
def test_a_description_that_does_not_fit(foreign, features, message):
    with pytest.raises((DatasetError, UsageError), match=message):
        reader.load_records(foreign, features)


def loads_as_inspected(path):
    report = json.loads(cli("inspect", path, "--json").stdout)
    names = {}
    exec(report["code"], names)
    for dataset in (names["ds"], reader.load_records(path)):
        records = list(dataset)
        assert len(records) == report["num_records"] > 0
        assert set(records[0]) == set(report["features"])


def test_the_code_that_inspect_prints_loads_the_files(foreign):
    loads_as_inspected(foreign)


@pytest.mark.slow
def test_public_records(samples):
    folders = list((samples / "tfrecords").iterdir())
    for path in [*folders, *(samples / "tfrecords").glob("*/*.tfrecord*")]:
        loads_as_inspected(path)


def test_records_that_are_not_examples_load_as_bytes(tmp_path):
    with tf.io.TFRecordWriter(str(tmp_path / "a")) as writer:
        writer.write(b"just text")
    assert list(reader.load_records(tmp_path / "a").as_numpy_iterator()) == [b"just text"]


def test_loose_images(tmp_path):
    write_images(tmp_path, ["a/1.jpg", "a/2.png", "a/._2.png", "b/3"])
    write_images(tmp_path, ["b/4.jpg"], 50, 20)
    (tmp_path / "notes.txt").write_text("no image")
    options = {"height": 18, "width": 20, "color": "gray", "batch_size": 3, "epochs": 2}
    dataset = reader.load_images(tmp_path, shuffle=True, scale=True, **options)
    assert [tuple(batch.shape) for batch in dataset] == [(3, 18, 20, 1), (1, 18, 20, 1)] * 2
    assert len(dataset) == 4 and 0.1 < float(tf.reduce_max(next(iter(dataset)))) <= 1
    (only,) = reader.load_images(f"{tmp_path}/*/*.png")
    assert only.dtype == tf.uint8 and np.array_equal(only, picture(1))


def test_read_image(tmp_path):
    (tmp_path / "turned").write_bytes(encoded(stored_as(picture(), 6), "PNG", exif=exif(6)))
    (tmp_path / "gray").write_bytes(encoded(picture()[..., 0]))
    (tmp_path / "cut").write_bytes(encoded(picture())[:-50])
    assert np.array_equal(reader.read_image(tmp_path / "turned"), picture())
    assert reader.read_image(tmp_path / "turned", 1).shape == (24, 36, 1)
    assert [reader.read_image(tmp_path / "gray", n).shape[2] for n in (0, 1, 3)] == [1, 1, 3]
    with pytest.raises(DatasetError, match="cut: the JPEG's data ends early"):
        reader.read_image(tmp_path / "cut")


def test_a_feature_whose_type_varies_is_left_out_with_a_warning(tmp_path, warnings):
    first, second = tf.train.Example(), tf.train.Example()
    first.features.feature["score"].int64_list.value.append(1)
    second.features.feature["score"].float_list.value.append(0.5)
    with tf.io.TFRecordWriter(str(tmp_path / "a.tfrecord")) as writer:
        for number, example in enumerate((first, second)):
            example.features.feature["id"].int64_list.value.append(number)
            writer.write(example.SerializeToString())
    assert list(reader.load_records(tmp_path).as_numpy_iterator()) == [{"id": 0}, {"id": 1}]
    assert warnings == ["The feature 'score' is left out: its type varies."]
