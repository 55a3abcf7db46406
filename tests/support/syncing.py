"""A table whose rows change, and views of a dataset that do not depend on its history."""

from collections import Counter

from beam_pipeline import reader
from beam_pipeline.core.manifest import all_shards
from beam_pipeline.dataset.files import records_of
from beam_pipeline.dataset.offsets import name_in, name_key
from beam_pipeline.records.example import parse_example
from tests.support.growing import Pets
from tests.support.making import write_images


class Table(Pets):
    """A table of 12 images, of which 1, 3, 5 … are dogs."""

    def __init__(self, top):
        super().__init__(top)
        self.labels = {f"n{n}.jpg": ("cat", "dog")[n % 2] for n in range(12)}
        self.path = write_images(self.source, list(self.labels)) / "labels.csv"

    def convert(self, *options, **how):
        lines = (f"{name},{label}\n" for name, label in self.labels.items())
        self.path.write_text("file,label\n" + "".join(lines))
        return super().convert(*options, **{"source": self.path} | how)

    def records(self):
        return {name.decode(): record for name, record in super().records().items()}

    def in_split(self, split):
        return sorted(name for name, record in self.records().items() if record[0] == split)


def stored_records(folder):
    """Each record's bytes, by its split and file name."""
    manifest = reader.info(folder)
    return {
        (name, name_in(record, name_key(manifest)).decode()): record
        for name, split in manifest.splits.items()
        for shard in split.shards
        for record in records_of(str(folder), manifest, shard)
    }


def features_by_name(folder):
    """Each record's features but its id, by file name."""
    return {
        name: {
            key: list(values) for key, (_, values) in parse_example(record).items() if key != "id"
        }
        for (_, name), record in stored_records(folder).items()
    }


def total_counts(folder):
    """The manifest's counts of labels, boxes and pixels, over all splits."""
    totals = Counter()
    for split in reader.info(folder).splits.values():
        for key in ("label_counts", "box_counts", "pixel_counts"):
            totals.update({(key, name): count for name, count in getattr(split, key).items()})
    return dict(totals)


def checksums(folder):
    return {shard.file: shard.checksum for shard in all_shards(reader.info(folder))}


def files_with(folder, text):
    """The files below a folder that hold these bytes."""
    return [path.name for path in folder.rglob("*") if path.is_file() and text in path.read_bytes()]
