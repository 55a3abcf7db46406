"""--append for other labels, for the release's datasets, and in stores."""

import json
import shutil

import numpy as np
import pytest

from beam_pipeline import reader
from tests.support.faults import run
from tests.support.growing import Pets, elements
from tests.support.making import contents, encoded, inodes, picture, write_images
from tests.support.released import CASES, FOLDER, arguments
from tests.support.scenes import png

NAMES = [f"{n}.jpg" for n in range(4)]
TABLES = {
    "boxes": (
        "file,class,xmin,ymin,xmax,ymax",
        ["dog,1,1,9,9", "owl,2,2,8,8", "dog,1,1,5,5", "ant,3,3,9,9"],
    ),
    "flags": ("file,a,b", ["0,1", "1,0", "1,1", "0,0"]),
    "numbers": ("file,label", ["0.5", "1.5", "2.5", "3.5"]),
    "masks": ("file,mask", [f"m{n}.png" for n in range(4)]),
}


def table(pets, kind, count):
    head, rows = TABLES[kind]
    for number in range(4):
        mask = np.eye(24, 36, dtype=np.uint8) * (number + 2)
        (write_images(pets.source, NAMES) / f"m{number}.png").write_bytes(png(mask))
    lines = [head, *map(",".join, zip(NAMES, rows[:count], strict=False))]
    (path := pets.source / "labels.csv").write_text("\n".join(lines))
    return path


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "layout"), [*((kind, None) for kind in TABLES), ("flags", "one-hot")]
)
def test_labelled_rows_and_then_unlabelled_ones(tmp_path, kind, layout):
    pets = Pets(tmp_path)
    pets.convert(*("--layout", layout) * bool(layout), source=table(pets, kind, 3))
    assert "Added 1 record" in pets.append(source=table(pets, kind, 4))
    pets.append("--split", "test=100%", source=write_images(tmp_path / "more", ["x.jpg"], 24, 30))
    assert "OK: 5 records" in run("verify", pets.out, "--decode")
    assert "up to date" in pets.append(source=table(pets, kind, 4))
    last, (absent,) = elements(pets.out, "train")[-1], elements(pets.out, "test")
    assert len(list(reader.load(pets.out, "test"))) == 1
    if kind == "boxes":
        assert pets.manifest.box_classes == ("background", "dog", "owl", "ant")
        assert "id: 3\n  name: 'ant'" in (pets.out / "label_map.pbtxt").read_text()
        assert (len(last["boxes"]), len(absent["boxes"])) == (1, 0)
    elif kind == "masks":
        assert len(pets.manifest.mask_classes) == 6 and last["mask"].max() == 5
        assert absent["mask"].shape == (24, 30, 1) and (absent["mask"] == 255).all()
    else:
        is_absent = np.isnan if layout or kind == "numbers" else lambda label: label == -1
        assert is_absent(absent["label"]).all() and not is_absent(last["label"]).any()
    assert "'test' has no labels" in run("convert", pets.out, tmp_path / "again", "--dry-run")
    run("convert", pets.out, again := tmp_path / "again")
    run("convert", f"{pets.out}/test-*", again, "--append", "--label-type", "none")
    assert reader.info(again).splits["test"].is_unlabelled


@pytest.mark.slow
@pytest.mark.parametrize(("first", "stored"), [([0, 1, 2, 255], 255), ([0, 255], 1)])
def test_masks_are_read_as_the_datasets_were(tmp_path, first, stored):
    pets = Pets(tmp_path)
    for name, values in (("a", first), ("b", [0, 255])):
        images = write_images(tmp_path / name / "images", [f"{name}.jpg"], 24, 36 + len(values))
        mask = np.resize(np.uint8(values), 24)[:, None].repeat(36 + len(values), 1)
        (images.parent / "masks").mkdir()
        (images.parent / f"masks/{name}.png").write_bytes(png(mask))
        pets.append("--masks", images.parent / "masks", source=images)
    assert np.unique(elements(pets.out, "train")[1]["mask"]).tolist() == [0, stored]


def test_numbers_do_not_join_named_classes_and_counts_become_shares(tmp_path):
    pets = Pets(tmp_path)
    write_images(pets.source, [f"{n}.jpg" for n in range(8)])
    for name, rows, labels in (("a", range(4), ["cat", "dog"]), ("b", range(4, 8), [0, 1])):
        lines = (f"{n}.jpg,{labels[n % 2]}" for n in rows)
        (pets.source / f"{name}.csv").write_text("\n".join(["file,label", *lines]))
    pets.convert("--split", "train=3,test=1", source=pets.source / "a.csv")
    assert "--classes" in pets.append(source=pets.source / "b.csv", status=2)
    pets.append("--classes", "cat,dog", source=pets.source / "b.csv")
    assert [label for _, (_, label, _) in sorted(pets.records().items())] == [0, 1] * 4
    assert pets.manifest.splits["test"].num_records == 2


def test_other_attributes_and_columns_are_refused(tmp_path):
    pets = Pets(tmp_path)
    pets.convert(source=table(pets, "flags", 3))
    path = table(pets, "flags", 4)
    assert "another order" in pets.append("--attributes", "b,a", source=path, status=2)
    assert "differs in b" in pets.append("--attributes", "a", source=path, status=2)
    options = ("--attributes", "a,b", "--keep-columns", "b=again")
    assert "feature 'again' is absent" in pets.append(*options, source=path, status=2)


@pytest.mark.parametrize("case", CASES)
def test_the_releases_datasets_have_all_their_rows(case, tmp_path, monkeypatch):
    out = shutil.copytree(FOLDER / case, tmp_path / "out")
    monkeypatch.chdir(FOLDER / "sources")
    assert "up to date" in run("convert", *arguments(case, out), "--append")
    assert contents(out) == contents(FOLDER / case)


def test_a_dataset_of_the_release_grows(tmp_path, monkeypatch):
    out = shutil.copytree(FOLDER / "standard", tmp_path / "out")
    monkeypatch.chdir(shutil.copytree(FOLDER / "sources", tmp_path / "sources"))
    words, files = ["convert", *arguments("standard", out), "--append"], inodes(out)
    before = json.loads((out / "manifest.json").read_text())["classes"]
    known = tmp_path / "sources/classes/cat/1.png"
    write_images(known.parents[1], ["ant/new.jpg"], 40)
    old = known.read_bytes()
    known.write_bytes(encoded(picture(77)))
    assert "image has changed" in run(*words, status=2)
    known.write_bytes(old)
    assert "Added 1 record" in run(*words)
    assert reader.info(out).classes == (*before, "ant") and files.items() < inodes(out).items()
    assert "OK" in run("verify", out, "--decode")
    assert "up to date" in (said := run(*words)) and "again" not in said
