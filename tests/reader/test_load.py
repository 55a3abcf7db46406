import json
import shutil

import cv2
import numpy as np
import pytest
import tensorflow as tf

from beam_pipeline import DatasetError, UsageError, reader
from beam_pipeline.job import Config, ImageOptions, LabelOptions, ShardOptions, convert
from beam_pipeline.tools.demo_faces import VISIBLE
from tests.support.making import ROOT, picture, write_images


@pytest.fixture(scope="module")
def out(faces, tmp_path_factory):
    config = Config(
        faces,
        tmp_path_factory.mktemp("out[1]*"),
        labels=LabelOptions(attributes=VISIBLE),
        image=ImageOptions(height=128, width=96, color="bgr"),
        shards=ShardOptions(split="train=50,test=rest", records_per_shard=25, shuffle=False),
        layout="one-hot",
    )
    convert(config)
    return config.output


def ids(dataset):
    return [int(i) for element in dataset for i in np.ravel(element["id"])]


def test_batches_have_static_shapes_and_the_right_pictures(out, faces):
    options = {"batch_size": 16, "shuffle": True, "seed": 0, "drop_remainder": True}
    dataset = reader.load(out, as_supervised=True, dtype="float32", **options)
    assert dataset.element_spec == (
        tf.TensorSpec([16, 128, 96, 3], tf.float32),
        tf.TensorSpec([16, 5, 2], tf.float32),
    )
    assert len(dataset) == len(list(dataset)) == 3
    batch = next(iter(reader.load(out, **options)))
    for image, name in zip(batch["image"], batch["filename"].numpy(), strict=True):
        path = faces.parent / "img_align_celeba" / name.decode()
        assert np.array_equal(image, cv2.resize(cv2.imread(str(path)), (96, 128)))


def test_by_default_one_plain_pass(out):
    dataset = reader.load(out)
    assert ids(dataset) == list(range(50)) and len(dataset) == 50
    assert dataset.element_spec["label"] == tf.TensorSpec([5, 2], tf.float64)


@pytest.mark.slow
def test_each_epoch_is_fresh_and_a_seed_repeats_them(out):
    def epochs(seed):
        dataset = reader.load(out, batch_size=16, shuffle=True, seed=seed, epochs=2)
        assert len(dataset) == 8
        return ids(dataset), ids(dataset)

    first, again = epochs(0)
    assert (first, again) == epochs(0) != epochs(1)
    assert first[:50] != first[50:] and first != again
    endless = reader.load(out, "test", epochs=None)
    assert (
        endless.cardinality() == tf.data.INFINITE_CARDINALITY and len(ids(endless.take(35))) == 35
    )


@pytest.mark.slow
@pytest.mark.parametrize("workers", [1, 2, 3, 12])
@pytest.mark.parametrize(("split", "rows"), [("train", range(50)), ("test", range(50, 60))])
def test_workers_together_see_each_record_once_an_epoch(out, split, rows, workers):
    epochs = [[], []]
    for index in range(workers):
        part = {"input_context": tf.distribute.InputContext(workers, index, workers)}
        part = part if index % 2 else {"worker_index": index, "num_workers": workers}
        dataset = reader.load(out, split, batch_size=4, shuffle=True, epochs=2, **part)
        seen = ids(dataset)
        assert len(dataset) == len(list(dataset))
        epochs[0] += seen[: len(seen) // 2]
        epochs[1] += seen[len(seen) // 2 :]
    assert sorted(epochs[0]) == sorted(epochs[1]) == list(rows)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("layout", "encoding", "compression"),
    [
        *(("standard", encoding, "none") for encoding in ("auto", "raw", "jpeg")),
        ("standard", "png", "gzip"),
        ("mtcnn", "auto", "gzip"),
        ("float", "auto", "none"),
        ("imagenet", "auto", "none"),
    ],
)
def test_every_layout_reads_alike_also_with_mixed_sizes(tmp_path, layout, encoding, compression):
    write_images(tmp_path / "in", ["a/1.png"], 24, 36)
    write_images(tmp_path / "in", ["b/1.jpg"], 40, 30)
    shards = ShardOptions(shuffle=False, compression=compression)
    image = ImageOptions(encoding=encoding)
    info = convert(Config(tmp_path / "in", tmp_path, layout=layout, image=image, shards=shards))
    pairs = list(reader.load(tmp_path, as_supervised=True, scale=True))
    assert [info.classes[label] for _, label in pairs] == ["a", "b"]
    for (image, _), size in zip(pairs, [(24, 36), (40, 30)], strict=True):
        assert np.abs(image * 255 - picture(0, *size)).mean() < 6
    with pytest.raises(UsageError, match="height= and width="):
        reader.load(tmp_path, batch_size=2)
    batches = reader.load(tmp_path, batch_size=2, height=12, width=18, dtype="uint8")
    assert batches.element_spec["image"] == tf.TensorSpec([None, 12, 18, 3], tf.uint8)
    assert np.abs(next(iter(batches))["image"].numpy().astype(int) - picture(0, 12, 18)).mean() < 8


@pytest.mark.slow
def test_boxes_come_ragged_or_padded(tmp_path):
    write_images(tmp_path, ["a.jpg", "b.jpg"], 10, 20)
    rows = "a.jpg,dog,0,1,10,5\na.jpg,cat,5,0,20,10\nb.jpg,,,,,"
    (tmp_path / "boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n" + rows)
    convert(Config(tmp_path / "boxes.csv", tmp_path / "out", shards=ShardOptions(shuffle=False)))
    boxes = np.float32([[0.1, 0, 0.5, 0.5], [0, 0.25, 1, 1]]).tolist()
    assert next(iter(reader.load(tmp_path / "out")))["boxes"].numpy().tolist() == boxes
    _, ragged = next(iter(reader.load(tmp_path / "out", batch_size=2, as_supervised=True)))
    assert (ragged["boxes"].to_list(), ragged["classes"].to_list()) == ([boxes, []], [[2, 1], []])
    padded = next(iter(reader.load(tmp_path / "out", batch_size=2, ragged=False)))
    assert padded["boxes"].shape == (2, 2, 4)
    assert padded["classes"].numpy().tolist() == [[2, 1], [-1, -1]]


def test_faults_are_named_before_training(out, tmp_path):
    with pytest.raises(DatasetError, match="The splits are: train, test"):
        reader.load(out, "validation")
    with pytest.raises(UsageError, match="cannot hold"):
        reader.load(out, dtype="uint8", scale=True)
    copy = shutil.copytree(out, tmp_path / "copy")
    (copy / "test-00000-of-00001.tfrecord").unlink()
    (copy / "train-00001-of-00002.tfrecord").write_bytes(b"cut")
    with pytest.raises(DatasetError, match=r"test-00000-of-00001\.tfrecord is missing"):
        reader.load(copy, "test")
    with pytest.raises(DatasetError, match=r"train-00001-of-00002\.tfrecord has 3 bytes"):
        reader.load(copy)
    manifest = json.loads((copy / "manifest.json").read_text())
    (copy / "manifest.json").write_text(json.dumps({**manifest, "a_later_key": 1}))
    assert reader.info(copy) == reader.info(out)
    (copy / "manifest.json").write_text(json.dumps({**manifest, "format_version": 99}))
    with pytest.raises(DatasetError, match=r"format version 99.*Upgrade"):
        reader.info(copy)


def test_a_dataset_of_format_version_1_still_opens():
    """tests/data/format-1 is never written again."""
    path = ROOT / "tests/data/format-1"
    info, records = reader.info(path), list(reader.load(path))
    assert (info.format_version, info.classes, info.num_rejected) == (1, ("blue", "red"), 1)
    assert [(r["filename"].numpy(), int(r["label"])) for r in records] == [
        (b"train/blue/1.png", 0),
        (b"train/red/1.png", 1),
    ]
    assert records[1]["image"].numpy().tolist() == [[[255, 0, 0]] * 3] * 2
    assert len(list(reader.load(path, "test"))) == 1
