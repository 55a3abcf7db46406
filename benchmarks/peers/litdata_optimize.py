"""litdata's `optimize` with a worker for each core, in the chunks of 64 MB that it recommends."""

import os
import tempfile
from collections.abc import Iterator
from functools import partial

import cv2

from benchmarks.peers.common import Row, Task, Values, task, values

os.environ["LITDATA_DISABLE_VERSION_CHECK"] = "1"  # it is read on import

import litdata

ROWS_PER_INPUT = 250  # each input passes through a queue, so single rows would cost more


def samples(job: Task, rows: list[Row], start: int) -> Iterator[Values]:
    for row in rows[start : start + ROWS_PER_INPUT]:
        yield values(row, job.pixels(row))


def read(out: str) -> Iterator[Values]:
    return iter(litdata.StreamingDataset(out))


if __name__ == "__main__":
    cv2.setNumThreads(0)
    job = task()
    rows = job.rows()
    with tempfile.TemporaryDirectory() as scratch:
        # `optimize` empties these two folders, which are /tmp/chunks and /tmp/data by default.
        os.environ["DATA_OPTIMIZER_CACHE_FOLDER"] = f"{scratch}/chunks"
        os.environ["DATA_OPTIMIZER_DATA_CACHE_FOLDER"] = f"{scratch}/data"
        litdata.optimize(
            partial(samples, job, rows),
            inputs=list(range(0, len(rows), ROWS_PER_INPUT)),
            output_dir=job.out,
            chunk_bytes="64MB",
            num_workers=os.cpu_count(),
            start_method="fork",  # spawned workers would each import PyTorch again
            verbose=False,
        )
