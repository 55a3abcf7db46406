"""Tests of finding a YOLO dataset's images and labels where they are not as the settings say."""

import shutil

import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of
from tests.support.scenes import objects_of, photos, records_of
from tests.support.trees import reading_of, write_tree

CAT, DOG = "0 0.5 0.5 0.25 0.2\n", "1 0.5 0.5 0.25 0.2\n"
NAMES = "names: [cat, dog]\n"
SPLITS = f"train: images/train\nval: images/val\n{NAMES}"
LABELS = {"labels/train/a.txt": CAT, "labels/val/b.txt": DOG}


def dataset(top, stems, files):
    return write_tree(top, [], photos("", stems) | files)


def read(source, **options):
    """By file name, the split and the boxes' classes, or the reason for the rejection."""
    rows, records = listing_of(source, **options), records_of(source, **options)
    return {
        name: record
        if isinstance(record, str)
        else (split, *(box[0] for box in objects_of(record)))
        for (name, record), split in zip(records.items(), rows.splits, strict=True)
    }


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": f"train: Parts-1/train/images\nval: Parts-1/valid/images\n{NAMES}"},
        {"data.yaml": f"train: a/test-2/train/images\rval: ../valid/images\r{NAMES[:-1]}\r"},
        {
            "data.yaml": f"train: Parts-1/t.txt\nval: Parts-1/v.txt\n{NAMES}",
            "t.txt": "Parts-1\\train\\images\\1.jpg\r",
            "v.txt": "Parts-1/valid/images/1.jpg",
        },
    ],
    ids=["folders", "carriage returns", "lists"],
)
@pytest.mark.parametrize("source", ["", "data.yaml"])
def test_a_renamed_top_folder(tmp_path, files, source, warnings):
    labels = {"train/labels/1.txt": CAT[:-1] + "\r" + DOG, "valid/labels/1.txt": DOG}
    dataset(tmp_path, ["train/images/1", "valid/images/1"], labels | files)
    assert read(tmp_path / source) == {
        "train/images/1.jpg": ("train", "cat", "dog"),
        "valid/images/1.jpg": ("validation", "dog"),
    }
    assert not warnings


@pytest.mark.parametrize(
    "train", ["train/images", "more/images", "[images, gone]", "lists/train.txt", "empty"]
)
def test_a_missing_train_split_stops(tmp_path, train):
    files = {"data.yaml": f"train: {train}\nval: images\n{NAMES}", "empty/x.md": ""}
    dataset(tmp_path, ["images/1"], files | {"labels/1.txt": CAT})
    with pytest.raises(UsageError, match=r"The split train lacks .* remove that path from"):
        listing_of(tmp_path)


@pytest.mark.parametrize(
    ("stems", "message"),
    [
        (["train/1", "test/x"], "train has 1 image and no YOLO label file"),
        (["test/x", *(f"test/{i}" for i in range(10))], "11 images and only 1 YOLO label file"),
    ],
)
def test_a_stray_label_file_makes_no_dataset_of_backgrounds(tmp_path, stems, message):
    dataset(tmp_path, stems, {"test/x.txt": CAT})
    with pytest.raises(UsageError, match=message):
        listing_of(tmp_path)
    assert len(listing_of(tmp_path, format="yolo")) == len(stems)


DARKNET = {
    "yolo/obj.data": "classes = 2\ntrain = data/train.txt\nnames = data/obj.names",
    "yolo/obj.names": "cat\ndog",
    "yolo/train.txt": "".join(f"data/obj/{stem}.jpg\n" for stem in "abc"),
    "yolo/obj/a.txt": CAT,
    "yolo/obj/b.txt": DOG,
}


def test_listed_images_elsewhere_in_the_tree(tmp_path):
    dataset(tmp_path, ["one/a", "two/b", "two/c"], DARKNET)
    assert read(tmp_path) == {
        "one/a.jpg": ("train", "cat"),
        "two/b.jpg": ("train", "dog"),
        "two/c.jpg": ("train",),
    }
    assert not any(line.startswith("Not used") for line in reading_of(tmp_path))


def test_a_listed_name_that_two_images_have_is_rejected(tmp_path):
    dataset(tmp_path, ["one/a", "two/a", "two/b", "two/c"], DARKNET)
    assert "could be any of" in read(tmp_path)["yolo/obj/a.jpg"]


def test_a_lost_image_is_not_replaced_by_another_splits(tmp_path):
    files = {"data.yaml": f"train: t.txt\n{NAMES}", "t.txt": "train/1.jpg\ntrain/2.jpg"}
    dataset(tmp_path, ["train/1", "test/2"], files | {"train/1.txt": CAT, "train/2.txt": DOG})
    assert read(tmp_path)["train/2.jpg"] == "file not found"


def test_labels_beside_a_moved_image_are_found(tmp_path):
    files = {"data.yaml": f"train: t.txt\n{NAMES}", "t.txt": "/content/old/1.jpg"}
    dataset(tmp_path, ["new/images/1"], files | {"new/labels/1.txt": DOG})
    assert read(tmp_path) == {"new/images/1.jpg": ("train", "dog")}


@pytest.mark.parametrize("source", ["yolo", "yolo/obj.data"])
def test_listed_images_under_the_images_option(tmp_path, source):
    dataset(tmp_path, ["one/a", "one/b", "one/c"], DARKNET)
    expected = {"a.jpg": ("train", "cat"), "b.jpg": ("train", "dog"), "c.jpg": ("train",)}
    assert read(tmp_path / source, images=tmp_path / "one") == expected


@pytest.mark.parametrize("files", [{"data.yaml": SPLITS}, {"classes.txt": "cat\ndog"}], ids=str)
def test_label_files_name_their_images_under_the_images_option(tmp_path, files, warnings):
    source = dataset(tmp_path / "yolo", [], LABELS | files)
    dataset(tmp_path, ["flat/a", "flat/b", "flat/c", "by/train/a", "by/train/c", "by/val/b"], {})
    assert read(source, images=tmp_path / "by") == {
        "train/a.jpg": ("train", "cat"),
        "train/c.jpg": ("train",),
        "val/b.jpg": ("validation", "dog"),
    }
    assert not warnings
    expected = {"a.jpg": ("train", "cat"), "b.jpg": ("validation", "dog")}
    assert read(source, images=tmp_path / "flat") == expected
    assert warnings[0].endswith("that no label file and no folder puts in a split: c.jpg.")


def test_only_the_settings_lie_apart_from_the_images_option(tmp_path):
    dataset(tmp_path / "far/away", ["images/train/a", "images/val/b"], LABELS)
    source = dataset(tmp_path / "yolo", [], {"data.yaml": SPLITS})
    assert read(source, images=tmp_path / "far/away") == {
        "images/train/a.jpg": ("train", "cat"),
        "images/val/b.jpg": ("validation", "dog"),
    }


def test_folders_with_other_names_than_yolos(tmp_path):
    files = {"annotations/a.txt": CAT, "annotations/b.txt": DOG, "classes.txt": "cat\ndog"}
    dataset(tmp_path, ["photos/a", "photos/b", "photos/c"], files)
    assert read(tmp_path) == {
        "photos/a.jpg": (None, "cat"),
        "photos/b.jpg": (None, "dog"),
        "photos/c.jpg": (None,),
    }


@pytest.mark.parametrize(
    ("image", "label_file"),
    [
        ("images/x/images/train/1", "images/x/labels/train/1.txt"),
        ("images/train/Images/1", "labels/train/Images/1.txt"),
        ("images/JPEGImages/1", "labels/JPEGImages/1.txt"),
    ],
)
def test_labels_are_where_the_path_last_has_images(tmp_path, image, label_file):
    dataset(tmp_path, [image], {"data.yaml": f"train: images\n{NAMES}", label_file: DOG})
    assert read(tmp_path) == {f"{image}.jpg": ("train", "dog")}


def test_moved_images_in_a_zip(tmp_path):
    dataset(tmp_path / "in", ["one/a", "two/b", "two/c"], DARKNET)
    archive = shutil.make_archive(str(tmp_path / "set"), "zip", tmp_path / "in")
    rows = listing_of(archive)
    assert rows.filenames == ["one/a.jpg", "two/b.jpg", "two/c.jpg"] and not rows.problems


def test_a_file_with_the_labels_of_the_supposed_backgrounds_is_named(tmp_path):
    files = {"test/x.txt": CAT, "train/notes.csv": "file,xmin,ymin,xmax,ymax\na.jpg,1,2,30,40\n"}
    dataset(tmp_path, ["train/a", "test/x"], files | {"data.yaml": NAMES})
    with pytest.raises(UsageError, match=r"but train/notes\.csv has labels for them"):
        listing_of(tmp_path)


def test_several_folders_of_images_with_the_same_names(tmp_path):
    labels = {"labels/train/1.txt": CAT, "labels/val/1.txt": DOG, "data.yaml": SPLITS}
    source = dataset(tmp_path / "yolo", [], labels)
    dataset(tmp_path, ["p/train/1", "q/valid/1"], {})
    folders = [tmp_path / "p/train", tmp_path / "q/valid"]
    stored = [
        (record["image/encoded"], objects_of(record)[0][0])
        for record in records_of(source, images=folders).values()
    ]
    train, valid = ([(folder / "1.jpg").read_bytes()] for folder in folders)
    assert stored == [(train, "cat"), (valid, "dog")]


def test_an_empty_train_list_stops_if_images_would_be_lost(tmp_path):
    files = {"data.yaml": f"train: t.txt\nval: images/val\n{NAMES}", "t.txt": ""}
    dataset(tmp_path, ["images/val/b"], files | {"labels/val/b.txt": DOG})
    assert read(tmp_path) == {"images/val/b.jpg": ("validation", "dog")}
    with pytest.raises(UsageError, match=r"train lacks 't\.txt', which has no images"):
        listing_of(dataset(tmp_path, ["images/train/a"], LABELS))


def test_a_list_with_the_wrong_extension(tmp_path):
    files = {"data.yaml": f"train: t.txt\n{NAMES}", "t.txt": "images/a.png\nmore/b.png"}
    dataset(tmp_path, ["images/a", "more/b"], files | {"labels/a.txt": CAT})
    assert read(tmp_path) == {"images/a.png": ("train", "cat"), "more/b.png": ("train",)}
