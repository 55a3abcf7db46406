"""Lists of images, and the feature lists of SequenceExamples."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds
from PIL import Image

from beam_pipeline import DatasetError, UsageError, reader
from beam_pipeline.dataset.foreign import scanning
from beam_pipeline.tools.inspect import inspect
from beam_pipeline.tools.preview import preview
from beam_pipeline.tools.verify import verify
from tests.support.making import encoded, picture
from tests.support.records import example, sequence_example, write_records

LENGTHS = (3, 1, 0, 2)


def frames(count, height=24, width=36):
    pixels = [picture(seed, height, width) for seed in range(count)]
    return np.array(pixels, np.uint8).reshape(count, height, width, 3)


def pngs(pictures):
    return [encoded(pixels, "PNG") for pixels in pictures]


def in_a_list(files):
    return example(id=1, frames=files)


def as_steps(files):
    return sequence_example({"id": 1}, frames=files)


@pytest.fixture(params=[in_a_list, as_steps])
def write(request, tmp_path):
    """Writes a record for each list of images, in either way that tools store those."""
    return lambda *lists: write_records(tmp_path / "a", [request.param(pngs(one)) for one in lists])


def loaded(path, key, *arguments, **options):
    return [one[key] for one in reader.load_records(path, *arguments, **options)]


def as_inspected(path):
    names = {}
    exec(inspect([str(path)]).data["code"], names)
    assert names["ds"].element_spec == reader.load_records(path).element_spec
    return list(names["ds"])


def test_lists_of_one_length_are_dense(write):
    path = write(frames(3), frames(3)[::-1])
    assert np.array_equal(as_inspected(path)[1]["frames"], frames(3)[::-1])
    dataset = reader.load_records(path, batch_size=2, drop_remainder=True)
    assert dataset.element_spec["frames"] == tf.TensorSpec([2, 3, 24, 36, 3], tf.uint8)
    assert np.array_equal(next(iter(dataset))["frames"], [frames(3), frames(3)[::-1]])


def test_lists_of_any_length_are_ragged_in_batches(write):
    path = write(*map(frames, LENGTHS))
    (batch,) = loaded(path, "frames", batch_size=4)
    for length, record, row in zip(LENGTHS, as_inspected(path), batch, strict=True):
        assert np.array_equal(record["frames"], frames(length))
        assert np.array_equal(row, frames(length))
    assert loaded(path, "frames", {"frames": "string[?]"})[1].numpy().tolist() == pngs(frames(1))
    assert loaded(write([], frames(1)), "frames", batch_size=1)[0].values.shape == (0, 24, 36, 3)


def test_sizes_may_differ_between_records(write):
    path = write(frames(2), [], frames(1, 10, 12))
    first, none, last = (record["frames"] for record in as_inspected(path))
    assert np.array_equal(first, frames(2)) and np.array_equal(last, frames(1, 10, 12))
    assert none.shape == (0, 0, 0, 3)
    with pytest.raises(UsageError, match="differ in size"):
        reader.load_records(path, batch_size=3)
    (batch,) = loaded(path, "frames", batch_size=3, height=10, width=12)
    assert batch.shape == (3, None, 10, 12, 3) and np.array_equal(batch[2], last)


def test_sizes_may_differ_within_a_record(write):
    pictures = [picture(), picture(1, 10, 12)]
    path = write(pictures, [])
    first, none = (record["frames"] for record in as_inspected(path))
    assert first.to_list() == [pixels.tolist() for pixels in pictures] and none.to_list() == []
    assert loaded(path, "frames", height=5, width=6)[0].shape == (2, 5, 6, 3)


def test_a_description_of_a_list_must_fit(write):
    path = write(frames(2), frames(3))
    assert loaded(path, "frames", {"frames": "image[?,24,36,1]"})[1].shape == (3, 24, 36, 1)
    with pytest.raises(UsageError, match="holds a list of images"):
        reader.load_records(path, {"frames": "image[?,?,3]"})
    with pytest.raises(DatasetError, match=r"does not have 2 .* in every record"):
        reader.load_records(path, {"frames": "image[2,?,?,3]"})


def test_pictures_as_tfds_stores_them(tmp_path):
    kinds = tfds.features
    features = kinds.FeaturesDict(
        {
            "views": kinds.Sequence(kinds.Image()),
            "video": kinds.Video((None, 24, 36, 3)),
            "depth": kinds.Image(shape=(24, 36, 1), dtype=np.uint16),
            "floats": kinds.Image(shape=(24, 36, 1), dtype=np.float32),
        }
    )
    band = picture()[..., :1]
    values = {"depth": band * np.uint16(9), "floats": band / np.float32(7)}
    written = [{"views": frames(n), "video": frames(n + 1), **values} for n in (2, 1)]
    messages = [tf.train.Example.FromString(features.serialize_example(one)) for one in written]
    path = write_records(tmp_path / "a", messages)
    for record, wanted in zip(as_inspected(path), written, strict=True):
        for key in ("views", "video", "depth"):
            np.testing.assert_array_equal(record[key], wanted[key], strict=True)
    pixels = loaded(path, "floats", {"floats": "image[?,?,4]"})[0]
    assert np.array_equal(tf.bitcast(pixels, tf.float32), values["floats"][..., 0])


def test_preview_shows_a_list_from_first_to_last(write, tmp_path):
    path = write([np.full((10, 10, 3), 10 * step, np.uint8) for step in range(10)])
    assert preview([str(path)], str(tmp_path / "sheet.png"), None, 24) == 1
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert sheet[50, 50::160, 0].tolist() == [0, 30, 60, 90]


@pytest.mark.parametrize("record", [in_a_list, as_steps])
def test_verify_decodes_every_picture_of_a_list(tmp_path, record):
    files = pngs(frames(9))
    path = write_records(tmp_path / "a", [record(files), record([*files[:7], files[7][:-30]])])
    (fault,) = verify([str(path)], decode=True).faults
    assert "record 1 is wrong: in image 7 of 'frames', the PNG's data ends early" in fault


def test_masks_keep_their_numbers_and_show_beside_their_picture(tmp_path):
    mask = np.zeros((24, 36), np.uint8)
    mask[:, 17:] = 7
    features = {"image/encoded": pngs([picture()]), "image/object/mask": pngs([mask, 7 - mask])}
    path = write_records(tmp_path / "a", [example(**features)])
    (masks,) = loaded(path, "image/object/mask", height=7, width=7)
    assert masks.shape == (2, 7, 7, 1) and np.unique(masks).tolist() == [0, 7]
    preview([str(path)], str(tmp_path / "sheet.png"), None, 24)
    row = np.asarray(Image.open(tmp_path / "sheet.png"))[50, :, 0]
    assert row[[180, 300, 340, 460]].tolist() == [0, 255, 255, 0]


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    records = [
        sequence_example(
            {"id": number},
            label=list(range(length)),
            box=[[float(step), 0.5] for step in range(length)],
            words=[[b"w"] * step for step in range(length)],
            sound=[np.int16([step, -number, 3]).tobytes() for step in range(length)],
            pair=[[1, number], [2, number]],
        )
        for number, length in enumerate(LENGTHS)
    ]
    return write_records(tmp_path_factory.mktemp("clips") / "a", records)


def test_feature_lists_are_shown_and_loaded(clips):
    report = inspect([str(clips)])
    text = " ".join(" ".join(report.lines).split())
    assert "SequenceExamples: id int64 Feature lists" in text
    assert (
        "box float32[?,2] label int64[?] pair int64[2,2] sound string[?] words string[?,?]" in text
    )
    assert report.data["value_counts"] == {"label": {"0": 3, "1": 2, "2": 1}}
    first, _, empty, last = as_inspected(clips)
    assert first["label"].numpy().tolist() == [0, 1, 2] and empty["box"].shape == (0, 2)
    assert first["words"].to_list() == [[], [b"w"], [b"w", b"w"]]
    assert last["box"].numpy().tolist() == [[0, 0.5], [1, 0.5]] and last["id"] == 3


def test_feature_lists_in_batches(clips):
    first, second = reader.load_records(clips, batch_size=2)
    assert first["label"].to_list() == [[0, 1, 2], [0]]
    assert second["box"].to_list() == [[], [[0, 0.5], [1, 0.5]]]
    assert second["words"].to_list() == [[], [[], [b"w"]]]
    assert first["pair"].numpy().tolist() == [[[1, 0], [2, 0]], [[1, 1], [2, 1]]]


def test_feature_lists_can_be_described(clips):
    features = {"sound": "int16[?,3]", "label": "uint8[?]", "box": "float64[?,2,1]"}
    features["pair"] = "int32[2,?]"
    (batch,) = reader.load_records(clips, features, batch_size=4)
    assert batch["sound"].to_list()[2:] == [[], [[0, -3, 3], [1, -3, 3]]]
    assert batch["box"].to_list()[1] == [[[0], [0.5]]] and batch["pair"].to_list()[1][1] == [2, 1]
    assert [batch[key].dtype for key in features] == [tf.int16, tf.uint8, tf.float64, tf.int32]
    assert [len(one) for one in loaded(clips, "sound", features, batch_size=1)[2]] == [0]


@pytest.mark.parametrize(
    ("features", "message"),
    [
        ({"label": "int64"}, r'is a feature list.*"int64\[\?\]"'),
        ({"label": "int64[3]"}, "does not have 3 steps in every record"),
        ({"box": "float32[?,4]"}, r"step of the feature list 'box' has 2 values"),
        ({"sound": "int16[?,4]"}, "has 6 bytes"),
        ({"label": "image"}, "does not hold an image file"),
        ({"lable": "int64[?]"}, "Did you mean 'label'"),
    ],
)
def test_a_description_of_a_feature_list_must_fit(clips, features, message):
    with pytest.raises((DatasetError, UsageError), match=message):
        reader.load_records(clips, features)


def test_a_key_in_both_places_and_records_that_lack_a_part(tmp_path):
    records = [sequence_example({"x": 1}, x=[2.0]), sequence_example(x=[3.0]), example(x=4)]
    (batch,) = reader.load_records(write_records(tmp_path / "a", records), batch_size=3)
    assert batch["x"].to_list() == [[1], [], [4]]
    assert batch["feature_lists/x"].to_list() == [[2], [3], []]
    assert as_inspected(write_records(tmp_path / "a", records[1:2]))[0]["x"].shape == (1,)


def test_several_pictures_a_step_load_as_bytes_and_say_why(tmp_path, warnings):
    files = pngs(frames(2))
    path = write_records(tmp_path / "a", [as_steps([files])])
    assert loaded(path, "frames")[0].numpy().tolist() == [files]
    assert "do not hold one image each" in warnings[0]


@pytest.mark.parametrize(
    ("later", "message"),
    [([[1], [1, 2, 3]], "2 steps"), ([[[1, 2], []]], "1 values")],
)
def test_later_records_of_another_shape_are_never_reshaped(tmp_path, monkeypatch, later, message):
    monkeypatch.setattr(scanning, "_SCANNED_RECORDS", 1)
    records = [sequence_example(x=steps) for steps in [[1, 2], [1, 2], *later]]
    with pytest.raises(tf.errors.InvalidArgumentError, match=f" x does not have {message}"):
        list(reader.load_records(write_records(tmp_path / "a", records)))
