"""The tutorial loop: load every image, then write them all."""

import tensorflow as tf

from benchmarks.peers.common import example, task

job = task()
loaded = [(row, job.pixels(row)) for row in job.rows()]
for path, pairs in job.shards(loaded):
    with tf.io.TFRecordWriter(path) as writer:
        for row, pixels in pairs:
            writer.write(example(tf, row, pixels))
