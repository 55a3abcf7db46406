"""A process for each core, each writing whole shards with WebDataset's TarWriter.

Each member of a tar costs a header, so a sample has only two: its pixels, and the rest as JSON.
"""

import json
import multiprocessing
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import webdataset

from benchmarks.peers.common import Row, Task, Values, one_hot, task


def write(job: Task, path: str, rows: list[Row]) -> None:
    cv2.setNumThreads(0)
    with (
        Path(path).with_suffix(".tar").open("wb", buffering=1 << 20) as file,
        webdataset.TarWriter(file, mtime=0) as writer,  # a fractional time costs a second header
    ):
        for row in rows:
            pixels = job.pixels(row)
            fields = {"label": one_hot(row).tolist(), "id": row[0], "filename": row[1]}
            fields |= {"height": pixels.shape[0], "width": pixels.shape[1]}
            writer.write({"__key__": f"{row[0]:07d}", "bgr": pixels.tobytes(), "json": fields})


def read(out: str) -> Iterator[Values]:
    shards = sorted(map(str, Path(out).glob("*.tar")))
    for sample in webdataset.WebDataset(shards, shardshuffle=False):
        fields = json.loads(sample["json"])
        yield fields | {"image": sample["bgr"], "label": np.array(fields["label"]).tobytes()}


if __name__ == "__main__":
    job = task()
    with multiprocessing.Pool() as pool:
        pool.starmap(partial(write, job), job.shards(job.rows()), chunksize=1)
