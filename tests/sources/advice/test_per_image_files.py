"""Follows the advice in the refusals of YOLO, Pascal VOC and LabelMe, and checks the datasets."""

import json
import re

import numpy as np
import pytest

from tests.support.advice import follow_advice
from tests.support.making import cli, examples
from tests.support.scenes import HEIGHT, WIDTH, photos, png, unpng, voc_xml
from tests.support.trees import write_tree

pytestmark = pytest.mark.slow

CAT, DOG = "0 0.5 0.5 0.25 0.2\n", "1 0.5 0.5 0.25 0.2\n"
NAMES = "names: [cat, dog]\n"
SPLITS = f"train: images/train\nval: images/val\n{NAMES}"
LABELS = {"labels/train/a.txt": CAT, "labels/val/b.txt": DOG}
IMAGES = r"with (?P<options>--images)"


def boxes_in(out):
    """By split, the classes of each record's boxes."""
    splits = json.loads((out / "manifest.json").read_text())["splits"]
    return {
        split: sorted(record["image/object/class/text"] for record in examples(out, f"{split}-*"))
        for split in splits
    }


@pytest.mark.parametrize(
    "files", [{"data.yaml": SPLITS}, {"classes.txt": "cat\ndog"}], ids=range(2)
)
def test_yolo_without_its_images(tmp_path, files):
    source = write_tree(tmp_path / "in", [], LABELS | files)
    write_tree(tmp_path / "far", [], photos("", "ab"))
    placeholders = {"--images": f"--images {tmp_path}/far"}
    out = follow_advice(source, tmp_path / "out", IMAGES, placeholders=placeholders)
    assert boxes_in(out) == {"train": [[b"cat"]], "validation": [[b"dog"]]}


def test_yolo_without_its_train_split(tmp_path):
    files = photos("images/val/", "b") | {"labels/val/b.txt": DOG, "data.yaml": SPLITS}
    source, out = write_tree(tmp_path / "in", [], files), tmp_path / "out"
    message = cli("convert", source, out, status=2).stderr
    path, file = re.search(r"lacks '(.*?)'.* remove that path from (.*)\.", message).groups()
    (tmp_path / file).write_text(SPLITS.replace(path, ""))
    cli("convert", source, out, "--workers", 1)
    assert boxes_in(out) == {"validation": [[b"dog"]]}


def test_yolo_with_few_label_files(tmp_path):
    files = photos("", range(11)) | {"0.txt": DOG, "classes.txt": "cat\ndog"}
    source = write_tree(tmp_path / "in", [], files)
    out = follow_advice(source, tmp_path / "out", r"give (?P<options>--format yolo)")
    assert boxes_in(out) == {"train": [[]] * 10 + [[b"dog"]]}


def test_yolo_with_several_settings(tmp_path):
    files = photos("images/", ["train/a", "val/b"]) | LABELS | {"a.yaml": SPLITS, "b.yaml": SPLITS}
    source = write_tree(tmp_path / "in", [], files)
    pattern = r"settings: (?P<source>[^,]+),.* Give one as SOURCE"
    out = follow_advice(source, tmp_path / "out", pattern, cwd=tmp_path)
    assert boxes_in(out) == {"train": [[b"cat"]], "validation": [[b"dog"]]}


def test_yolo_settings_without_splits(tmp_path):
    files = photos("images/", ["train/a", "val/b"]) | LABELS | {"data.yaml": NAMES}
    source = write_tree(tmp_path / "in", [], files)
    pattern = r"Give (?P<source>its folder) as SOURCE"
    out = follow_advice(
        source / "data.yaml", tmp_path / "out", pattern, placeholders={"its folder": source}
    )
    assert boxes_in(out) == {"train": [[b"cat"]], "validation": [[b"dog"]]}


def test_yolo_boxes_asked_for_masks(tmp_path):
    files = photos("images/", ["train/a", "val/b"]) | LABELS | {"data.yaml": SPLITS}
    source = write_tree(tmp_path / "in", [], files)
    mask = png(np.ones((HEIGHT, WIDTH)))
    write_tree(tmp_path / "truth", [], {"a.png": mask, "b.png": mask})
    out = follow_advice(
        source,
        tmp_path / "out",
        r"with (?P<options>--masks)",
        *("--annotations", "boxes,masks"),
        placeholders={"--masks": f"--masks {tmp_path}/truth"},
    )
    assert boxes_in(out) == {"train": [[b"cat"]], "validation": [[b"dog"]]}
    masks = [unpng(record["image/segmentation/class/encoded"][0]) for record in examples(out)]
    assert [np.unique(mask).tolist() for mask in masks] == [[1], [1]]


def test_yolo_polygons_among_boxes_asked_for_masks(tmp_path):
    files = photos("", "a") | {
        "a.txt": f"{CAT}1 0.1 0.1 0.5 0.1 0.1 0.5",
        "classes.txt": "cat\ndog",
    }
    source = write_tree(tmp_path / "in", [], files)
    pattern = r"for boxes: (?=(?P<drop>--annotations))(?P<options>--annotations boxes)"
    out = follow_advice(source, tmp_path / "out", pattern, "--annotations", "masks")
    assert boxes_in(out) == {"train": [[b"cat", b"dog"]]}


@pytest.mark.parametrize(
    "pattern", [IMAGES, r"Give (?P<source>the folder that holds both) as SOURCE"], ids=range(2)
)
def test_voc_without_its_images(tmp_path, pattern):
    files = photos("JPEGImages/", "a") | {"Annotations/a.xml": voc_xml([("cat", 1, 2, 30, 40)])}
    top = write_tree(tmp_path / "in", [], files)
    placeholders = {"--images": f"--images {top}/JPEGImages", "the folder that holds both": top}
    out = follow_advice(top / "Annotations", tmp_path / "out", pattern, placeholders=placeholders)
    assert boxes_in(out) == {"train": [[b"cat"]]}


def test_labelme_without_its_images(tmp_path):
    shape = {"label": "cat", "points": [[1, 2], [30, 40]], "shape_type": "rectangle"}
    source = write_tree(tmp_path / "in", [], {"a.json": {"shapes": [shape], "imagePath": "a.jpg"}})
    write_tree(tmp_path / "far", [], photos("", "a"))
    placeholders = {"--images": f"--images {tmp_path}/far"}
    out = follow_advice(source, tmp_path / "out", IMAGES, placeholders=placeholders)
    assert boxes_in(out) == {"train": [[b"cat"]]}
