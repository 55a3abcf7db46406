"""The inputs of docs/how-to/recover.md, and what the page claims about the results."""

import json
from pathlib import Path

from beam_pipeline import reader
from tests.docs.made_up_sources import write_pets


def prepare():
    write_pets()
    Path("pets/cat/broken.jpg").write_text("<html>404 Not Found</html>")


def check(names):
    (rejection,) = Path("out/rejected.jsonl").read_text().splitlines()
    assert json.loads(rejection)["filename"] == "cat/broken.jpg"
    records = reader.data_source("out")
    assert len(records) == 40 and records[0]["image"].shape == (32, 32, 3)
