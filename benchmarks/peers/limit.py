"""The limit: read, decode, resize and write bare pixels on every core. No records, no fsync."""

import multiprocessing
import os
from functools import partial

import cv2
import simplejpeg

from benchmarks.peers.common import Row, Task, task


def write(job: Task, path: str, rows: list[Row]) -> None:
    cv2.setNumThreads(0)
    with open(path.replace(".tfrecord", ".pixels"), "wb", buffering=1 << 20) as file:
        for row in rows:
            descriptor = os.open(f"{job.data}/images/{row[1]}", os.O_RDONLY)
            data = os.read(descriptor, os.fstat(descriptor).st_size)
            os.close(descriptor)
            file.write(cv2.resize(simplejpeg.decode_jpeg(data, "BGR"), (job.width, job.height)))


if __name__ == "__main__":
    job = task()
    with multiprocessing.Pool() as pool:
        pool.starmap(partial(write, job), job.shards(job.rows()), chunksize=1)
