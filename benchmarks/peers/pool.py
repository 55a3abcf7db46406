"""A process for each core, each writing whole shards with tf.io.TFRecordWriter."""

import multiprocessing
from functools import partial

import cv2

from benchmarks.peers.common import Row, Task, example, task


def write(job: Task, path: str, rows: list[Row]) -> None:
    import tensorflow as tf  # after the fork, which TensorFlow does not survive

    cv2.setNumThreads(0)
    with tf.io.TFRecordWriter(path) as writer:
        for row in rows:
            writer.write(example(tf, row, job.pixels(row)))


if __name__ == "__main__":
    job = task()
    with multiprocessing.Pool() as pool:
        pool.starmap(partial(write, job), job.shards(job.rows()), chunksize=1)
