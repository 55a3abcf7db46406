"""Classes keep their numbers and meanings when sources of any shape join a dataset."""

import json
import shutil

import numpy as np
import pytest

from beam_pipeline import reader
from tests.support import scenes
from tests.support.faults import run
from tests.support.growing import elements
from tests.support.making import examples, write_images
from tests.support.trees import write_tree

PETS = "cat,dog,bird"
# For each kind of label: a table's header, its row for a label, and the options that it needs.
KINDS = {
    "classes": ("file,label", "{}", ()),
    "boxes": ("file,class,xmin,ymin,xmax,ymax", "{},1,1,9,9", ()),
    "masks": ("ImageId,ClassId,EncodedPixels", "{},1 5", ("--rle", "columns")),
    "tags": ("file,tags", "{}", ("--label-type", "tags")),
}


class Batches:
    """Adds tables of one label an image to a dataset, and reads the labels back by name."""

    def __init__(self, top, kind):
        self.top, self.kind, self.out, self.count = top, kind, top / "out", 0

    def add(self, labels, classes=None, status=0, first=None):
        header, row, options = KINDS[self.kind]
        first = self.count if first is None else first
        names = [f"{first + number:02}.jpg" for number in range(len(labels))]
        lines = [f"{name},{row.format(label)}" for name, label in zip(names, labels, strict=True)]
        write_tree(self.top / "in", [], {"labels.csv": "\n".join([header, *lines])})
        for name in names:
            if not (self.top / "in" / name).exists():
                write_images(self.top / "in", [name])
        if classes:
            background = "background," if self.kind == "masks" else ""
            options += (f"--classes={background}{classes}",)
        if not status:
            self.count = first + len(labels)
        words = ("convert", self.top / "in/labels.csv", self.out, "--workers", 1, "--append")
        return run(*words, *options, status=status)

    def stored(self):
        manifest = reader.info(self.out)
        key = "filename" if "filename" in manifest.features else "image/filename"
        found = sorted(elements(self.out, "train"), key=lambda one: one[key])
        if self.kind == "classes":
            return [manifest.classes[one["label"]] for one in found]
        if self.kind == "boxes":
            return [manifest.box_classes[one["classes"][0]] for one in found]
        if self.kind == "masks":
            return [manifest.mask_classes[one["mask"].max()] for one in found]
        return [manifest.attributes[one["label"].argmax()] for one in found]

    def forget_options(self):
        """Makes the manifest one of a release that did not record how the source was read."""
        manifest = json.loads((self.out / "manifest.json").read_text())
        del manifest["source_options"]
        (self.out / "manifest.json").write_text(json.dumps(manifest))


@pytest.mark.parametrize("again", [PETS, None])
@pytest.mark.parametrize("kind", ["classes", "boxes", "masks"])
def test_positions_count_from_0_in_a_batch_without_one(tmp_path, kind, again):
    batches = Batches(tmp_path, kind)
    batches.add([0, 1], PETS)
    batches.add([1, 2], again)
    assert batches.stored() == ["cat", "dog", "dog", "bird"]


@pytest.mark.parametrize("kind", ["boxes", "masks"])
def test_positions_that_counted_from_1_go_on_so(tmp_path, kind):
    batches = Batches(tmp_path, kind)
    batches.add([1, 3], PETS)
    assert "the label 1 means 'cat'" in batches.add([0, 1], PETS, status=2)
    batches.add([1, 2], PETS)
    assert batches.stored() == ["cat", "bird", "cat", "dog"]


@pytest.mark.parametrize("kind", ["boxes", "masks"])
def test_an_unrecorded_count_is_not_guessed(tmp_path, kind):
    batches = Batches(tmp_path, kind)
    batches.add([0, 1], PETS)
    batches.forget_options()
    assert "from 0 or from 1" in batches.add([1, 2], PETS, status=2)
    batches.add(["dog", "bird"], PETS)
    assert batches.stored() == ["cat", "dog", "dog", "bird"]


def test_known_rows_confirm_an_unrecorded_count(tmp_path):
    batches = Batches(tmp_path, "boxes")
    batches.add([1, 2], PETS)
    batches.forget_options()
    batches.add([1, 2, 2], PETS, first=0)
    assert batches.stored() == ["cat", "dog", "dog"]


@pytest.mark.parametrize("kind", KINDS)
def test_named_classes_keep_their_numbers_when_one_has_vanished(tmp_path, kind):
    batches = Batches(tmp_path, kind)
    batches.add(["cat", "dog", "owl"])
    later = ["dog", "owl", "owl"] + ([] if kind == "tags" else ["ant"])
    batches.add(later, first=1)
    assert batches.stored() == ["cat", *later]


@pytest.mark.parametrize("kind", ["classes", "boxes", "masks"])
def test_numbers_as_names_keep_their_values(tmp_path, kind):
    batches = Batches(tmp_path, kind)
    batches.add([1, 2])
    batches.add([4, 0])
    assert batches.stored() == ["1", "2", "4", "0"]
    assert "Write its labels as the dataset has them" in batches.add([1, 2], PETS, status=2)


def test_numbers_mean_the_folders_of_those_names(tmp_path):
    write_images(tmp_path / "folders", ["007/a.jpg", "10/b.jpg"])
    batches = Batches(tmp_path, "classes")
    run("convert", tmp_path / "folders", batches.out, "--workers", 1)
    batches.add([7, 12])
    assert reader.info(batches.out).classes == ("007", "10", "12")
    assert reader.info(batches.out).splits["train"].label_counts == {"007": 2, "10": 1, "12": 1}


def test_mask_files_are_renumbered_by_their_classes_names(tmp_path):
    for name, (one, two) in (("a", ("cat", "dog")), ("b", ("dog", "ant"))):
        table = f"Pixel Value,Class\n0,background\n1,{one}\n2,{two}"
        files = {f"masks/{name}.png": scenes.png([[0, 1, 2] * 12] * 24), "_classes.csv": table}
        write_tree(tmp_path / name, [f"images/{name}.jpg"], files)
        run("convert", tmp_path / name, tmp_path / "out", "--workers", 1, "--append")
    assert reader.info(tmp_path / "out").mask_classes == ("background", "cat", "dog", "ant")
    rows = [one["mask"][0, :3, 0].tolist() for one in elements(tmp_path / "out", "train")]
    assert rows == [[0, 1, 2], [0, 2, 3]]


@pytest.mark.slow
@pytest.mark.parametrize("shape", ["folder", "parent", "zip", "tar"])
def test_one_new_class(pets, shape):
    write_images(pets.top / "later", ["bird/1.jpg", "bird/2.jpg"])
    source = pets.top / {"folder": "later/bird"}.get(shape, "later")
    if shape in ("zip", "tar"):
        source = shutil.make_archive(pets.top / "delivery", shape, source)
    pets.append(source=source)
    assert pets.manifest.classes == ("cat", "dog", "bird")
    assert [pets.records()[f"bird/{n}.jpg".encode()][1] for n in (1, 2)] == [2, 2]
    shutil.copytree(pets.top / "later/bird", pets.source / "bird")
    assert "up to date" in pets.append()


def test_a_folder_is_a_class_only_where_nothing_else_can_be_meant(pets):
    batch = write_images(pets.top / "batch_2", ["a.jpg"])
    assert "--label-type class" in pets.append(source=batch, status=2)
    pets.append("--split", "extra=100%", source=write_images(pets.top / "holiday", ["b.jpg"]))
    assert pets.manifest.splits["extra"].is_unlabelled
    pets.append(source=write_images(pets.top / "dog", ["c.jpg"]))
    pets.append("--label-type", "class", source=batch)
    assert pets.manifest.classes == ("cat", "dog", "batch_2")
    assert pets.records()[b"dog/c.jpg"][1] == 1


FLAGS = {"voc": ("difficult", "truncated"), "yolo": (), "coco": ("is_crowd", "area")}


@pytest.mark.slow
@pytest.mark.parametrize("first", FLAGS)
def test_voc_yolo_and_coco_merge(tmp_path, first):
    out, objects = tmp_path / "out", {}
    for name in sorted(FLAGS, key=lambda name: name != first):
        scene = {f"{name}_{stem}": found for stem, found in scenes.scene(4).items()}
        if name == "voc":  # which numbers only the classes that it has
            scene = {stem: [o for o in found if o[0] != "ant"] for stem, found in scene.items()}
        objects |= scene
        source = write_tree(tmp_path / name, [], getattr(scenes, name)(scene))
        said = run("convert", source, out, "--workers", 1, "--append")
        if name != first and FLAGS[name]:
            assert f"lack it: {', '.join(FLAGS[name])}" in said
    assert "up to date" in run("convert", source, out, "--workers", 1, "--append")

    classes = reader.info(out).box_classes
    records = examples(out)
    assert len(records) == len(objects)
    for record in records:
        stem = record["image/filename"][0].decode().rpartition("/")[2].removesuffix(".jpg")
        boxes = objects[stem]
        assert scenes.objects_of(record) == boxes
        assert [classes[n] for n in record["image/object/class/label"]] == [b[0] for b in boxes]
        further = {name for names in FLAGS.values() for name in names}
        assert {one for one in further if f"image/object/{one}" in record} == set(FLAGS[first])
        for name in FLAGS[first]:
            areas = [(x1 - x0) * (y1 - y0) for _, x0, y0, x1, y1 in boxes]
            expected = areas if name == "area" else [0] * len(boxes)
            assert np.allclose(record[f"image/object/{name}"], expected, atol=0.01)


def test_another_flip_idx_is_refused(tmp_path):
    for name, flip_idx, status in (("a", [1, 0], 0), ("b", [0, 1], 2)):
        files = {
            "data.yaml": f"train: images\nnames: [ant]\nkpt_shape: [2, 2]\nflip_idx: {flip_idx}",
            f"labels/{name}.txt": "0 0.5 0.5 0.4 0.4 0.4 0.4 0.6 0.6",
        }
        source = write_tree(tmp_path / name, [f"images/{name}.jpg"], files)
        options = ("--workers", 1, "--append", "--annotations", "boxes,keypoints")
        said = run("convert", source, tmp_path / "out", *options, status=status)
    assert "flip_idx is [1, 0], not [0, 1]" in said
