"""The inputs of docs/how-to/audit.md, and what the page claims about the results."""

from pathlib import Path

from tests.docs.made_up_sources import write_pets, write_photo, write_resized_copy
from tests.support.regions import splits_by_image


def prepare():
    write_pets("pets/train")
    write_photo("pets/test/dog/41.jpg", 41)
    Path("pets/test/cat").mkdir()
    write_resized_copy("pets/train/cat/7.jpg", "pets/test/cat/40.jpg")


def check(names):
    assert Path("leaks.txt").read_text().split() == ["train/cat/7.jpg"]
    stored = splits_by_image(Path("out"))
    assert "test/cat/40.jpg" in stored and "train/cat/7.jpg" not in stored
    assert "<script" not in Path("report.html").read_text()
