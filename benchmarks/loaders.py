"""Prints the images a second in PyTorch's DataLoader: python -m benchmarks.loaders FILES OUTPUT

Each way gives shuffled batches of 64 uint8 images of 224×224 from two workers. They take turns.
"""

import io
import json
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import webdataset
from PIL import Image
from torch.utils.data import DataLoader

from beam_pipeline import reader

files, SHARDS = sorted(Path(sys.argv[1]).iterdir()), 8


def with_pillow(file: Any) -> Any:
    image = Image.open(file).convert("RGB").resize((224, 224), Image.Resampling.BILINEAR)
    return np.array(image)


class Loose:
    def __len__(self) -> int:
        return len(files)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return with_pillow(files[index]), 0


with tempfile.TemporaryDirectory() as folder:
    for shard in range(SHARDS):
        with webdataset.TarWriter(f"{folder}/{shard}.tar") as tar:
            for path in files[shard::SHARDS]:
                tar.write({"__key__": path.stem, "jpg": path.read_bytes(), "cls": 0})
    tars = webdataset.WebDataset(sorted(map(str, Path(folder).iterdir())), shardshuffle=SHARDS)
    ways = {
        "ours": reader.data_source(sys.argv[2], as_supervised=True, height=224, width=224),
        "loose": Loose(),
        "webdataset": tars.shuffle(1000).map(
            lambda one: (with_pillow(io.BytesIO(one["jpg"])), int(one["cls"]))
        ),
    }
    rates: dict[str, list[float]] = {way: [] for way in ways}
    for _ in range(5):
        for way, dataset in ways.items():
            loader = DataLoader(dataset, 64, shuffle=way != "webdataset", num_workers=2)
            started = time.perf_counter()
            count = sum(len(labels) for _, labels in loader)
            rates[way].append(count / (time.perf_counter() - started))
print(json.dumps({way: statistics.median(each) for way, each in rates.items()}))
