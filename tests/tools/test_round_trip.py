"""Awkward labels come back as they were, through `extract` and by converting the dataset."""

import json
from dataclasses import dataclass

import pytest

from beam_pipeline import reader
from beam_pipeline.core import limits
from beam_pipeline.core.manifest import all_shards
from beam_pipeline.dataset.files import records_of
from beam_pipeline.job import Annotations, Box, Config, Row, ShardOptions, SourceInfo, convert
from tests.support import faults
from tests.support.making import write_images

NAMES = [f"{number}.jpg" for number in range(3)]
LONG = limits.MAX_LINE_CHARS
ODD_TEXTS = ["", " a ", 'a,"b"\\', "a\nb\r\n", "\u2028\x85\x1a", "\ufeffé\0", "007", "nan", "None"]


@dataclass
class Listed:
    declared: SourceInfo
    listed: list

    def info(self):
        return self.declared

    def rows(self):
        return self.listed


def classes(names, used, layout=None):
    return {"label_type": "class", "names": names, "layout": layout}, used, [None] * 3


def boxes(names, used):
    annotations = [Annotations([Box(1, 2, 9.5, 8, name)] if name else []) for name in used]
    return {"boxes": True, "box_names": names}, [None] * 3, annotations


def annotated(declared, *annotations):
    return declared, [None] * 3, [*annotations, *[annotations[-1]] * (3 - len(annotations))]


def many_boxes():
    name = "n" * 1000
    many = [Box(1, 2, 3 + at % 30, 8, name) for at in range(LONG // len(name))]
    return annotated({"boxes": True}, Annotations(many), Annotations(many[:1]))


CASES = {
    "a long line of boxes": many_boxes(),
    "a long line of captions": annotated(
        {"captions": True}, Annotations(captions=["é" * LONG, "b"]), Annotations(captions=[])
    ),
    "odd texts": annotated(
        {"captions": True, "columns": {"note": str, "notes": list[str], "size": float}},
        Annotations(captions=ODD_TEXTS, columns={"note": "007", "notes": ODD_TEXTS, "size": 1e-30}),
        Annotations(columns={"note": "", "notes": [], "size": float("inf")}),
        Annotations(columns={}),
    ),
    "boxes named like gaps": boxes(["a", "unused_2", "", "unused_9"], ["a", "unused_2", None]),
    "a gap before its namesake": boxes(["a", "", "unused_2"], ["a", "unused_2", "a"]),
    "boxes named background": boxes(["background", "a", "b"], ["background", "b", None]),
    "boxes named by numbers": boxes(["3", "1", "0", "07"], ["1", "0", "07"]),
    "classes named like gaps": classes(["unused_1", "a", "unused_2"], ["unused_2", "a", "a"]),
    "classes with a gap": classes(["a", "", "b", "c"], ["a", "b", "b"], "imagenet"),
    "a class named background": classes(["background", "a"], ["background", "a", "a"], "imagenet"),
    "classes named by numbers": classes(["2", "1", "0", "-1"], ["0", "2", "-1"]),
    "classes of one number": classes(["7", "007", "07"], ["007", "7", "07"]),
    "odd classes": classes(["1.0", " a", "a\nb", "None", "nan"], ["1.0", " a", "a\nb"]),
}


def state_of(folder):
    """The records, the label map, and all that the manifest says of the labels."""
    manifest = reader.info(folder)
    described = json.loads((folder / "manifest.json").read_text())
    for key in ("settings", "source_options"):
        described.pop(key, None)
    texts = {path.name: path.read_bytes() for path in folder.glob("*txt")}
    records = [
        one for shard in all_shards(manifest) for one in records_of(str(folder), manifest, shard)
    ]
    return records, texts, described


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_labels_come_back(case, tmp_path):
    declared, labels, annotations = CASES[case]
    images = write_images(tmp_path / "images", NAMES)
    rows = [
        Row(name, label, annotations=annotation)
        for name, label, annotation in zip(NAMES, labels, annotations, strict=True)
    ]
    source = Listed(SourceInfo(images=[str(images)], **declared), rows)
    first = tmp_path / "first"
    convert(Config(source, first, shards=ShardOptions(shuffle=False), workers=1))
    expected = state_of(first)
    assert len(expected[0]) == len(rows)

    faults.run("extract", first, tmp_path / "files")
    for name in ("first", "files"):
        again = tmp_path / f"from-{name}"
        faults.run("convert", tmp_path / name, again, "--no-shuffle", "--workers", 1)
        assert state_of(again) == expected, name
