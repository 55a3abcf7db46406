"""The inputs of docs/reference/tables.md."""

import json

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.docs.example_sources import NUMBERED, lines
from tests.support.making import write_images

_KINDS = ("cat", "dog")


def prepare():
    write_images("photos", NUMBERED)
    rows = list(enumerate(NUMBERED))
    top = ["Field survey 2024", "# exported by hand", "# second batch", "file;label;age;fold"]
    survey = [f"{name};{_KINDS[n % 2]};{3 + 2 * (n % 4)};{n % 5}" for n, name in rows]
    sources.write_files(
        {
            "survey.csv": lines(*top, *survey),
            "list.txt": lines(*(f"photos/{name} {_KINDS[n % 2]}" for n, name in rows)),
            "partition.txt": lines(*(f"{name} {0 if n < 16 else 2}" for n, name in rows)),
            "identity.txt": lines(*(f"{name} {n // 4}" for n, name in rows)),
        }
    )
    _imagefolder("street/train")
    for split, names in {"train": NUMBERED[:16], "valid": NUMBERED[16:]}.items():
        write_images(f"export/{split}", names)
        flags = [f"{name}, {n % 2}, {1 - n % 2}" for n, name in enumerate(names)]
        sources.write_files({f"export/{split}/_classes.csv": lines("filename, cat, dog", *flags)})


def _imagefolder(folder):
    def line(stem, objects):
        boxes = [[x0, y0, x1 - x0, y1 - y0] for _, x0, y0, x1, y1 in objects]
        columns = {"bbox": boxes, "category": [name for name, *_ in objects]}
        return json.dumps({"file_name": f"{stem}.jpg", "objects": columns})

    sources.street_photos(folder)
    text = lines(*(line(stem, objects) for stem, objects in sources.STREET.items()))
    sources.write_files({f"{folder}/metadata.jsonl": text})


def check(names):
    assert list(reader.info("out/ages").splits) == [f"fold{n}" for n in range(5)]
    assert "car" in reader.info("out/street").box_classes
    assert list(reader.info("out/export").attributes) == ["cat", "dog"]
    assert list(reader.info("out/joined").splits) == ["train", "test"]
