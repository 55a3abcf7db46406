"""The limit: read, decode, resize and write bare pixels on every core. No records, no fsync."""

import multiprocessing
from functools import partial

import cv2

from benchmarks.peers.common import Row, Task, task


def write(job: Task, path: str, rows: list[Row]) -> None:
    cv2.setNumThreads(0)
    with open(path.replace(".tfrecord", ".pixels"), "wb", buffering=1 << 20) as file:
        for row in rows:
            file.write(job.pixels(row))


if __name__ == "__main__":
    job = task()
    with multiprocessing.Pool() as pool:
        pool.starmap(partial(write, job), job.shards(job.rows()), chunksize=1)
