"""The advice in the refusals of folders and of masks gives the right dataset."""

import json
import re
import shlex
import shutil

import numpy as np
import pytest

from tests.support.advice import follow_advice
from tests.support.making import cli, encoded, examples, picture
from tests.support.scenes import png, unpng
from tests.support.trees import coco_of, write_tree

pytestmark = pytest.mark.slow
AS_SOURCE = r"Give (?P<source>'[^']+') as SOURCE"
MASKS = r"(?P<options>--masks '[^']+')"
MASK_VALUES = r"(?P<options>--mask-values (?:'[^']+'|[^ ]+[^ .\n]))"


def mask(*values):
    """Returns the pixels of a mask with a vertical stripe of each value or colour."""
    return np.array(values, np.uint8)[np.arange(36) * len(values) // 36][None].repeat(24, axis=0)


def manifest_of(out):
    return json.loads((out / "manifest.json").read_text())


def labels_in(out):
    """Returns the class names of each split's records."""
    classes = manifest_of(out)["classes"]
    return {
        split: sorted(
            classes[record["label"][0]] for record in examples(out, f"{split}-*.tfrecord")
        )
        for split in manifest_of(out)["splits"]
    }


def mask_values_in(out):
    masks = (unpng(record["image/segmentation/class/encoded"][0]) for record in examples(out))
    return [np.unique(values).tolist() for values in masks]


@pytest.mark.parametrize("folder", ["", "images/", "it's here/"])
def test_a_table_beside_the_images(tmp_path, folder):
    files = {f"{folder}key.csv": "file,label\n1.jpg,cat\n2.jpg,dog\n3.jpg,cat"}
    top = write_tree(tmp_path / "data", [f"{folder}{i}.jpg" for i in (1, 2, 3)], files)
    out = follow_advice(top, tmp_path / "out", r"Give (?P<source>'.+') as SOURCE, if")
    assert labels_in(out) == {"train": ["cat", "cat", "dog"]}


def test_converting_without_the_labels(tmp_path):
    top = write_tree(tmp_path / "data", ["1.jpg", "2.jpg"], {"key.csv": "1.jpg,cat\n2.jpg,dog"})
    out = follow_advice(top, tmp_path / "out", r"give (?P<options>--label-type none)")
    assert len(examples(out)) == 2 and not manifest_of(out)["classes"]


def test_class_folders_with_other_labels(tmp_path):
    table = "file,label\nday/a.jpg,cat\nday/b.jpg,dog\nnight/c.jpg,cat\nnight/d.jpg,dog"
    top = write_tree(tmp_path / "data", re.findall(r"\S+jpg", table), {"key.csv": table})
    out = follow_advice(top, tmp_path / "a", AS_SOURCE)
    assert labels_in(out) == {"train": ["cat", "cat", "dog", "dog"]}
    out = follow_advice(top, tmp_path / "b", r"give (?P<options>--format folders)")
    assert labels_in(out) == {"train": ["day", "day", "night", "night"]}


def test_a_nested_copy_in_an_archive(tmp_path):
    names = [f"{split}/{label}/1.jpg" for split in ("train", "test") for label in ("ill", "well")]
    top = write_tree(tmp_path / "data", [f"{x}/{name}" for x in ("x", "x/x") for name in names], {})
    out = follow_advice(shutil.make_archive(top, "zip", top), tmp_path / "out", AS_SOURCE)
    assert labels_in(out) == {"train": ["ill", "well"], "test": ["ill", "well"]}


def test_a_folder_of_archives(tmp_path):
    for label in ("cat", "dog"):
        images = write_tree(tmp_path / label, ["1.jpg"], {})
        shutil.make_archive(tmp_path / "data" / label, "zip", images)
    out = follow_advice(tmp_path / "data", tmp_path / "out", r"(?P<options>--format folders)")
    assert labels_in(out) == {"train": ["cat", "dog"]}


def test_several_coco_files(tmp_path):
    files = {"ann/a.json": coco_of("1.jpg"), "ann/b.json": coco_of("2.jpg")}
    files |= {f"pics/{i}.jpg": encoded(picture(i, 100, 100)) for i in (1, 2)}
    top = write_tree(tmp_path / "data", [], files)
    out = follow_advice(top, tmp_path / "out", AS_SOURCE + r", with (?P<options>--images '[^']+')")
    assert [record["image/object/class/text"] for record in examples(out)] == [[b"pen"]]


def test_captions_of_single_words(tmp_path):
    top = write_tree(tmp_path / "data", ["1.jpg"], {"1.txt": "pen"})
    out = follow_advice(top, tmp_path / "out", r"(?P<options>--annotations captions)")
    assert [record["caption"] for record in examples(out)] == [[b"pen"]]


def test_tiny_imagenet(tmp_path):
    names = ["train/n1/images/n1_0.JPEG", "train/n2/images/n2_0.JPEG", "val/images/val_0.JPEG"]
    files = {"val/val_annotations.txt": "val_0.JPEG\tn2\t0\t3\t14\t12", "wnids.txt": "n1\nn2"}
    files |= {f"train/{n}/{n}_boxes.txt": f"{n}_0.JPEG\t0\t1\t9\t9" for n in ("n1", "n2")}
    top, out = write_tree(tmp_path / "data", names, files), tmp_path / "out"
    message = cli("convert", top, out, status=2).stderr
    steps = re.search(
        r"First convert (.+)\. Then convert (.+) to the same .* with (.+?)\. ", message
    )
    cli("convert", *shlex.split(steps[1]), out)
    cli("convert", *shlex.split(steps[2]), out, *shlex.split(steps[3]))
    assert labels_in(out) == {"train": ["n1", "n2"], "validation": ["n2"]}


def test_cityscapes(tmp_path):
    files = {}
    for name in ("train/ulm/ulm_0_19", "val/bonn/bonn_0_19"):
        files[f"leftImg8bit/{name}_leftImg8bit.png"] = encoded(picture(), "PNG")
        files[f"gtFine/{name}_gtFine_color.png"] = png(mask((128, 64, 128), (0, 0, 142)))
        files[f"gtFine/{name}_gtFine_labelIds.png"] = png(mask(7, 26))
        files[f"gtFine/{name}_gtFine_polygons.json"] = {"objects": [{"label": "road"}]}
    out = follow_advice(write_tree(tmp_path / "data", [], files), tmp_path / "out", MASKS)
    assert mask_values_in(out) == [[7, 26]] * 2
    assert not manifest_of(out)["classes"] and len(manifest_of(out)["splits"]) == 2


def test_masks_in_folders_of_ordinary_names(tmp_path):
    names = [f"{split}/{split}{i}" for split in ("train", "val") for i in (1, 2)]
    files = {f"b/{name}.png": png(mask(0, 3)) for name in names}
    top = write_tree(tmp_path / "data", [f"a/{name}.jpg" for name in names], files)
    out = follow_advice(top, tmp_path / "out", MASKS)
    assert mask_values_in(out) == [[0, 3]] * 4 and len(manifest_of(out)["splits"]) == 2


@pytest.mark.parametrize(
    ("name", "data", "values"),
    [
        ("1.png", png(mask((0, 0, 0), (255, 0, 0))), [0, 1]),
        ("1.png", png(mask(0, 128, 255)), [0, 1, 2]),
        ("1.jpg", encoded(mask(0, 0, 100, 255, 255, 0, 0), quality=60), [0, 1, 2]),
    ],
    ids=["colours", "greys", "soft edges"],
)
def test_mask_values(tmp_path, name, data, values):
    top = write_tree(tmp_path / "data", ["images/1.jpg"], {f"masks/{name}": data})
    assert mask_values_in(follow_advice(top, tmp_path / "out", MASK_VALUES)) == [values]


def test_masks_in_a_folder_of_each_split(tmp_path):
    names = [f"{split}/{{}}/{number}" for split, number in (("train", 1), ("val", 2))]
    files = {f"{name.format('b')}.png": png(mask(0, 3)) for name in names}
    top = write_tree(tmp_path / "data", [f"{name.format('a')}.jpg" for name in names], files)
    message = cli("convert", top, tmp_path / "out", status=2).stderr
    old, new = re.search(r"rename each folder '(\w+)' to `(\w+)`", message).groups()
    for folder in list(top.glob(f"*/{old}")):
        folder.rename(folder.with_name(new))
    cli("convert", top, tmp_path / "out")
    assert mask_values_in(tmp_path / "out") == [[0, 3]] * 2


def test_a_folder_for_each_image_and_its_mask(tmp_path):
    files = {f"{name}/mask.png": png(mask(0, 3)) for name in "abc"}
    top = write_tree(tmp_path / "data", [f"{name}/image.jpg" for name in "abc"], files)
    message = cli("convert", top, tmp_path / "out", status=2).stderr
    header = ",".join(re.search(r"columns `(\w+)` and `(\w+)`", message).groups())
    rows = [f"{name}/image.jpg,{name}/mask.png" for name in "abc"]
    (top / "pairs.csv").write_text("\n".join([header, *rows]))
    cli("convert", top / "pairs.csv", tmp_path / "out")
    assert mask_values_in(tmp_path / "out") == [[0, 3]] * 3
