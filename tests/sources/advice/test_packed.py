"""The advice in refusals of archives, Parquet files and WebDatasets gives the right dataset."""

import json
import re
import tarfile

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from tests.support.advice import follow_advice
from tests.support.archives import pack
from tests.support.making import cli, examples, rows_of
from tests.support.packed import PHOTOS
from tests.support.scenes import png, unpng

pytestmark = pytest.mark.slow


def images(*rows):
    return [{"bytes": PHOTOS[row], "path": f"{row}.jpg"} for row in rows]


def write(path, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    parquet.write_table(pa.table(columns), path)
    return path


def labels_by_photo(out, pattern="*.tfrecord"):
    return {PHOTOS.index(one["image"][0]): one["label"][0] for one in examples(out, pattern)}


def test_files_whose_columns_differ(tmp_path):
    top = tmp_path / "it's here"
    write(top / "a-0.parquet", image=images(0))
    write(top / "b-0.parquet", image=images(1), label=["cat"])
    write(top / "b-1.parquet", image=images(2), label=["dog"])
    write(top / "b-extra.parquet", image=images(3))
    out = follow_advice(top, tmp_path / "out", r"of one kind, such as (?P<source>.*)\.")
    assert labels_by_photo(out) == {1: 0, 2: 1}


def test_variants_of_one_dataset(tmp_path):
    for row, folder in enumerate(["en/train", "en/test", "fr/train", "fr/test"]):
        write(tmp_path / "in" / folder / "0.parquet", image=images(row), label=[f"class{row}"])
    pattern = r"Give one's folder, such as (?P<source>'.*') within SOURCE"
    out = follow_advice(".", tmp_path / "out", pattern, cwd=tmp_path / "in")
    assert (labels_by_photo(out, "train-*"), labels_by_photo(out, "test-*")) == ({0: 0}, {1: 1})


def test_several_columns_of_images(tmp_path):
    masks = [{"bytes": png(np.full((24, 36), 3)), "path": None}]
    path = write(tmp_path / "a.parquet", first=images(0), second=masks)
    pattern = r"with (?P<options>--image-column), .* with (?P<options2>--mask-column)"
    chosen = {"--image-column": "--image-column first", "--mask-column": "--mask-column second"}
    (record,) = examples(follow_advice(path, tmp_path / "out", pattern, placeholders=chosen))
    assert record["image/encoded"] == [PHOTOS[0]]
    assert np.unique(unpng(record["image/segmentation/class/encoded"][0])).tolist() == [3]


def test_several_labels_in_a_samples_json(tmp_path):
    files = {}
    for row, kind in enumerate(["dog", "cat"]):
        facts = json.dumps({"label": "pet", "class": kind}).encode()
        files |= {f"{row}.jpg": PHOTOS[row], f"{row}.json": facts}
    out = follow_advice(
        pack(tmp_path / "0.tar", files),
        tmp_path / "out",
        r"json\.class\. Choose with (?P<options>--label-column)",
        placeholders={"--label-column": "--label-column json.class"},
    )
    assert labels_by_photo(out) == {0: 1, 1: 0}


def test_images_beside_embedded_ones(tmp_path):
    path = write(tmp_path / "a.parquet", image=images(0, 1), label=["cat", "dog"])
    pattern = r"(?P<drop>--images) is for label files.* Leave it out"
    out = follow_advice(path, tmp_path / "out", pattern, "--images", tmp_path)
    assert labels_by_photo(out) == {0: 0, 1: 1}


def test_a_complete_tar_with_unusual_padding(tmp_path):
    path = pack(tmp_path / "a.tar", {"cat/0.jpg": PHOTOS[0], "dog/1.jpg": PHOTOS[1]})
    path.write_bytes(path.read_bytes() + bytes(77 * 512))
    message = cli("convert", path, tmp_path / "out", status=2).stderr
    assert re.search("unpack it, and give the folder", message)
    with tarfile.open(path) as tar:
        tar.extractall(tmp_path / "in", filter="data")
    assert rows_of(tmp_path / "in") == [("cat/0.jpg", "cat", None), ("dog/1.jpg", "dog", None)]
