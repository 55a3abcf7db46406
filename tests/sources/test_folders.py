import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of, rows_of, write_images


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
    ],
)
def test_trees(tmp_path, tree, warnings):
    top = write_images(tmp_path / ".hidden parent", tree)
    litter = [".git/1.jpg", "__MACOSX/cat/1.jpg", "cat/._1.jpg", "cat/Thumbs.db", ".DS_Store"]
    write_images(top, litter)
    assert rows_of(top) == [(name, *place) for name, place in tree.items()]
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
    (write_images(tmp_path, ["1.jpg"]) / "labels.csv").write_text("1.jpg,cat")
    listing_of(tmp_path)
    assert "give that file as SOURCE" in warnings[0]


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
