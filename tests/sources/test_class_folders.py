"""Folders as splits and classes."""

import os
import re

import pytest

from beam_pipeline import UsageError
from beam_pipeline.storage import store_for
from tests.support.making import listing_of, rows_of, write_images
from tests.support.stores import upload
from tests.support.trees import reading_of, write_tree


@pytest.mark.parametrize(
    "tree",
    [
        {"cat/1.jpg": ("cat", None), "cat/deep/2.jpg": ("cat", None), "dog/1.png": ("dog", None)},
        {"1.jpg": (None, None), "2": (None, None)},
        {"TEST/cat/1.jpg": ("cat", "test"), "val/dog/1.jpg": ("dog", "validation")},
        {"test/1.jpg": (None, "test"), "train/1.jpg": (None, "train")},
        {"data/all/cat/1.jpg": ("cat", None), "data/all/dog/1.jpg": ("dog", None)},
        {"test/test/a/1.jpg": ("a", "test"), "train/train/b/1.jpg": ("b", "train")},
        {"bus/1.jpg": ("bus", None), "train/1.jpg": ("train", None)},
        {"10/1.jpg": ("10", None), "[a]*/1.jpg": ("[a]*", None), "猫/1.jpg": ("猫", None)},
        # Names that end like a split's.
        {f"{name}_train/1.jpg": (f"{name}_train", None) for name in ("freight", "passenger")},
        {"freight_train/1.jpg": ("freight_train", None), "train/1.jpg": ("train", None)},
        {"blood_test/a/1.jpg": ("blood_test", None), "eye_test/b/1.jpg": ("eye_test", None)},
        {"seg_test/1.jpg": (None, "seg_test"), "seg_train/1.jpg": (None, "seg_train")},
        {"public_test/1.jpg": (None, "public_test"), "train/1.jpg": (None, "train")},
        {f"{s}/{c}/1.jpg": (c, s) for s in ("extra_train", "train") for c in "ab"},
        {f"{word}/{word}1/1.jpg": (word, None) for word in ("test", "train")}
        | {f"{word}/{i}.jpg": (word, None) for word in "abcdefg" for i in range(2)},
        # Folders that only hold the images.
        {"images/1.jpg": (None, None), "images/2.jpg": (None, None)},
        {"test/test/1.jpg": (None, "test"), "train/images/1.jpg": (None, "train")},
        {"test/Data/a/1.jpg": ("a", "test"), "train/x_/1.jpg": ("x_", "train")},
        {"train/bus/1.jpg": ("bus", "train"), "train/train/1.jpg": ("train", "train")},
        {"cat/images/1.jpg": ("cat", None), "dog/images/1.jpg": ("dog", None)},
        # Letters.
        {"a/abbey/1.jpg": ("a/abbey", None), "b/bar/old/1.jpg": ("b/bar/old", None)},
        {"val/A/Ann/1.jpg": ("A/Ann", "validation"), "val/B/Bo/1.jpg": ("B/Bo", "validation")},
        {f"{name}/1.jpg": (name, None) for name in ("a/ant", "b/bee", "x/x-ray")},
        {"a/1.jpg": ("a", None), "b/1.jpg": ("b", None)},
        # Classes whose names, or whose files' names, could be taken for structure.
        *(
            {f"{name}/{i}.{end}": (name, None) for name in names for i in range(3)}
            for end in ("jpg", "png")
            for names in (
                ("with_mask", "without_mask"),
                ("mask", "no_mask"),
                ("face", "face_mask"),
                ("bottle", "label"),
                ("button", "image", "label", "slider"),
                ("cat_images", "dog_images"),
                ("mask_images", "no_mask_images"),
                ("label_0", "label_1"),
                ("drawings", "photos"),
            )
        ),
        {"faces/1.jpg": ("faces", None), "faces/1_mask.jpg": ("faces", None)}
        | {"hands/1.jpg": ("hands", None)},
    ],
    ids=lambda tree: next(iter(tree)),
)
def test_trees(tmp_path, tree, warnings):
    top = write_images(tmp_path / ".hidden parent", tree)
    litter = [".git/1.jpg", "__MACOSX/cat/1.jpg", "cat/._1.jpg", "cat/Thumbs.db", ".DS_Store"]
    write_images(top, litter)
    assert rows_of(top) == sorted((name, *place) for name, place in tree.items())
    assert not warnings


def test_a_folders_name_is_always_a_name(tmp_path):
    listing = listing_of(write_images(tmp_path, ["10/a.jpg", "2/a.jpg"]))
    assert (listing.catalog.classes, listing.labels) == (("10", "2"), [0, 1])


def test_loose_images_beside_classes_are_rejected(tmp_path):
    listing = listing_of(write_images(tmp_path, ["a/1.jpg", "b/1.jpg", "c.jpg"]))
    assert listing.problems == {2: "the image is in no class folder"}


def test_links_are_followed_but_not_in_circles(tmp_path):
    write_images(tmp_path, ["top/a/1.jpg", "elsewhere/1.jpg"])
    (tmp_path / "top/b").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "top/a/up").symlink_to(tmp_path / "top")
    assert [row[0] for row in rows_of(tmp_path / "top")] == ["a/1.jpg", "b/1.jpg"]


def test_a_label_file_in_the_folder_is_pointed_out(tmp_path, warnings):
    (write_images(tmp_path, ["1.jpg", "2.jpg", "3.jpg"]) / "labels.csv").write_text("1.jpg,cat")
    listing_of(tmp_path)
    assert "give that file as SOURCE" in warnings[0]


def test_the_hint_names_the_table_that_has_the_labels(tmp_path, warnings):
    files = {"a_classes.csv": "id,name\n70,cat", "sample_submission.csv": "id,label\nc,0"}
    files |= {"test.csv": "id,site\nc,x", "train.csv": "id,label\na,70\nb,71"}
    with pytest.raises(UsageError, match=r"labels are in train\.csv"):
        listing_of(write_tree(tmp_path, ["train/a.jpg", "train/b.jpg", "test/c.jpg"], files))
    assert "If 'train.csv' holds the labels" in warnings[0]


def test_lists_of_splits_are_pointed_out(tmp_path, warnings):
    files = {"meta/train.txt": "cat/a", "meta/test.txt": "dog/b"}
    listing_of(write_tree(tmp_path, ["cat/a.jpg", "dog/b.jpg"], files))
    assert "lists of splits, but not used: meta/test.txt, meta/train.txt" in warnings[1]


def test_a_form_for_answers_is_never_pointed_out(tmp_path, warnings):
    listing_of(write_tree(tmp_path, ["c.jpg"], {"sample_submission.csv": "id,label\nc,0"}))
    assert warnings == ["Skipped 1 file without an image: sample_submission.csv."]


def test_a_list_within_one_class_is_not_pointed_out(tmp_path, warnings):
    listing_of(write_tree(tmp_path, ["cat/a.jpg", "dog/b.jpg"], {"cat/c.txt": "a.jpg 1 2 3 4"}))
    assert warnings == ["Skipped 1 file without an image: cat/c.txt."]


def test_documents_are_named_without_a_warning(tmp_path, warnings):
    files = {"README.md": "cat/1.jpg is a cat", "LICENSE": "MIT", "cat/readme.txt": "1 cat"}
    top = write_tree(tmp_path, ["cat/1.jpg", "dog/1.jpg"], files)
    assert reading_of(top) == ["Not used: LICENSE, README.md, cat/readme.txt."]
    assert not warnings


@pytest.mark.parametrize("stray", ["old", "thumbnails/small", "test"])
@pytest.mark.parametrize("split", ["", "train/"])
def test_a_stray_folder_in_a_flat_one_is_left_out(tmp_path, warnings, split, stray):
    loose = [f"{split}1.jpg", f"{split}2.jpg"]
    listing = listing_of(write_images(tmp_path, [*loose, f"{split}{stray}/1.jpg"]))
    assert (listing.filenames, listing.labels, listing.problems) == (loose, [None, None], {})
    assert f"Left out: 1 image in {split}{stray}." in warnings[0]


@pytest.mark.parametrize(
    ("names", "warning"),
    [
        ("1 2 3 old/1 new/1", "give --label-type none"),
        ("A/john/1 A/mary/1 B/sue/1", "single letters"),
        ("art/cat/1 art/dog/1 real/cat/1 real/dog/1", "same folders (cat, dog)"),
        ("cat/train/1 cat/test/1 dog/train/1 dog/test/1", "named like splits (test, train)"),
        ("train/n1/1 train/n2/1 val/cat/1 val/dog/1", "is in another split"),
    ],
)
def test_a_reading_that_is_not_the_only_one_gets_a_warning(tmp_path, warnings, names, warning):
    listing_of(write_images(tmp_path, [f"{name}.jpg" for name in names.split()]))
    assert warning in warnings[0]


@pytest.mark.parametrize(
    ("other", "below", "label"), [("crash_test", "", None), ("steam_train", "day/", "day")]
)
def test_names_that_could_be_splits_or_classes_need_an_option(tmp_path, other, below, label):
    top = write_images(tmp_path, [f"bullet_train/{below}1.jpg", f"{other}/{below}1.jpg"])
    with pytest.raises(UsageError, match="could be splits or classes"):
        listing_of(top)
    assert rows_of(top, label_type="class")[0][1:] == ("bullet_train", None)
    assert rows_of(top, format="folders")[0][1:] == (label, "bullet_train")


@pytest.mark.parametrize(
    "tree",
    [
        {"images/1.jpg": ("images", None), "masks/1.png": ("masks", None)},
        {"a/abbey/1.jpg": ("a", None), "b/bar/1.jpg": ("b", None)},
        {"test/images/1.jpg": ("images", "test"), "train/cat/1.jpg": ("cat", "train")},
    ],
)
def test_format_folders_takes_the_folders_as_they_stand(tmp_path, tree):
    rows = rows_of(write_images(tmp_path, tree), format="folders")
    assert rows == [(name, *place) for name, place in tree.items()]


@pytest.mark.parametrize(
    "splits",
    [
        {"1.jpg": None, "cat/1.jpg": None, "dog/deep/1.jpg": None},
        {"1.jpg": None, "2.jpg": None, "test/1.jpg": None},
        {"test/images/1.jpg": "test", "val/1.jpg": "validation", "val/cat/1.jpg": "validation"},
        {"test_images/1.jpg": "test_images", "train_images/1.jpg": "train_images"},
    ],
)
def test_label_type_none_takes_every_picture_and_keeps_the_splits(tmp_path, splits):
    top = write_tree(tmp_path, splits, {"1.xml": "<annotation></annotation>"})
    assert rows_of(top, label_type="none") == [(n, None, split) for n, split in splits.items()]
    assert not listing_of(top, label_type="none").problems


def test_label_type_none_warns_of_masks(tmp_path, warnings):
    listing_of(write_images(tmp_path, ["images/1.jpg", "masks/1.png"]), label_type="none")
    assert "masks are stored as images too" in warnings[0]


def test_a_folder_has_no_other_label_type(tmp_path):
    with pytest.raises(UsageError, match="--label-type number is for tables"):
        listing_of(write_images(tmp_path, ["1/1.jpg", "2/1.jpg"]), label_type="number")


def test_a_store_is_walked_once(tmp_path, remote, monkeypatch):
    files = {"notes.txt": "none", "cat/1.txt": "a cat"}
    upload(write_tree(tmp_path, ["cat/1.png", "cat/2.png", "dog/1.png"], files), remote)
    store, walked = store_for(remote), []
    walk = store.walk
    monkeypatch.setattr(store, "walk", lambda top, skip: walked.append(top) or walk(top, skip))
    assert [row[1] for row in rows_of(remote)] == ["cat", "cat", "dog"]
    assert walked == [remote]


def test_options_for_tables_are_refused(tmp_path):
    with pytest.raises(UsageError, match="--attributes is for tables"):
        listing_of(write_images(tmp_path, ["a/1.jpg"]), attributes=["x"])


def test_cat_goat_reads_the_same_from_its_table_and_its_folders(samples):
    data = samples / "datasets/cat_goat/tfrecorder/test_data"
    table, folders = (
        sorted((name.rpartition("/")[2], *rest) for name, *rest in rows_of(source))
        for source in (data / "data.csv", data / "images")
    )
    assert table == folders and len(table) == 6
    assert table[0] == ("cat-640x853-1.jpg", "cat", "train")


def test_the_system_folders_at_the_root_of_a_windows_drive_are_never_opened(tmp_path, monkeypatch):
    system_files = ["$RECYCLE.BIN/S-1-5-21/$R1.jpg", "System Volume Information/a.jpg"]
    top = write_tree(tmp_path / "drive", ["cat/1.jpg", "dog/2.jpg", *system_files], {})
    disk = write_tree(tmp_path / "disk", ["x/1.jpg", *system_files], {"a.csv": "1.jpg,cat"})

    def denying(call):
        def denied_within_system_folders(path, *arguments, **options):
            assert not re.search(r"(BIN|Information)/", str(path))
            return call(path, *arguments, **options)

        return denied_within_system_folders

    with monkeypatch.context() as patch:
        for name in ("stat", "scandir"):
            patch.setattr(os, name, denying(getattr(os, name)))
        rows = rows_of(top)
        assert len(rows_of(disk / "a.csv")) == 1
    assert [row[:2] for row in rows] == [("cat/1.jpg", "cat"), ("dog/2.jpg", "dog")]
