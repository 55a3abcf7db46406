"""The advice for images that are not found, for COCO, imagefolders and class numbers works."""

import pytest

from beam_pipeline.job import Config, convert
from tests.support.advice import follow_advice
from tests.support.archives import files_of, pack
from tests.support.making import examples, write_images
from tests.support.trees import coco_of, write_tree

pytestmark = pytest.mark.slow
TABLE = {"labels.csv": "file,label\n1.jpg,cat\n2.jpg,dog\n"}
AS_SOURCE = r"give (?P<source>.*) as SOURCE, with (?P<options>--split \S+)\."


def images_in(out, pattern="*.tfrecord"):
    """The stored bytes of each file name."""
    return {
        (one.get("filename") or one["image/filename"])[0].decode(): (
            one.get("image") or one["image/encoded"]
        )[0]
        for one in examples(out, pattern)
    }


def test_archives_beside_the_label_file(tmp_path):
    files = files_of(write_images(tmp_path / "loose", ["1.jpg", "2.jpg"]))
    top = write_tree(tmp_path / "my set", [], TABLE)
    for name, data in files.items():
        pack(top / f"part {name[0]}.zip", {f"shots/{name}": data})
    out = follow_advice(top / "labels.csv", tmp_path / "out", r"as in (?P<options>--images .*)")
    assert images_in(out) == files


def test_two_folders_with_the_listed_names(tmp_path):
    top = write_tree(tmp_path / "my set", ["a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg"], TABLE)
    pattern = r"Choose with --images .* or (?P<options>--images .*)\. If"
    out = follow_advice(top / "labels.csv", tmp_path / "out", pattern)
    assert images_in(out) == files_of(top / "b")


def test_a_wrong_folder_for_spread_images(tmp_path):
    top = write_tree(tmp_path / "my set", ["a/1.jpg", "b/2.jpg", "c/3.jpg"], TABLE)
    pattern = r"(?P<drop>--images) .* in its place (?P<options>--images .*)"
    out = follow_advice(top / "labels.csv", tmp_path / "out", pattern, "--images", top / "c")
    assert images_in(out) == files_of(top / "a") | files_of(top / "b")


def test_two_folders_with_the_same_names(tmp_path):
    top = write_tree(tmp_path / "top", ["a/1.jpg", "a/2.jpg", "b/1.jpg", "b/2.jpg"], TABLE)
    pattern = r"Choose with (?P<options>--images)"
    chosen = {"--images": f"--images {top}/b"}
    out = follow_advice(top / "labels.csv", tmp_path / "out", pattern, placeholders=chosen)
    assert images_in(out) == files_of(top / "b")


def test_two_coco_files_for_one_split(tmp_path):
    files = {f"annotations/instances_val{year}.json": coco_of("1.jpg") for year in (2014, 2017)}
    top = write_tree(tmp_path / "my set", ["val2014/1.jpg", "val2017/1.jpg"], files)
    out = follow_advice(top, tmp_path / "out", AS_SOURCE)
    assert images_in(out, "validation-*") == files_of(top / "val2014")


@pytest.mark.parametrize(
    "files",
    [
        {"test/metadata.csv": "file_name,label\n../test/1.jpg,cat\n"},
        {
            "test/metadata.csv": "file_name,label\n1.jpg,cat\n",
            "test/metadata.jsonl": '{"file_name": "1.jpg", "label": "cat"}',
        },
    ],
    ids=["outside", "several"],
)
def test_one_metadata_file_of_an_imagefolder(tmp_path, files):
    top = write_tree(tmp_path / "my set", ["test/1.jpg"], files)
    out = follow_advice(top, tmp_path / "out", AS_SOURCE)
    assert list(images_in(out, "test-*").values()) == [(top / "test/1.jpg").read_bytes()]


def test_classes_of_boxes_that_are_no_class_numbers(tmp_path):
    table = "file,xmin,ymin,xmax,ymax,class\n1.jpg,1,1,9,9,7\n2.jpg,1,1,9,9,90000000\n"
    top = write_tree(tmp_path / "top", ["1.jpg", "2.jpg"], {"boxes.csv": table})
    out = follow_advice(top / "boxes.csv", tmp_path / "out", r"(?P<options>--classes=[\d,]+)")
    assert sorted(one["image/object/class/text"] for one in examples(out)) == [
        [b"7"],
        [b"90000000"],
    ]


def test_numbers_that_are_appended_to_names(tmp_path):
    files = TABLE | {"more.csv": "file,label\n3.jpg,1\n"}
    top = write_tree(tmp_path / "top", ["1.jpg", "2.jpg", "3.jpg"], files)
    convert(Config(top / "labels.csv", tmp_path / "out", workers=1))
    names = {"--classes": "--classes cat,dog"}
    pattern = r"in order, with (?P<options>--classes)"
    out = follow_advice(top / "more.csv", tmp_path / "out", pattern, "--append", placeholders=names)
    labels = {one["filename"][0]: one["label"] for one in examples(out)}
    assert labels == {b"1.jpg": [0], b"2.jpg": [1], b"3.jpg": [1]}
