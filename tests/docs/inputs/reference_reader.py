from pathlib import Path

from beam_pipeline.job import convert
from tests.support.making import write_images


def prepare():
    names = [f"{animal}/{number}.jpg" for animal in ("cat", "dog") for number in range(6)]
    convert(write_images(Path("photos"), names), "out", height=64, width=64)


def check(names):
    shapes = [tuple(batch.shape) for batch in names["loose"]]
    assert shapes == [(10, 180, 180, 1), (2, 180, 180, 1)] * 5
    assert names["image"].shape == (24, 36, 3)
