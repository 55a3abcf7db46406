"""The inputs of docs/how-to/sync.md, and what the page claims about the results."""

from pathlib import Path

from tests.docs.made_up_sources import write_pets
from tests.support.regions import splits_by_image


def prepare():
    write_pets()


def check(names):
    stored = set(splits_by_image(Path("out")))
    assert len(stored) == 38 and "dog/17.jpg" in stored
    assert not stored & {"cat/17.jpg", "cat/3.jpg", "dog/25.jpg"}
    assert Path("pets/dog/25.jpg").exists()
