from pathlib import Path

from beam_pipeline import reader
from beam_pipeline.tools import demo_faces


def prepare():
    demo_faces.write_dataset(Path(), 10)


def check(names):
    assert reader.info("out").attributes == ("Eyeglasses",)
    splits = reader.info("from-config").splits
    assert {name: split.num_records for name, split in splits.items()} == {"train": 8, "test": 2}
