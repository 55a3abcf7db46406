"""A folder of classes that gains images, and its dataset."""

from collections import Counter

from beam_pipeline import reader
from tests.support.faults import run
from tests.support.making import encoded, picture

SPLIT = ("--split", "train=75%,test=25%")


class Pets:
    def __init__(self, top):
        self.top, self.source, self.out, self.count = top, top / "in", top / "out", 0

    def add(self, name, count, size=(24, 36)):
        (self.source / name).mkdir(parents=True, exist_ok=True)
        for self.count in range(self.count + 1, self.count + count + 1):  # noqa: B020
            path = self.source / name / f"{self.count}.jpg"
            path.write_bytes(encoded(picture(self.count, *size)))

    def convert(self, *options, status=0, source=None):
        return run(
            "convert", source or self.source, self.out, "--workers", 1, *options, status=status
        )

    def append(self, *options, **how):
        return self.convert("--append", *options, **how)

    @property
    def manifest(self):
        return reader.info(self.out)

    def records(self):
        """Each file name with its split, label and id."""
        return {
            one["filename"]: (split, int(one["label"]), int(one["id"]))
            for split in self.manifest.splits
            for one in elements(self.out, split)
        }

    def balance(self):
        classes = self.manifest.classes
        return Counter((split, classes[label]) for split, label, _ in self.records().values())


def elements(folder, split):
    source = reader.data_source(folder, split)
    return [source[at] for at in range(len(source))]
