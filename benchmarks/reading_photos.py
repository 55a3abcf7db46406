"""Prints the CPU milliseconds for each image: python -m benchmarks.reading_photos OUTPUT

The ways take turns in one process. Each gives batches of 64 uint8 images of 224×224, and labels.
"""

import json
import statistics
import sys
import time
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from beam_pipeline import reader

out, SIZE = sys.argv[1], (224, 224)


def plain(file: Any) -> Any:
    return tf.image.resize(tf.io.decode_jpeg(file, 3), SIZE)


def as_released(file: Any) -> Any:
    pixels = tf.io.decode_jpeg(file, 3, dct_method="INTEGER_ACCURATE")
    return tf.image.resize(pixels, SIZE, antialias=True) + 0.5


def cropped(file: Any) -> Any:
    start, size, _ = tf.image.sample_distorted_bounding_box(
        tf.io.extract_jpeg_shape(file),
        tf.zeros([1, 0, 4]),
        min_object_covered=0,
        area_range=(0.08, 1),
        max_attempts=10,
        use_image_if_no_bounding_boxes=True,
    )
    pixels = tf.io.decode_and_crop_jpeg(file, tf.concat([start[:2], size[:2]], 0), 3)
    return tf.image.random_flip_left_right(tf.image.resize(pixels, SIZE))


def by_hand(decode: Callable[[Any], Any]) -> Any:
    def parse(record: Any) -> Any:
        kinds = {"image": tf.string, "label": tf.int64}
        features = {key: tf.io.FixedLenFeature([], kind) for key, kind in kinds.items()}
        example = tf.io.parse_single_example(record, features)
        return tf.cast(decode(example["image"]), tf.uint8), example["label"]

    records = tf.data.TFRecordDataset(sorted(tf.io.gfile.glob(f"{out}/train-*")))
    return records.map(parse, tf.data.AUTOTUNE).batch(64).prefetch(tf.data.AUTOTUNE)


def ours(**view: Any) -> Any:
    return reader.load(out, batch_size=64, as_supervised=True, height=224, width=224, **view)


ways = {"load": ours(), "plain": by_hand(plain), "released": by_hand(as_released)}
ways |= {"augmented": ours(resize="random-crop", flip=True), "cropped": by_hand(cropped)}
costs: dict[str, list[float]] = {way: [] for way in ways}
for _ in range(5):
    for way, dataset in ways.items():
        started = time.process_time()
        count = sum(len(labels) for _, labels in dataset)
        costs[way].append(1000 * (time.process_time() - started) / count)
new, old = (tf.cast(next(iter(ways[way]))[0], tf.float32) for way in ("load", "released"))
medians = {way: statistics.median(each) for way, each in costs.items()}
print(json.dumps(medians | {"difference": float(tf.reduce_mean(abs(new - old)))}))
