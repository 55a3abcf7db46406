"""Captions in a text file beside each image, and in Flickr's one file."""

import shutil

import pytest

from beam_pipeline.core.errors import UsageError
from tests.support.making import listing_of, rows_of, write_images


def tree(top, images, files):
    write_images(top, images)
    for name, text in files.items():
        (top / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return top


def captions_of(listing):
    return {listing.filenames[row]: list(one.captions) for row, one in listing.annotations.items()}


def test_each_file_is_one_caption(tmp_path):
    files = {
        "a.txt": "\ufeffA red pen.\r\nIt leaks.\r\n",
        "b.jpg.txt": "一支笔".encode("utf-16"),
        "c.caption": "1girl, 2 cats",
        "d.txt": "",
        "f.txt": "caf\xe9 au lait".encode("cp1252"),
        "g.txt": "377,117,463,130,Theatre\n",
        "notes.txt": "to do",
    }
    top = tree(tmp_path / "data", [f"{stem}.jpg" for stem in "abcdefg"], files)
    for source in (top, shutil.make_archive(str(tmp_path / "all"), "zip", top)):
        listing = listing_of(source)
        assert captions_of(listing) == {
            "a.jpg": ["A red pen.\nIt leaks."],
            "b.jpg": ["一支笔"],
            "c.jpg": ["1girl, 2 cats"],
            "d.jpg": [],
            "e.jpg": [],
        }
        assert listing.problems == {
            5: "f.txt: the text is not UTF-8; name its encoding with --text-encoding",
            6: "g.txt: it holds coordinates, and no caption",
        }
        assert "Not used: notes.txt." in listing.catalog.source_summary
    assert captions_of(listing_of(top, text_encoding="cp1252"))["f.jpg"] == ["café au lait"]


def test_folders_stay_splits_and_classes(tmp_path):
    stems = ["train/cat/1", "train/dog/1", "val/dog/1"]
    files = {f"{stem}.txt": f"a photo in {stem}" for stem in stems}
    top = tree(tmp_path, [f"{stem}.jpg" for stem in stems], files)
    assert rows_of(top) == [
        ("train/cat/1.jpg", "cat", "train"),
        ("train/dog/1.jpg", "dog", "train"),
        ("val/dog/1.jpg", "dog", "validation"),
    ]
    listing = listing_of(top, label_type="none", annotations=["captions"])
    assert listing.labels == [None] * 3
    assert captions_of(listing)["val/dog/1.jpg"] == ["a photo in val/dog/1"]


@pytest.mark.parametrize(
    "text",
    [
        "377,117,463,117,465,130,378,130,Genaxis Theatre",
        "Car 0.00 0 -1.58 587.01 173.33 614.12 200.12 1.65 1.67 3.64 -0.65 1.71 46.70 -1.59",
        "imagesource:Google Earth\n10 20 30 20 30 40 10 40 small vehicle 0",
        '{"a caption": "of sorts"}',
        "7",
        "cat",
    ],
)
def test_other_text_files_are_no_captions(tmp_path, text):
    top = tree(tmp_path, ["a.jpg", "b.jpg"], {"a.txt": text, "b.txt": text})
    with pytest.raises(UsageError, match="annotation file each"):
        listing_of(top)


def test_single_words_are_captions_if_asked_for(tmp_path):
    top = tree(tmp_path, ["a.jpg"], {"a.txt": "cat"})
    assert captions_of(listing_of(top, annotations=["captions"])) == {"a.jpg": ["cat"]}


TOKENS = 'a.jpg#0\t"Hi" , says #1 .\nb.jpg#0\tA dog .\na.jpg#1\tTwo men ; one hat .\n'
FLICKR = {"a.jpg": ['"Hi" , says #1 .', "Two men ; one hat ."], "b.jpg": ["A dog ."]}


def test_flickrs_file_and_its_folder(tmp_path):
    top = tree(tmp_path, ["Images/a.jpg", "Images/b.jpg"], {"results.token": TOKENS})
    asked = {"annotations": ["captions"], "images": top / "Images"}
    for source, options in ((top, {}), (top / "results.token", {}), (top / "results.token", asked)):
        listing = listing_of(source, **options)
        assert captions_of(listing) == FLICKR and listing.catalog.images == str(top / "Images")


@pytest.mark.parametrize(
    "line",
    [
        'a.jpg#0\t"A ""big"" hat, red"',
        'a.jpg#0,"A ""big"" hat, red"',
        '"a.jpg#0";"A ""big"" hat, red"',
    ],
)
def test_flickrs_file_as_a_spreadsheet_saves_it(tmp_path, line):
    top = tree(tmp_path, ["a.jpg"], {"all.csv": line})
    assert captions_of(listing_of(top / "all.csv")) == {"a.jpg": ['A "big" hat, red']}


def test_flickrs_lists_give_the_splits(tmp_path, caplog):
    files = {
        "Flickr8k.token.txt": f"{TOKENS}c.jpg#0\tA cat .\n",
        "Flickr8k.lemma.token.txt": "a.jpg#0\tsay\n",
        "Flickr_8k.trainImages.txt": "a.jpg\n",
        "Flickr_8k.testImages.txt": "b.jpg\n",
    }
    listing = listing_of(tree(tmp_path, [f"Flicker8k_Dataset/{x}.jpg" for x in "abc"], files))
    assert captions_of(listing) == FLICKR and listing.splits == ["train", "test"]
    assert "Left out 1 image that no split's list has: c.jpg." in caplog.text


def test_a_line_without_a_number_stops_the_job(tmp_path):
    top = tree(tmp_path, ["a.jpg", "b.jpg"], {"all.txt": f"{TOKENS}and a hat .\n"})
    with pytest.raises(UsageError, match=r"line 4: 'and a hat \.' does not start like NAME"):
        listing_of(top / "all.txt")
