"""The inputs of docs/how-to/extract.md, and what the page claims about the results."""

from pathlib import Path

from beam_pipeline import reader
from tests.docs.made_up_sources import write_pets
from tests.support.records import example, write_records


def prepare():
    write_pets()
    Path("downloaded").mkdir()
    photos = [Path(f"pets/cat/{number}.jpg").read_bytes() for number in range(4)]
    records = [example(photo=photo, species=at % 2) for at, photo in enumerate(photos)]
    write_records("downloaded/train-00.tfrec", records)


def check(names):
    assert reader.data_source("small")[0]["image"].shape == (24, 32, 3)
    assert reader.info("resplit").splits["test"].num_records == 4
    assert list(reader.info("imported").classes) == ["cat", "dog"]
    assert Path("files/images/cat/7.jpg").read_bytes() == Path("pets/cat/7.jpg").read_bytes()
    assert [path.name for path in Path("one/images").rglob("*.jpg")] == ["7.jpg"]
    assert reader.info("again").splits["train"].num_records == 40
