"""Prints the records a second of one way to read: python -m benchmarks.reading WAY OUTPUT"""

import sys
import time
from typing import Any

import tensorflow as tf

from beam_pipeline import reader

way, out = sys.argv[1:3]


def parse(record: Any) -> tuple[Any, Any]:
    spec = {key: tf.io.FixedLenFeature([], tf.string) for key in ("image", "label")}
    example = tf.io.parse_single_example(record, spec)
    image = tf.reshape(tf.io.decode_raw(example["image"], tf.uint8), [128, 96, 3])
    return image, tf.reshape(tf.io.decode_raw(example["label"], tf.float64), [5, 2])


records = tf.data.TFRecordDataset(tf.io.gfile.glob(f"{out}/train-*"))
if way == "usual":
    parsed = records.map(parse, num_parallel_calls=tf.data.AUTOTUNE)
    dataset = parsed.shuffle(7000).batch(64).prefetch(tf.data.AUTOTUNE)  # as large a buffer as ours
elif way == "framing":
    dataset = records.batch(64).map(lambda batch: (tf.strings.length(batch), 0))
else:
    dataset = reader.load(out, batch_size=64, shuffle=True, as_supervised=True)

seconds = float("inf")
for _ in range(4):  # the best epoch is one that the page cache served
    started = time.perf_counter()
    count = sum(images.shape[0] for images, _ in dataset)
    seconds = min(seconds, time.perf_counter() - started)
total = sum(int(tf.reduce_sum(tf.cast(part, tf.int64))) for batch in dataset for part in batch)
print(count / seconds, count, total)
