"""The inputs of docs/reference/commands.md, and what the page claims about the results."""

from pathlib import Path

from beam_pipeline import reader
from tests.docs.made_up_sources import write_pets, write_photo, write_visits


def prepare():
    write_pets()
    write_visits()
    write_photo("scans/40.jpg", 140)
    header = Path("visits.csv").read_text().splitlines()[0]
    Path("new-visits.csv").write_text(f"{header}\nscans/40.jpg,sick,p20,70,north\n")


def check(names):
    visits = reader.data_source("clinic", ["train", "test"])
    (added,) = [visit for visit in visits if visit["age"] == 70]
    assert len(visits) == 41 and added["image"].shape == (224, 224, 3)
    assert Path("sheet.png").read_bytes().startswith(b"\x89PNG")
