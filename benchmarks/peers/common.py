"""What every peer does alike. ROWS is the number of records in a shard."""

import hashlib
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

ATTRIBUTES = [
    "Eyeglasses",
    "Wearing_Earrings",
    "Wearing_Hat",
    "Wearing_Necklace",
    "Wearing_Necktie",
]
Row = tuple[int, str, list[int]]
Values = dict[str, bytes | str | int]  # what one record holds


class Task(NamedTuple):
    data: str
    out: str
    height: int
    width: int
    shard_rows: int

    def rows(self) -> list[Row]:
        with open(f"{self.data}/list_attr_celeba.txt") as file:
            next(file)
            names = next(file).split()
            columns = [names.index(name) + 1 for name in ATTRIBUTES]
            cells = map(str.split, file)
            return [(i, c[0], [int(c[k] == "1") for k in columns]) for i, c in enumerate(cells)]

    def shards(self, rows: list[Any]) -> list[tuple[str, list[Any]]]:
        starts = range(0, len(rows), self.shard_rows)
        return [
            (f"{self.out}/train-{k:05d}.tfrecord", rows[start : start + self.shard_rows])
            for k, start in enumerate(starts)
        ]

    def pixels(self, row: Row) -> Any:
        return cv2.resize(cv2.imread(f"{self.data}/images/{row[1]}"), (self.width, self.height))


def task() -> Task:
    Path(sys.argv[2]).mkdir()
    return Task(sys.argv[1], sys.argv[2], *map(int, sys.argv[3:6]))


_EYE = np.eye(2)


def one_hot(row: Row) -> Any:
    return _EYE[row[2]]


def values(row: Row, pixels: Any) -> Values:
    return {
        "image": pixels.tobytes(),
        "label": one_hot(row).tobytes(),
        "id": row[0],
        "filename": row[1],
        "height": pixels.shape[0],
        "width": pixels.shape[1],
    }


def digest(records: Iterable[Values]) -> tuple[int, int]:
    """Returns the number of records, and a hash of their values that ignores their order."""
    count = total = 0
    for record in records:
        hasher = hashlib.sha256()
        for key, value in sorted(record.items()):
            data = value if isinstance(value, bytes) else str(value).encode()
            hasher.update(key.encode() + data)
        count, total = count + 1, total + int.from_bytes(hasher.digest()[:8])
    return count, total


def example(tf: Any, row: Row, pixels: Any) -> bytes:
    def number(value: int) -> Any:
        return tf.train.Feature(int64_list=tf.train.Int64List(value=[value]))

    def data(value: bytes) -> Any:
        return tf.train.Feature(bytes_list=tf.train.BytesList(value=[value]))

    feature = {
        "image": data(pixels.tobytes()),
        "label": data(one_hot(row).tobytes()),
        "id": number(row[0]),
        "filename": data(row[1].encode()),
        "height": number(pixels.shape[0]),
        "width": number(pixels.shape[1]),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()
