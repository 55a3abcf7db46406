"""TFRecords as a source, and `extract`."""

import json
import os
import subprocess
import sys

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.cli.main import main
from tests.support import scenes
from tests.support.archives import files_of, pack, reasons, run
from tests.support.making import ROOT, cli, contents, encoded, examples, exif, picture
from tests.support.records import example, write_records
from tests.support.stores import upload
from tests.support.trees import write_tree

RELEASED = ROOT / "tests/data/release-0.1"
PHOTOS = [encoded(picture(seed)) for seed in range(4)]
IN_ORDER = {"shuffle": False}
_NAMES = ("filename", "image/filename")


def extract(*words):
    return main(["extract", *map(str, words)])


def values(folder):
    """Each split's records, but for their row numbers and the endings of their names."""
    found = {}
    for split in json.loads((folder / "manifest.json").read_text())["splits"]:
        for one in examples(folder, f"{split}-*"):
            (name,) = (one.pop(key)[0] for key in _NAMES if key in one)
            one.pop("id", None)
            found[split, name.rpartition(b".")[0]] = repr(sorted(one.items()))
    return found


def assert_comes_back(original, tmp_path):
    before = json.loads((original / "manifest.json").read_text())
    image = {
        key: before["settings"][key]
        for key in ("color", "encoding", "bits")
        if key in before["settings"]
    }
    assert extract(original, tmp_path / "files") == 0
    for name, source in (("direct", original), ("by-files", tmp_path / "files")):
        run(source, tmp_path / name, image=image)
        assert values(tmp_path / name) == values(original)
        after = json.loads((tmp_path / name / "manifest.json").read_text())
        for key in ("layout", "classes", "box_classes", "attributes", "mask_classes", "keypoints"):
            assert after.get(key) == before.get(key)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    [
        "standard",
        "attributes",
        "detection",
        "joined-boxes",
        "imagenet",
        "one-hot",
        "float",
        "mtcnn",
        "gzip",
    ],
)
def test_a_released_dataset_comes_back(name, tmp_path):
    assert_comes_back(RELEASED / name, tmp_path)


@pytest.mark.slow
def test_every_annotation_comes_back(tmp_path):
    options = scenes.everything(tmp_path / "in")
    image = {"height": 50, "width": 50, "resize": "pad"}
    run(tmp_path / "in", tmp_path / "out", image=image, **options)
    assert_comes_back(tmp_path / "out", tmp_path)


@pytest.mark.slow
def test_kept_columns_16_bits_and_a_mask_that_is_all_ignored_come_back(tmp_path):
    files = {
        "t.csv": 'file,mask,y,n,x,words\na.png,m.png,0.1,007,,"[""é""]"\nb.png,m.png,2,8,1.5,\n'
    }
    files |= {f"{n}.png": scenes.png([[1000, 60_000]], np.uint16) for n in "ab"}
    top = write_tree(tmp_path / "in", [], files | {"m.png": scenes.png([[0, 255]])})
    options = {"label_column": "y", "keep_columns": ["all"], "mask_values": "keep"}
    image = {"bits": 16, "color": "gray"}
    run(top / "t.csv", tmp_path / "out", image=image, mask_column="mask", **options)
    assert_comes_back(tmp_path / "out", tmp_path)


def test_resizing_splitting_and_another_layout(tmp_path):
    options = {"image": {"height": 8, "width": 6}, "shards": {"split": "a=50%,b=rest"}}
    manifest = run(RELEASED / "standard", tmp_path / "out", layout="imagenet", **options)
    assert [split.num_records for split in manifest.splits.values()] == [4, 4]
    for one in examples(tmp_path / "out"):
        kind = one["image/filename"][0].partition(b"/")[0]
        assert one["image/class/label"] == [[b"cat", b"dog"].index(kind) + 1]
        assert one["image/height"] == [8]


@pytest.mark.slow
def test_one_split_a_zip_and_a_store_as_the_source(remote, tmp_path):
    upload(RELEASED / "standard", remote)
    archive = pack(tmp_path / "a.zip", files_of(RELEASED / "standard"))
    for name, source in (("store", remote), ("zip", archive)):
        run(source, tmp_path / name)
        assert values(tmp_path / name) == values(RELEASED / "standard")
    manifest = run(f"{remote}/test-*", tmp_path / "test")
    assert [*manifest.splits] == ["test"] and manifest.classes == ("cat", "dog")


def test_a_damaged_or_incomplete_dataset_is_refused(tmp_path):
    top = write_tree(tmp_path / "in", [], files_of(RELEASED / "standard"))
    with pytest.raises(UsageError, match="OUTPUT is the"):
        run(top / "train-*", top, overwrite=True)
    data = bytearray((shard := top / "train-00000-of-00002.tfrecord").read_bytes())
    data[100] ^= 1
    shard.write_bytes(data)
    with pytest.raises(UsageError, match=r"record 0.*CRC"):
        run(top, tmp_path / "out")
    shard.unlink()
    with pytest.raises(UsageError, match="is missing"):
        run(top, tmp_path / "out")


def foreign(path, *records):
    path.parent.mkdir(exist_ok=True)
    write_records(path, [example(**features) for features in records])
    return path


def test_imagenet_keeps_its_numbers_and_its_jpegs(tmp_path):
    def record(at, label, text):
        return {"image/encoded": PHOTOS[at], "image/class/label": label, "image/class/text": text}

    rows = record(0, 3, b"crane"), record(1, 1, b"ant"), record(2, 4, b"crane")
    manifest = run(
        foreign(tmp_path / "train-00000-of-00001", *rows), tmp_path / "out", shards=IN_ORDER
    )
    assert manifest.classes == ("background", "ant", "unused_2", "crane", "crane (4)")
    found = [
        (*one["image/encoded"], *one["image/class/label"]) for one in examples(tmp_path / "out")
    ]
    assert found == [(PHOTOS[0], 3), (PHOTOS[1], 1), (PHOTOS[2], 4)]
    with pytest.raises(UsageError, match="both 'crane' and 'ant'"):
        run(foreign(tmp_path / "a.tfrecord", rows[0], record(1, 3, b"ant")), tmp_path / "other")


def test_a_competitions_records(tmp_path, warnings):
    rows = [{"image": PHOTOS[n], "class": n, "age": [1.5] * n or 2.0, "id": b"x"} for n in range(3)]
    foreign(tmp_path / "in/train00-3.tfrec", *rows)
    foreign(tmp_path / "in/test00-1.tfrec", {"image": PHOTOS[3], "id": b"y"})
    options = {"keep_columns": ["age", "id=key"], "classes": ["z", "y", "x"]}
    manifest = run(tmp_path / "in", tmp_path / "out", shards=IN_ORDER, **options)
    assert manifest.classes == ("z", "y", "x") and [*manifest.splits] == ["train"]
    assert any("'test' has no labels" in warning for warning in warnings)
    found = [(one["label"], one["age"], one["key"]) for one in examples(tmp_path / "out")]
    assert found == [([0], [2.0], [b"x"]), ([1], [1.5], [b"x"]), ([2], [1.5, 1.5], [b"x"])]


def test_boxes_are_of_the_pixels_as_stored(tmp_path):
    sides = zip(("xmin", "ymin", "xmax", "ymax"), (0.125, 0.25, 0.5, 1.0), strict=True)
    boxes = {f"image/object/bbox/{side}": [value] for side, value in sides}
    boxes |= {"image/object/class/label": [7], "image/object/difficult": [1]}
    turned = {"image/encoded": encoded(picture(0), exif=exif(6))}
    short = turned | boxes | {"image/object/bbox/xmax": [0.5, 0.6]}
    run(foreign(tmp_path / "a.record", turned | boxes, short), tmp_path / "out", max_bad=1)
    (record,) = examples(tmp_path / "out")
    assert {key: record[key] for key in boxes} == boxes and record["image/width"] == [36]
    assert "differ in number" in reasons(tmp_path / "out")["a-1"]


def test_tensorflow_datasets_names_and_boxes(tmp_path):
    objects = {"objects/bbox": [0.25, 0.125, 1.0, 0.5], "objects/label": [1]}
    foreign(
        tmp_path / "in/x-train.tfrecord-00000-of-00001", {"image": PHOTOS[0], "label": 1} | objects
    )
    write_tree(
        tmp_path / "in", [], {"label.labels.txt": "b\na\nc", "objects-label.labels.txt": "p\nq"}
    )
    assert run(tmp_path / "in", tmp_path / "out").classes == ("background", "b", "a", "c")
    (record,) = examples(tmp_path / "out")
    assert record["image/object/class/text"] == [b"q"] and record["image/object/bbox/ymin"] == [
        0.25
    ]


def test_raw_pixels_and_labels_that_need_an_option(tmp_path):
    pixels = picture(0) // 2
    row = {"data": pixels.ravel().tolist(), "height": 24, "width": 36, "label": [0, 1, 1]}
    with pytest.raises(UsageError, match="--label-type attributes"):
        run(path := foreign(tmp_path / "a.tfrecord", row), tmp_path / "out")
    run(path, tmp_path / "out", image={"encoding": "raw"}, label_type="attributes")
    (record,) = examples(tmp_path / "out")
    assert record["image"] == [pixels.tobytes()] and record["label"] == [0, 1, 1]


@pytest.mark.parametrize(
    ("name", "options", "written"),
    [
        ("standard", ["--split", "test"], 2),
        ("standard", ["--count", 3], 3),
        ("standard", ["--name", "dog/2.png"], 1),
    ],
)
def test_some_of_the_pictures(name, options, written, tmp_path):
    assert extract(RELEASED / name, tmp_path, *options) == 0
    lines = list(map(json.loads, (tmp_path / "labels.jsonl").read_text().splitlines()))
    assert len(lines) == len([*tmp_path.rglob("*.png")]) == written
    assert all(line["file_name"].startswith(f"images/{line['label']}/") for line in lines)
    assert "--name" not in options or lines[0]["file_name"] == "images/dog/2.png"


def test_no_name_leads_outside_or_replaces_a_file(tmp_path):
    names = [b"../../up.jpg", str(tmp_path / "abs.jpg").encode(), b"a.jpg", b"A.jpg", b"a.jpg"]
    names += [b"a.jpg/b.png", b"..", b"x" * 300 + b"\0", b"..\\..\\w.jpg"]
    rows = [{"image": encoded(picture(n)), "filename": name} for n, name in enumerate(names)]
    path, out = foreign(tmp_path / "a.tfrecord", *rows), tmp_path / "deep/out"
    assert extract(path, out) == 0
    lines = map(json.loads, (out / "labels.jsonl").read_text().splitlines())
    assert [(out / line["file_name"]).read_bytes() for line in lines] == [r["image"] for r in rows]
    assert len([*tmp_path.rglob("*.jpg")]) == len([*(out / "images").rglob("*.jpg")]) == len(rows)
    before = contents(out)
    assert "nothing is replaced" in cli("extract", path, out, status=2).stderr
    assert contents(out) == before
    os.symlink(tmp_path / "elsewhere", tmp_path / "images")
    assert extract(path, tmp_path) == 2


def test_a_record_without_a_picture_fails_the_command_and_the_rest_is_written(tmp_path):
    path = foreign(tmp_path / "a.tfrecord", {"image": PHOTOS[0]}, {"image": b"no"})
    assert "record 1" in cli("extract", path, tmp_path / "out", status=1).stderr
    assert (tmp_path / "out/images/a-0.jpg").read_bytes() == PHOTOS[0]


def test_a_stopped_extraction_is_not_converted(tmp_path):
    path = foreign(tmp_path / "a.tfrecord", {"image": PHOTOS[0]}, {"image": PHOTOS[1]})
    path.write_bytes(path.read_bytes()[:-9])
    assert extract(path, tmp_path / "files") == 1
    for source in ("files", "files/labels.jsonl"):
        with pytest.raises(UsageError, match="unfinished"):
            run(tmp_path / source, tmp_path / "out")


def test_extract_loads_neither_tensorflow_nor_beam(tmp_path):
    code = "import sys; from beam_pipeline.cli.main import main; assert not main(sys.argv[1:]);"
    code += "assert not {'tensorflow', 'apache_beam'} & {*sys.modules}"
    subprocess.run(
        [sys.executable, "-c", code, "extract", RELEASED / "one-hot", tmp_path], check=True
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dtype", "shape", "sizes"),
    [
        ("f4", (28, 28), {}),
        ("f8", (28, 28), {}),
        ("f4", (16, 64), {"height": 16, "width": 64}),
        ("u1", (16, 64), {"rows": 16, "cols": 64}),
        ("u1", (16, 64), {"shape": [16, 64, 1]}),
    ],
)
def test_the_size_and_type_of_raw_pixels(tmp_path, warnings, dtype, shape, sizes):
    pixels = picture(0, *shape)[..., 0]
    stored = pixels if dtype == "u1" else (pixels / 255).astype(dtype)
    path = write_records(tmp_path / "a.tfrecord", [example(image=stored.tobytes(), **sizes)])
    run(path, tmp_path / "out", image={"encoding": "raw", "color": "gray"})
    (found,) = examples(tmp_path / "out")
    assert (*found["height"], *found["width"], *found["image"]) == (*shape, pixels.tobytes())
    assert any("taken for squares" in line for line in warnings) == (not sizes)


def test_a_flat_raw_picture_is_not_taken_for_floats(tmp_path):
    path = write_records(tmp_path / "a.tfrecord", [example(image=bytes([62, 63]) * 512)])
    assert run(path, tmp_path / "out").image_shape == (32, 32, 3)


def test_an_extracted_split_without_labels_converts_with_no_labels(tmp_path):
    (tmp_path / "in").mkdir()
    write_records(tmp_path / "in/train.tfrecord", [example(image=PHOTOS[0], label=1)])
    write_records(tmp_path / "in/test.tfrecord", [example(image=PHOTOS[1])])
    assert extract(tmp_path / "in", tmp_path / "files") == 0
    assert [*run(tmp_path / "files", tmp_path / "out", label_type="none").splits] == [
        "train",
        "test",
    ]
