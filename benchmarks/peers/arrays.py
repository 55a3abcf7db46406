"""Writes 60,000 arrays of 28×28, with `convert` or with a TFRecordWriter loop: OUT WAY"""

import os
import sys

import numpy as np

out, way = sys.argv[1:]
chance = np.random.default_rng(0)
images, labels = chance.integers(0, 256, (60_000, 28, 28), "u1"), chance.integers(0, 10, 60_000)

if way == "convert":
    from beam_pipeline.job import Row, convert

    rows = [Row(str(number), labels[number], image=image) for number, image in enumerate(images)]
    convert(rows, out, color="gray", encoding="raw", workers=2)
else:
    import tensorflow as tf

    def integer(value):
        return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))

    def text(value):
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))

    os.makedirs(out)
    with tf.io.TFRecordWriter(f"{out}/train.tfrecord") as writer:
        for number, image in enumerate(images):
            features = {
                "image": text(image.tobytes()),
                "label": integer(labels[number]),
                "id": integer(number),
                "filename": text(str(number).encode()),
                "height": integer(28),
                "width": integer(28),
            }
            example = tf.train.Example(features=tf.train.Features(feature=features))
            writer.write(example.SerializeToString())
