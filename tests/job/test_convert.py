"""What `convert` writes, as plain TensorFlow reads it."""

import json
import logging
import shutil

import cv2
import numpy as np
import pytest
import tensorflow as tf
from apache_beam.options.pipeline_options import PipelineOptions

from beam_pipeline import JobError, UsageError
from beam_pipeline.job import (
    Config,
    ImageOptions,
    LabelOptions,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)
from beam_pipeline.tools.demo_faces import VISIBLE, draw_face
from tests.support.making import cli, contents, examples, write_images


def test_the_reference_job_in_small(faces, tmp_path):
    images = faces.parent / "img_align_celeba"
    options = "--height 128 --width 96 --color bgr --layout one-hot --no-shuffle"
    options += (
        f" --attributes {','.join(VISIBLE)} --split train=50,test=rest --records-per-shard 10"
    )
    done = cli("convert", faces, tmp_path, "--images", images, *options.split())
    starts = [line.split()[0] for line in done.stderr.splitlines()]  # and no library's noise
    assert starts == ["Source:", "Separated", "Skipped", "Columns:", "Unused", "Labels:"]
    shards = [f"train-0000{k}-of-00005.tfrecord" for k in range(5)] + [
        "test-00000-of-00001.tfrecord"
    ]
    for k, shard in enumerate(shards):
        records = examples(tmp_path, shard)
        assert [record["id"][0] for record in records] == list(range(10 * k, 10 * k + 10))
        for record in records:
            number = record["id"][0] + 1
            pixels = cv2.resize(cv2.imread(str(images / f"{number:06d}.jpg")), (96, 128))
            shown = draw_face(number)[1]
            label = np.array([[0, 1] if name in shown else [1, 0] for name in VISIBLE], np.float64)
            assert record == {
                "image": [pixels.tobytes()],
                "label": [label.tobytes()],
                "id": [number - 1],
                "filename": [b"%06d.jpg" % number],
                "height": [128],
                "width": [96],
            }
    manifest = json.loads((tmp_path / "manifest.json").read_text())
    assert {*shards, *manifest["files"], "manifest.json"} == set(contents(tmp_path))
    glasses = sum("Eyeglasses" in draw_face(number)[1] for number in range(1, 51))
    assert manifest["splits"]["train"]["label_counts"]["Eyeglasses"] == glasses


@pytest.mark.slow
@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_bytes_depend_on_the_seed_and_not_on_the_workers(faces, tmp_path, compression):
    def run(name, workers, seed=0):
        shards = ShardOptions(
            split="a=80%,b=rest", num_shards=2, seed=seed, compression=compression
        )
        convert(Config(faces, tmp_path / name, shards=shards, workers=workers))
        return tmp_path / name

    one = run("one", 1)
    assert contents(one) == contents(run("two", 2)) == contents(run("many", 8))
    ids, other = ([r["id"][0] for r in examples(out)] for out in (one, run("seed", 2, seed=1)))
    assert ids != other and ids != sorted(ids) and sorted(ids) == sorted(other) == list(range(60))


@pytest.mark.slow
def test_bad_images_are_rejected_and_no_label_moves(tmp_path, caplog, warnings):
    names = [f"{i}.jpg" for i in range(6)]
    write_images(tmp_path, names)
    (tmp_path / "1.jpg").unlink()
    (tmp_path / "3.jpg").write_bytes((tmp_path / "3.jpg").read_bytes()[:-30])
    (tmp_path / "4.jpg").write_bytes((tmp_path / "4.jpg").read_bytes()[:-2])
    (tmp_path / "list").write_text("".join(f"{name} {i}\n" for i, name in enumerate(names)))
    with pytest.raises(JobError, match="Rejected 2 of 6 rows, but --max-bad allows 0"):
        convert(Config(tmp_path / "list", tmp_path / "failed"))
    with caplog.at_level(logging.DEBUG, "img2tfrecord"):
        convert(Config(tmp_path / "list", tmp_path / "out", max_bad=2), PipelineOptions([]))
    kept = sorted((r["filename"][0], r["label"][0]) for r in examples(tmp_path / "out"))
    assert kept == [(b"%d.jpg" % i, i) for i in (0, 2, 4, 5)]
    rejected = [json.loads(line) for line in (tmp_path / "out/rejected.jsonl").open()]
    assert [(row["filename"], row["reason"][:14]) for row in rejected] == [
        ("1.jpg", "file not found"),
        ("3.jpg", "the JPEG's dat"),
    ]
    assert "4.jpg (no end marker)" in warnings[-1]
    for metric in ("'rows_read': 6", "'rows_written': 4", "'rows_rejected': 2"):
        assert metric in caplog.text


@pytest.fixture
def animals(tmp_path):
    names = [f"{animal}/{i}.jpg" for animal in ("cat", "dog", "pig") for i in (1, 2)]
    return write_images(tmp_path / "animals", names)


@pytest.mark.slow
def test_gray_class_folders(animals):
    cli("convert", animals, animals / "out", "--color", "gray", "--encoding", "raw", "--no-shuffle")
    records = examples(animals / "out")
    assert [record["label"] for record in records] == [[0], [0], [1], [1], [2], [2]]
    for record in records:
        gray = cv2.imread(str(animals / record["filename"][0].decode()), cv2.IMREAD_GRAYSCALE)
        assert gray.shape == (24, 36) and record["image"] == [gray.tobytes()]
    cli("preview", animals / "out", "--out", animals / "out/sheet.png")
    again = cli(
        "convert", animals, animals / "out", *"--color gray --encoding raw --no-shuffle".split()
    )
    assert "up to date" in again.stdout  # the image in OUTPUT was not read as input


@pytest.mark.slow
def test_mtcnn_layout(animals, tmp_path):
    lines = ["cat/1 0", "cat/2 1", "dog/1 -1 0.1 0.2 -0.3 0.4", "dog/2 -2" + " 0.25" * 10]
    for count in (2, 4):
        (animals / "list").write_text("\n".join(lines[:count]))
        options = "--layout mtcnn --height 12 --width 12 --no-shuffle"
        cli("convert", animals / "list", tmp_path / str(count), *options.split())
    records = examples(tmp_path / "4")
    assert examples(tmp_path / "2") == records[:2]

    def floats(key):
        return [np.frombuffer(record[key][0], np.float32).tolist() for record in records]

    assert [len(record["image_raw"][0]) for record in records] == [432] * 4
    assert [record["label"][0] for record in records] == [0, 1, -1, -2]
    assert floats("label_raw") == [[1, 0], [0, 1], [0, 0], [0, 0]]
    assert floats("roi_raw") == [[0] * 4, [0] * 4, pytest.approx([0.1, 0.2, -0.3, 0.4]), [0] * 4]
    assert floats("landmark_raw") == [[0] * 10] * 3 + [[0.25] * 10]


def test_float_layout(animals, tmp_path):
    options = "--layout float --color gray --height 256 --width 256 --no-shuffle"
    cli("convert", animals, tmp_path / "out", *options.split())
    spec = {key: tf.io.FixedLenFeature([], tf.int64) for key in ("label", "id")}
    spec["data"] = tf.io.FixedLenFeature([256, 256], tf.float32)
    records = tf.data.TFRecordDataset(str(tmp_path / "out/train-00000-of-00001.tfrecord"))
    last = tf.io.parse_single_example(list(records)[-1], spec)
    gray = cv2.resize(cv2.imread(str(animals / "pig/2.jpg"), cv2.IMREAD_GRAYSCALE), (256, 256))
    assert (last["label"], last["id"]) == (2, 5)
    assert np.array_equal(last["data"], gray.astype(np.float32) / 255)


def test_imagenet_layout(animals, tmp_path):
    write_images(animals, ["ant/1.png"])
    config = Config(
        animals, tmp_path / "out", layout="imagenet", shards=ShardOptions(shuffle=False)
    )
    assert convert(config).classes == ("background", "ant", "cat", "dog", "pig")
    first = examples(tmp_path / "out")[0]
    assert tf.io.is_jpeg(first.pop("image/encoded")[0])
    assert {key.removeprefix("image/"): value for key, (value,) in first.items()} == {
        **{"format": b"JPEG", "height": 24, "width": 36, "channels": 3, "colorspace": b"RGB"},
        **{"filename": b"ant/1.png", "class/label": 1, "class/text": b"ant"},
    }


def test_split_warnings(animals, tmp_path):
    shutil.rmtree(animals / "pig")
    (animals / "list").write_text("cat/1.jpg a\ncat/2.jpg a\ndog/1.jpg b\ncat/1.jpg a")
    options = ["--split", "train=3,test=1", "--no-shuffle", "--dry-run"]
    done = cli("convert", animals / "list", tmp_path / "out", *options)
    assert "'test' lacks the classes b" in done.stderr
    assert "1 image in two splits: cat/1.jpg (train and test)" in done.stderr
    assert not (tmp_path / "out").exists()


def test_a_source_of_ones_own_is_checked(animals, tmp_path):
    class Wrong:
        def info(self):
            return SourceInfo(label_type="attributes", names=["a", "b"], images=[str(animals)])

        def rows(self):
            return [Row("cat/1.jpg", np.array([1, 0])), Row("cat/2.jpg", (1, -1))]

    with pytest.raises(UsageError, match=r"'cat/2\.jpg' has the label .* needs 2 values of 0 or 1"):
        convert(Config(Wrong(), tmp_path / "out"))


@pytest.mark.slow
def test_public_celeba_layout(samples, tmp_path):
    top = samples / "datasets/celeba_layout"
    labels = LabelOptions(partition=top / "Eval/list_eval_partition.txt")
    convert(Config(top / "Anno/list_attr_celeba.txt", tmp_path / "list", labels=labels))
    assert examples(tmp_path / "list", "validation-*")[0]["label"] == [0, 0, 0, 1, 0, 0, 0, 1]
    convert(Config(top, tmp_path / "tree", image=ImageOptions(height=6, width=8)))
    assert examples(tmp_path / "tree", "train-*")[0]["identity"] == [12]
