"""A plain loop of cv2.imread, cv2.resize and tf.io.TFRecordWriter."""

import tensorflow as tf

from benchmarks.peers.common import example, task

job = task()
for path, rows in job.shards(job.rows()):
    with tf.io.TFRecordWriter(path) as writer:
        for row in rows:
            writer.write(example(tf, row, job.pixels(row)))
