import json

import numpy as np
import pyarrow as pa
import pytest
from pyarrow import parquet

from beam_pipeline import UsageError
from beam_pipeline.cli.main import main
from beam_pipeline.job import Config, LabelOptions, ShardOptions
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.formats.parquet import image_column
from beam_pipeline.storage.archives.ranges import Container
from beam_pipeline.storage.archives.spool import SpoolWriter
from tests.support.archives import dataset, files_of, pack, reasons, run
from tests.support.making import encoded, examples, listing_of, open_labels, picture
from tests.support.planning import make_plan
from tests.support.scenes import png, unpng
from tests.support.stores import upload
from tests.support.trees import write_tree

PHOTOS = [encoded(picture(seed)) for seed in range(4)]
IMAGES = [{"bytes": data, "path": f"{n}.jpg"} for n, data in enumerate(PHOTOS)]
IN_ORDER = {"shuffle": False}


def classes(*names):
    return {"_type": "ClassLabel", "names": names}


def write(path, features=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    notes = features and {"huggingface": json.dumps({"info": {"features": features}})}
    parquet.write_table(pa.table(columns, metadata=notes), path, row_group_size=3)
    return path


def hub(top, test_labels=(1, 1)):
    features = {"img": {"_type": "Image"}, "kind": classes("zebra", "ant", "absent")}
    write(top / "data/train-00000-of-00001-1a2b.parquet", features, img=IMAGES, kind=[0, 1, 1, 0])
    write(top / "data/val-00000-of-00001-9f.parquet", features, img=IMAGES[:2], kind=[*test_labels])
    return top


def test_names_come_from_the_schema_and_splits_from_the_files(tmp_path):
    manifest = run(hub(tmp_path / "in"), tmp_path / "out", shards=IN_ORDER)
    assert manifest.classes == ("zebra", "ant", "absent")
    assert [*manifest.splits] == ["train", "validation"]
    found = [(*r["filename"], *r["label"], *r["image"]) for r in examples(tmp_path / "out", "tr*")]
    assert found == [(b"%d.jpg" % n, label, PHOTOS[n]) for n, label in enumerate([0, 1, 1, 0])]
    assert not (tmp_path / "out/.work").exists()


@pytest.mark.slow
def test_within_a_zip_and_in_a_store(remote, tmp_path):
    run(hub(tmp_path / "in"), tmp_path / "out")
    upload(tmp_path / "in", remote)
    sources = {"zip": pack(tmp_path / "in.zip", files_of(tmp_path / "in")), "store": remote}
    for name, source in sources.items():
        run(source, tmp_path / name)
        assert dataset(tmp_path / name) == dataset(tmp_path / "out")


def test_a_split_without_labels_is_left_out_and_a_glob_takes_it(tmp_path, warnings):
    assert [*run(hub(tmp_path / "in", [-1, -1]), tmp_path / "a").splits] == ["train"]
    assert any("'validation' has no labels" in warning for warning in warnings)
    manifest = run(tmp_path / "in/data/val-*", tmp_path / "b", label_type="none")
    assert manifest.splits["validation"].num_records == 2 and manifest.label_type is None


def test_classes_that_are_named_by_other_numbers(tmp_path):
    path = write(tmp_path / "a.parquet", {"y": classes("1", "0")}, image=IMAGES, y=[0, 1, 1, 0])
    run(path, tmp_path / "out", shards=IN_ORDER, classes=["0", "1"])
    assert [one["label"][0] for one in examples(tmp_path / "out")] == [1, 0, 0, 1]


def test_rows_without_a_picture_or_a_label_are_rejected_and_names_are_made_safe(tmp_path):
    paths = ["/home/x/../a.jpg", None, "b.jpg"]
    images = [{"bytes": PHOTOS[0], "path": path} for path in paths] + [None]
    path = write(tmp_path / "a.parquet", {"label": classes("x")}, image=images, label=[0, 0, -1, 0])
    run(path, tmp_path / "out", shards=IN_ORDER, max_bad=2)
    assert [one["filename"][0] for one in examples(tmp_path / "out")] == [
        b"home/x/a.jpg",
        b"a-2.jpg",
    ]
    assert reasons(tmp_path / "out") == {
        "b.jpg": "a.parquet, row 3: 'label' is empty",
        "a-4.jpg": "its image is null",
    }


def test_tags_boxes_masks_captions_and_further_columns(tmp_path):
    features = {
        "labels": {"_type": "Sequence", "feature": classes("wet", "dark")},
        "objects": [{"category": classes("pen", "cup")}],
    }
    path = write(
        tmp_path / "a.parquet",
        features,
        image=PHOTOS[:2],
        annotation=[{"bytes": png(np.full((24, 36), n)), "path": None} for n in (3, 4)],
        labels=[[1], []],
        objects=[[{"bbox": [9, 6, 9, 6], "category": 1}], []],
        caption=["A cup.", "Nothing."],
        age=[61, None],
        audio=[b"\0", b"\1"],
    )
    manifest = run(path, tmp_path / "out", shards=IN_ORDER, keep_columns=["age"])
    first, second = examples(tmp_path / "out")
    assert manifest.attributes == ("wet", "dark") and first["image/class/label"] == [0, 1]
    assert first["image/object/class/label"] == [2] and first["image/object/bbox/xmax"] == [0.5]
    assert unpng(second["image/segmentation/class/encoded"][0]).tolist() == [[4] * 36] * 24
    assert first["image/caption"] == [b"A cup."] and first["age"] == [61]


@pytest.mark.parametrize("as_struct", [False, True])
def test_paths_in_place_of_pictures(as_struct, tmp_path):
    write_tree(tmp_path / "images", [], {"a.jpg": PHOTOS[0], "b.jpg": PHOTOS[1]})
    names = [{"bytes": None, "path": name} if as_struct else name for name in ("a.jpg", "b.jpg")]
    run(
        write(tmp_path / "a.parquet", image=names, label=["y", "x"]),
        tmp_path / "out",
        shards=IN_ORDER,
    )
    found = [(*one["image"], *one["label"]) for one in examples(tmp_path / "out")]
    assert found == [(PHOTOS[0], 1), (PHOTOS[1], 0)]


def test_bytes_in_some_rows_and_paths_in_others(tmp_path):
    path = write(tmp_path / "in/a.parquet", image=[IMAGES[0], {"bytes": None, "path": "b.jpg"}])
    write_tree(tmp_path / "elsewhere", [], {"b.jpg": PHOTOS[1]})
    with pytest.raises(UsageError, match=r"Put the named files in .*in, and leave --images out"):
        run(path, tmp_path / "out", images=tmp_path / "elsewhere")

    (tmp_path / "elsewhere/b.jpg").rename(tmp_path / "in/b.jpg")
    run(path, tmp_path / "out", shards=IN_ORDER)
    assert [one["image"][0] for one in examples(tmp_path / "out")] == PHOTOS[:2]


TWO = {"fine": classes("a", "b"), "coarse": classes("c", "d")}
BITS = [0, 1, 0, 1]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a": {"features": TWO, "img": IMAGES, "fine": BITS, "coarse": BITS}}, "--label-column"),
        ({"a": {"left": IMAGES, "right": IMAGES}}, "--image-column"),
        ({"en/train-0": {"img": IMAGES}, "fr/train-0": {"img": IMAGES}}, "several sets"),
        ({"a-0": {"img": IMAGES}, "a-1": {"img": IMAGES, "y": BITS}}, "differ in their columns"),
        (
            {
                f"a-{n}": {"features": {"y": classes(n, "z")}, "img": IMAGES, "y": BITS}
                for n in "01"
            },
            "differ in their classes",
        ),
    ],
)
def test_what_fits_two_readings_is_refused(files, message, tmp_path):
    for name, columns in files.items():
        write(tmp_path / f"in/{name}.parquet", **columns)
    with pytest.raises(UsageError, match=message):
        run(tmp_path / "in", tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("damage", "message"),
    [(lambda data: data[:-20], "cut short"), (lambda _: b"version https://git-lfs", "Git LFS")],
)
def test_a_bad_file_is_named(damage, message, tmp_path):
    path = write(tmp_path / "a.parquet", image=IMAGES)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UsageError, match=f"a.parquet is .*{message}"):
        run(path, tmp_path / "out")


def test_a_class_name_that_the_schema_has_twice(tmp_path):
    features = {"label": classes("crane", "dog", "crane")}
    path = write(tmp_path / "a.parquet", features, image=IMAGES, label=[2, 1, 0, 2])
    assert run(path, tmp_path / "out", shards=IN_ORDER).classes == ("crane", "dog", "crane (2)")
    assert [one["label"] for one in examples(tmp_path / "out")] == [[2], [1], [0], [2]]


@pytest.mark.parametrize("path", ["a.jpg", None])
def test_planning_copies_no_image(path, tmp_path, monkeypatch):
    copied = []
    monkeypatch.setattr(SpoolWriter, "add", lambda self, chunks: copied.append(chunks))
    images = [{"bytes": data, "path": path} for data in PHOTOS]
    source = write(tmp_path / "a.parquet", image=images, label=BITS)
    config = Config(source, tmp_path / "out", shards=ShardOptions(limit=2), workers=1)
    make_plan(config, str(tmp_path / "out"))
    assert main(["convert", str(source), str(tmp_path / "out"), "--dry-run"]) == 0
    assert not copied and not (tmp_path / "out").exists()


def test_images_are_read_only_where_their_names_need_them(tmp_path, monkeypatch):
    rows_read, read = [], image_column._BytesReader.read
    monkeypatch.setattr(
        image_column._BytesReader,
        "read",
        lambda self, row: rows_read.append(row) or read(self, row),
    )
    images = [{"bytes": PHOTOS[0], "path": f"{n}.jpg"} for n in range(12)]
    images[1] = images[10] = {"bytes": encoded(picture(0), "PNG"), "path": None}
    names = listing_of(write(tmp_path / "a.parquet", image=images)).filenames
    assert rows_read == [1, 10]
    assert (names[0], names[1], names[10]) == ("0.jpg", "a-2.png", "a-11.png")


def test_a_store_is_not_asked_for_large_images_with_their_labels(remote, tmp_path, monkeypatch):
    fetched, read = [], Container.read
    monkeypatch.setattr(
        Container, "read", lambda self, *span: fetched.append(span) or read(self, *span)
    )
    noise = np.random.default_rng(0)
    images = [{"bytes": PHOTOS[0] + noise.bytes(1 << 20), "path": f"{n}.jpg"} for n in range(12)]
    write(tmp_path / "in/a.parquet", image=images, label=BITS * 3)
    upload(tmp_path / "in", remote)
    assert len(open_labels(f"{remote}/a.parquet", LabelOptions(), Context()).partitions) == 1
    assert sum(end - start for start, end in fetched) < 2 << 20  # of over 12 MB
