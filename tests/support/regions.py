"""A source of painted rectangles that a test can edit, and views of its tiles and crops."""

import json

import numpy as np

from beam_pipeline import reader
from beam_pipeline.job import (
    Annotations,
    Box,
    Config,
    ImageOptions,
    LabelOptions,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)
from beam_pipeline.records.example import parse_example
from tests.support.making import encoded, picture
from tests.support.syncing import stored_records


class Scenes:
    """Images with boxes. Being a source of our own, it is planned without starting workers."""

    def __init__(self, top):
        self.folder, self.out, self.boxes, self.count = top / "in", top / "out", {}, 0
        self.folder.mkdir()

    def add(self, *boxes, size=(100, 60), name=None):
        self.count += 1
        name = name or f"{self.count}.png"
        kind = "PNG" if name.endswith(".png") else "JPEG"
        (self.folder / name).write_bytes(encoded(picture(self.count, *size[::-1]), kind))
        self.boxes[name] = [Box(*box) for box in boxes]
        return name

    def info(self):
        return SourceInfo(boxes=True, images=[str(self.folder)])

    def rows(self):
        for name, boxes in self.boxes.items():
            yield Row(name, annotations=Annotations(boxes))

    def convert(self, out=None, *, labels=None, shards=None, image=None, **more):
        config = Config(
            self,
            out or self.out,
            labels=LabelOptions(**labels or {}),
            image=ImageOptions(**image or {}),
            shards=ShardOptions(**shards or {}),
            workers=1,
            **more,
        )
        return convert(config)


def records_by_name(folder):
    """Each record's features by its name, with "split", and without what numbers it."""
    found = {}
    for (split, name), record in stored_records(folder).items():
        assert name not in found
        features = {key: list(values) for key, (_, values) in parse_example(record).items()}
        for key in ("id", "image/source_id"):
            features.pop(key, None)
        found[name] = features | {"split": split}
    return found


def splits_by_image(folder):
    """Fails if an image is in two splits."""
    splits = {}
    for split, name in stored_records(folder):
        assert splits.setdefault(name.partition("#")[0], split) == split, name
    return splits


def region_in(name):
    return [int(side) for side in name.rpartition("#")[2].split(",")]


def elements_by_name(folder):
    found = {}
    for split in reader.info(folder).splits:
        source = reader.data_source(folder, split)
        for element in map(source.__getitem__, range(len(source))):
            name = element.get("filename", element.get("image/filename"))
            found[name.decode()] = element
    return found


def pixel_boxes(record):
    """A detection record's boxes in its own pixels, each followed by its class."""
    sides = [record[f"image/object/bbox/{side}"] for side in ("xmin", "ymin", "xmax", "ymax")]
    corners = np.array(sides).T * ([*record["image/width"], *record["image/height"]] * 2)
    names = [name.decode() for name in record["image/object/class/text"]]
    return [(*box.round(3).tolist(), name) for box, name in zip(corners, names, strict=True)]


def rejections(folder):
    return list(map(json.loads, (folder / "rejected.jsonl").read_text().splitlines()))
