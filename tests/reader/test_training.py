"""Several splits, class weights, workers' classes, and checkpoints."""

import subprocess
import sys
from collections import Counter
from itertools import islice

import keras
import pytest
import tensorflow as tf

from beam_pipeline import UsageError, reader
from beam_pipeline.job import Config, EncodeExamples, ReadLabels, ShardOptions, convert
from tests.support.making import write_images


@pytest.fixture(scope="module")
def in_class_order(tmp_path_factory):
    names = [f"{label:02d}/{i}.jpg" for label in range(20) for i in range(5 + label % 2)]
    top, shards = (
        tmp_path_factory.mktemp("ordered"),
        ShardOptions(shuffle=False, records_per_shard=13),
    )
    convert(Config(write_images(top / "in", names), top / "out", shards=shards))
    return top / "out"


@pytest.mark.slow
def test_every_worker_sees_every_class(in_class_order, warnings):
    parts = [
        reader.load(in_class_order, shuffle=True, worker_index=i, num_workers=4) for i in range(4)
    ]
    assert [len({int(one["label"]) for one in part}) for part in parts] == [20] * 4
    assert sorted(int(one["id"]) for part in parts for one in part) == list(range(110))
    assert sorted(map(len, parts)) == [27, 27, 28, 28] and "reads every shard" in warnings[0]


def test_a_buffer_too_small_to_mix_is_warned_of(in_class_order, warnings):
    reader.load(in_class_order, shuffle=True)
    assert not warnings
    reader.load(in_class_order, shuffle=True, shuffle_buffer=10)
    assert "batches may lack classes" in warnings[0]


@pytest.mark.slow
def test_several_splits_and_their_class_weights(tmp_path):
    names = "train/a/1 train/a/2 train/b/1 val/a/1 test/c/1".split()
    write_images(tmp_path / "in", [f"{name}.jpg" for name in names])
    info, splits = convert(Config(tmp_path / "in", tmp_path, layout="imagenet")), ["train", "val"]
    dataset = reader.load(
        tmp_path, splits, batch_size=3, as_supervised=True, scale=True, shuffle=True
    )
    assert Counter(label for _, some in dataset for label in some.numpy()) == {1: 3, 2: 1}
    assert (len(dataset), len(reader.data_source(tmp_path, splits))) == (2, 4)
    assert info.class_weights(splits) == {0: 1, 1: 2 / 3, 2: 2, 3: 1}
    model = keras.Sequential(
        [keras.layers.Flatten(), keras.layers.Dense(4, "softmax", kernel_initializer="zeros")]
    )
    model.compile(keras.optimizers.SGD(0.0), "sparse_categorical_crossentropy")
    history = model.fit(dataset, class_weight=info.class_weights(splits), verbose=0, shuffle=False)
    assert history.history["loss"] == pytest.approx(
        [1.386], abs=1e-3
    )  # ln 4, at a mean weight of 1


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, None])
def test_a_checkpoint_in_the_middle_of_an_epoch(in_class_order, tmp_path, seed):
    def start():
        view = {"height": 9, "width": 9, "resize": "random-crop", "flip": True}
        return iter(
            reader.load(in_class_order, batch_size=16, shuffle=True, seed=seed, epochs=3, **view)
        )

    def contents(batches):
        return [
            (batch["id"].numpy().tolist(), batch["image"].numpy().tobytes()) for batch in batches
        ]

    first, second = start(), start()
    assert len(list(islice(first, 10))) == 10
    path = tf.train.Checkpoint(data=first).save(tmp_path / "state")
    rest = contents(first)
    tf.train.Checkpoint(data=second).restore(path).assert_consumed()
    restored = contents(second)
    assert len(rest) == 11 and rest == restored


@pytest.mark.parametrize(
    "call",
    [
        lambda: convert("photos", "out"),
        lambda: convert(Config("photos", None)),
        lambda: Config("photos", "out", image={"height": 5}),
        lambda: ShardOptions(split={"train": 0.8}),
        lambda: ReadLabels("photos", {"format": "csv"}),
        lambda: EncodeExamples((224, 224)),
        lambda: reader.load(None),
        lambda: reader.load(["a", "b"]),
        lambda: reader.load("out", input_context=2),
        lambda: reader.info(7),
        lambda: reader.data_source(7),
        lambda: reader.load_records(None),
        lambda: reader.load_images(7),
        lambda: reader.read_image(b"\xff\xd8"),
    ],
    ids=range(14),
)
def test_a_wrong_type_gets_our_error(call):
    with pytest.raises(UsageError):
        call()


def test_importing_says_nothing_of_bigquery():
    code = "import logging, sys; logging.basicConfig(level=logging.INFO)\n"
    code += "sys.modules['google.cloud.bigquery_storage_v1'] = None\n"  # as without the gcp extra
    code += "from beam_pipeline.job import *"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
