"""How known rows are found to differ from their records, with a ledger and without."""

import json
import shutil

import pytest

from beam_pipeline.plan.update import changed_rows, dataset_diff
from beam_pipeline.plan.update.record_comparison import Change
from tests.support import scenes, second_release
from tests.support.faults import run
from tests.support.making import encoded, picture, write_images
from tests.support.trees import write_tree

COCO_FILE = "annotations/instances_train.json"
EVERYTHING = ("--annotations", "boxes,masks,keypoints")


@pytest.fixture
def changes(monkeypatch):
    """The change of each known row by its file name, as the last comparison found it."""
    found = {}
    compare_rows = changed_rows.compare_rows

    def recording(listing, index, rows, *others):
        result = compare_rows(listing, index, rows, *others)
        names = listing.take(rows.tolist()).filenames
        found.update(zip(names, map(Change, result.changes), strict=True))
        return result

    for module in (changed_rows, dataset_diff):
        monkeypatch.setattr(module, "compare_rows", recording, raising=False)
    return found


def convert(top, *options, source="in", status=0):
    return run("convert", top / source, top / "out", "--workers", 1, *options, status=status)


def export_again(top, reverse_boxes=False, edit=lambda coco: None):
    coco = json.loads((top / "in" / COCO_FILE).read_text())
    for image in coco["images"]:
        image["id"] += 100
    for category in coco["categories"]:
        category["id"] = 9 - 2 * category["id"]
    for one in coco["annotations"]:
        one["id"] += 50
        one["image_id"] += 100
        one["category_id"] = 9 - 2 * one["category_id"]
    if reverse_boxes:
        coco["annotations"].reverse()
    edit(coco)
    (top / "in" / COCO_FILE).write_text(json.dumps(coco))


@pytest.mark.parametrize("has_ledger", [True, False])
@pytest.mark.parametrize("reverse_boxes", [False, True])
def test_coco_with_other_ids_is_known(tmp_path, changes, has_ledger, reverse_boxes):
    write_tree(tmp_path / "in", [], scenes.coco(scenes.scene(4)))
    convert(tmp_path, *EVERYTHING)
    if not has_ledger:
        (tmp_path / "out/ledger.bin").unlink()
    write_tree(tmp_path / "in", [], scenes.coco(scenes.scene(5)))
    export_again(tmp_path, reverse_boxes)
    said = convert(tmp_path, "--append", *EVERYTHING)
    assert "Added 1 record" in said and "renumbered or reordered 4 known rows" in said
    assert list(changes.values()) == [Change.SOURCE_ID] * 4


def test_coco_with_other_ids_is_known_in_a_layout_that_stores_none(tmp_path, changes):
    write_tree(tmp_path / "in", [], scenes.coco(scenes.scene(3)))
    convert(tmp_path, "--layout", "standard")
    export_again(tmp_path)
    convert(tmp_path, "--append")
    assert list(changes.values()) == [Change.NONE] * 3


@pytest.mark.parametrize("has_ledger", [True, False])
def test_other_ids_hide_no_change(tmp_path, changes, has_ledger):
    def edit(coco):
        coco["annotations"][0]["bbox"][0] += 1  # of p1
        coco["annotations"][1]["category_id"] = 77  # of p2

    write_tree(tmp_path / "in", [], scenes.coco(scenes.scene(4)))
    convert(tmp_path)
    if not has_ledger:
        (tmp_path / "out/ledger.bin").unlink()
    export_again(tmp_path, edit=edit)
    other = encoded(picture(99, scenes.HEIGHT, scenes.WIDTH))
    (tmp_path / "in/train/p3.jpg").write_bytes(other)
    convert(tmp_path, "--append", "--max-bad", 1, status=2)
    assert list(changes.values()) == [Change.SOURCE_ID, Change.LABELS, Change.LABELS, Change.IMAGE]


def test_one_other_id_among_many_is_found_without_encoding(tmp_path, changes, monkeypatch):
    write_tree(tmp_path / "in", [], scenes.coco(scenes.scene(25)))
    convert(tmp_path, "--num-shards", 1)
    coco = json.loads((tmp_path / "in" / COCO_FILE).read_text())
    coco["images"][8]["id"] = 800  # it has no boxes
    (tmp_path / "in" / COCO_FILE).write_text(json.dumps(coco))
    monkeypatch.setattr(changed_rows, "change_between", None)
    convert(tmp_path, "--append")
    assert {name: one for name, one in changes.items() if one} == {"p8.jpg": Change.SOURCE_ID}


@pytest.mark.parametrize("has_ledger", [True, False])
def test_a_row_whose_only_fault_is_a_problem_has_other_labels(tmp_path, changes, has_ledger):
    files = scenes.voc(scenes.scene(3))
    write_tree(tmp_path / "in", [], files)
    convert(tmp_path)
    if not has_ledger:
        (tmp_path / "out/ledger.bin").unlink()
    (tmp_path / "in/Annotations/p0.xml").write_text("<annotation><object>")
    convert(tmp_path, "--append", "--max-bad", 1, status=2)
    assert list(changes.values()) == [Change.LABELS, Change.NONE, Change.NONE]


def test_a_mask_that_no_longer_fits_is_a_change_of_labels(tmp_path, changes):
    write_images(tmp_path / "in/images", ["a.jpg", "b.jpg"])
    masks = {f"masks/{name}.png": scenes.png([[0, 1, 2] * 12] * 24) for name in "ab"}
    write_tree(tmp_path / "in", [], masks)
    convert(tmp_path)
    (tmp_path / "out/ledger.bin").unlink()
    (tmp_path / "in/masks/b.png").write_bytes(scenes.png([[0, 1, 2]]))
    convert(tmp_path, "--append", "--max-bad", 1, status=2)
    assert list(changes.values()) == [Change.NONE, Change.LABELS]


@pytest.mark.parametrize("case", ["masks", "annotated"])
def test_masks_that_an_older_release_compressed_are_the_same(tmp_path, changes, monkeypatch, case):
    out = shutil.copytree(second_release.FOLDER / case, tmp_path / "out")
    (out / "ledger.bin").unlink()
    monkeypatch.chdir(second_release.SOURCES)
    (command,) = second_release.CASES[case]
    source, *options = command.split()
    run("convert", source, out, *options, "--append", "--workers", 1)
    assert set(changes.values()) == {Change.NONE}
