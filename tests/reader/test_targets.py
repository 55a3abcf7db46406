"""box_format, max_boxes, target and crop_scale, and the trainers that they are for."""

import json
import os
import pickle
import re
import subprocess
import sys

import keras
import numpy as np
import pytest

from beam_pipeline import UsageError, reader
from beam_pipeline.dataset.targets import BOX_FORMATS
from beam_pipeline.job import Annotations, Box, Row, SourceInfo, convert
from tests.support.environments import run_with_torch
from tests.support.making import ROOT, free_port
from tests.support.pixels import from_both_readers

BOXES = [Box(4, 2, 12, 8, "cat", [0]), Box(24, 10, 36, 18, "dog", [1]), Box(0, 0, 9, 9, "dog", [0])]


class Scenes:
    """Image N is 40×20, and has the first N boxes."""

    def __init__(self, keypoints=("left_eye", "right_eye"), flip_idx=()):
        self.keypoints, self.flip_idx = keypoints, flip_idx

    def info(self):
        return SourceInfo(
            boxes=True,
            box_fields=["is_crowd"],
            instance_masks=True,
            keypoints=self.keypoints,
            flip_idx=self.flip_idx,
            captions=True,
        )

    def rows(self):
        for count in range(4):
            annotations = Annotations(
                BOXES[:count],
                instance_masks=[np.ones((20, 40), np.uint8)] * count,
                keypoints=[[10, 5, 2, 20, 5, 1]] * count,
                captions=["A pet"],
            )
            yield Row(str(count), annotations=annotations, image=np.full((20, 40, 3), 51, "u1"))


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    convert(Scenes(), out := tmp_path_factory.mktemp("scenes"), shuffle=False)
    return out


@pytest.mark.slow
@pytest.mark.parametrize("box_format", BOX_FORMATS)
def test_box_formats_equal_those_of_keras(box_format, scenes):
    corners = np.float32([box[:4] for box in BOXES]) * (2, 3, 2, 3)
    expected = keras.utils.bounding_boxes.convert_format(corners, "xyxy", box_format, 60, 80)
    options = {"height": 60, "width": 80, "box_format": box_format}
    (batch,) = reader.load(scenes, batch_size=4, **options)
    for boxes in (reader.data_source(scenes, **options)[3]["boxes"], batch["boxes"][3]):
        assert boxes.dtype == np.float32
        np.testing.assert_allclose(boxes, expected, atol=1e-4)


@pytest.mark.slow
def test_max_boxes_makes_every_shape_static(scenes, warnings):
    options = {"max_boxes": 2, "height": 20, "width": 40, "resize": "pad"}
    batched = reader.load(scenes, batch_size=4, drop_remainder=True, **options)
    for dataset in (batched, reader.load(scenes, **options)):
        assert all(spec.shape.is_fully_defined() for spec in dataset.element_spec.values())
    (batch,) = batched.as_numpy_iterator()
    assert batch["classes"].tolist() == [[-1, -1], [1, -1], [1, 2], [1, 2]]
    assert batch["instance_masks"].max((2, 3)).tolist() == [[0, 0], [1, 0], [1, 1], [1, 1]]
    assert batch["keypoints"].shape == (4, 2, 2, 3)
    assert batch["filename"].tolist() == [b"0", b"1", b"2", b"3"]
    for number, element in enumerate(from_both_readers(scenes, **options)):
        for key in (*batch, "filename"):
            np.testing.assert_array_equal(element[key], batch[key][number % 4])
    assert len(warnings) == 3 and all("An image has 3 boxes" in line for line in warnings)


def test_filename_is_found_under_any_layout_and_the_structure_stays(scenes):
    dataset = reader.load(scenes)
    assert "filename" not in dataset.element_spec
    names = dataset.take(2).cache().map(lambda element: element["filename"])
    assert list(names.as_numpy_iterator()) == [b"0", b"1"]
    assert len(list(dataset.concatenate(dataset.map(dict)))) == 8
    element = pickle.loads(pickle.dumps(next(dataset.as_numpy_iterator())))
    assert element["filename"] == element.get("filename") == b"0"


def test_the_keras_target(scenes):
    ((_, target),) = reader.load(scenes, batch_size=4, as_supervised=True, target="keras")
    assert target["labels"].numpy().tolist()[1::2] == [[0, -1, -1], [0, 1, 1]]
    np.testing.assert_allclose(target["boxes"][1], [[2, 4, 8, 12], [-1] * 4, [-1] * 4], atol=1e-4)


def test_the_torchvision_target(scenes):
    image, target = list(
        reader.load(scenes, as_supervised=True, target="torchvision", dtype="float32")
    )[2]
    assert image.shape == (3, 20, 40) and np.allclose(image, 0.2)
    assert target["labels"].numpy().tolist() == [1, 2] and target["masks"].shape == (2, 20, 40)
    np.testing.assert_allclose(target["boxes"], [box[:4] for box in BOXES[:2]], atol=1e-4)
    np.testing.assert_allclose(target["keypoints"][0], [[10, 5, 2], [20, 5, 1]], atol=1e-4)


@pytest.mark.slow
def test_crop_scale(tmp_path):
    ramp = np.arange(64, dtype=np.uint8)
    pixels = np.dstack(np.broadcast_arrays(ramp, ramp[:, None], ramp))
    convert([Row(str(number), image=pixels) for number in range(30)], tmp_path)
    view = {"height": 64, "width": 64, "resize": "random-crop", "seed": 0}
    for crop_scale, least, most in ((0.6, 0.55, 1), ((0.2, 0.3), 0.17, 0.33)):
        images = [
            one["image"] for one in from_both_readers(tmp_path, crop_scale=crop_scale, **view)
        ]
        areas = [np.prod(np.ptp(image[..., :2], (0, 1)) + 1.0) / 64**2 for image in images]
        assert least <= min(areas) < max(areas) <= most


@pytest.mark.slow
def test_a_flip_follows_the_sources_flip_idx(tmp_path):
    convert(Scenes(("FL_paw", "FR_paw")), tmp_path / "unclear")
    with pytest.raises(UsageError, match="FL_paw, FR_paw"):
        reader.load(tmp_path / "unclear", flip=True)
    convert(Scenes(("FL_paw", "FR_paw"), (1, 0)), tmp_path / "out")
    elements = [
        one
        for seed in range(4)
        for one in from_both_readers(tmp_path / "out", flip=True, seed=seed)
    ]
    found = {tuple(points[0]) for element in elements for points in element["keypoints"].tolist()}
    assert found == {(0.25, 0.25, 2), (0.5, 0.25, 1)}


@pytest.mark.parametrize("read", [reader.load, reader.data_source])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"box_format": "rel-xyxy"}, "Did you mean 'rel_xyxy'"),
        ({"max_boxes": 0}, "from 1 up"),
        ({"target": "keras"}, "needs as_supervised"),
        ({"target": "jax", "as_supervised": True}, "one of keras, torchvision"),
        ({"target": "torchvision", "as_supervised": True, "max_boxes": 3}, "refuses padded"),
        ({"crop_scale": 0.5}, "needs resize='random-crop'"),
        ({"crop_scale": (1, 0.5), "resize": "random-crop", "height": 4, "width": 4}, "share"),
    ],
)
def test_wrong_arguments(read, options, message, scenes):
    with pytest.raises(UsageError, match=message):
        read(scenes, **options)


@pytest.fixture(scope="module")
def squares(tmp_path_factory):
    """23 images, each with up to three red or green squares."""
    chance, rows = np.random.default_rng(0), []
    for number in range(23):
        image, boxes = np.zeros((64, 64, 3), np.uint8), []
        for _ in range(1 + number % 3):
            x, y, band = chance.integers(0, 40), chance.integers(0, 40), chance.integers(2)
            image[y : y + 20, x : x + 20, band] = 255
            boxes.append(Box(x, y, x + 20, y + 20, ("red", "green")[band]))
        rows.append(Row(str(number), annotations=Annotations(boxes), image=image))
    convert(rows, out := tmp_path_factory.mktemp("squares"), num_shards=3)
    return out


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", [False, True])
@pytest.mark.parametrize(("workers", "batch_size", "steps"), [(6, 2, 1), (2, 4, 2), (4, None, 5)])
def test_workers_get_equally_many_batches(workers, batch_size, steps, shuffle, squares):
    options = {"num_workers": workers, "batch_size": batch_size, "shuffle": shuffle, "epochs": 2}
    for index in range(workers):
        part = reader.load(squares, worker_index=index, drop_remainder=True, **options)
        assert len(part) == len(list(part)) == 2 * steps


def assert_loss_falls(printed):
    first, last = map(float, re.search(r"Loss: (\S+) at first, and (\S+)", printed).groups())
    assert last < 0.8 * first


@pytest.mark.slow
def test_a_keras_detector_learns(squares):
    command = [sys.executable, ROOT / "examples/train_detector_keras.py", squares]
    assert_loss_falls(subprocess.check_output(command, text=True))


@pytest.mark.slow
def test_a_torchvision_detector_learns(squares):
    assert_loss_falls(run_with_torch(ROOT / "examples/train_detector_torch.py", squares))


JAX_STEPS = """
import sys, grain, jax
from beam_pipeline import reader

traces = []

@jax.jit
def step(images, targets):
    traces.append(1)
    return images.mean() + (targets["boxes"].sum(-1) * (targets["classes"] > 0)).sum()

view = {"height": 32, "width": 32, "resize": "random-crop", "crop_scale": 0.5}
train = reader.data_source(sys.argv[1], as_supervised=True, max_boxes=4, **view)
batches = grain.MapDataset.range(len(train)).seed(0).shuffle().random_map(train.get)
results = {float(step(*batch)) for batch in batches.batch(4, drop_remainder=True)}
print(len(results), len(traces))
"""


@pytest.mark.slow
def test_a_jax_step_compiles_once(squares):
    assert run_with_torch("-c", JAX_STEPS, squares).split() == ["5", "1"]


WORKER = """
import sys, tensorflow as tf
strategy = tf.distribute.MultiWorkerMirroredStrategy()
from beam_pipeline import reader

options = {"batch_size": 4, "drop_remainder": True, "as_supervised": True, "max_boxes": 4}
batches = strategy.distribute_datasets_from_function(
    lambda context: reader.load(sys.argv[1], shuffle=True, input_context=context, **options)
)

@tf.function
def step(batch):
    count = strategy.run(lambda images, _: tf.cast(tf.shape(images)[0], tf.float32), batch)
    return strategy.reduce("sum", count, None)

print([int(step(batch)) for batch in batches])
"""


@pytest.mark.slow
def test_two_workers_finish_an_epoch_together(squares):
    """Their parts have 11 and 12 records, which would give two batches and three."""
    cluster = {"worker": [f"127.0.0.1:{free_port()}" for _ in range(2)]}
    workers = []
    try:
        for index in range(2):
            config = json.dumps({"cluster": cluster, "task": {"type": "worker", "index": index}})
            command, environment = [sys.executable, "-c", WORKER, squares], {"TF_CONFIG": config}
            workers.append(
                subprocess.Popen(command, env=os.environ | environment, stdout=subprocess.PIPE)
            )
        assert [worker.communicate(timeout=180)[0].strip() for worker in workers] == [b"[8, 8]"] * 2
    finally:
        for worker in workers:
            worker.kill()
