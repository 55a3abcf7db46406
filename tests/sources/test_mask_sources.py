"""Which mask belongs to which image."""

import re

import numpy as np
import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of
from tests.support.scenes import HEIGHT, WIDTH, photos, png, records_of, unpng
from tests.support.trees import write_tree


def mask(value):
    return png(np.pad(np.full((HEIGHT - 2, WIDTH - 2), value), 1))


def tree(top, picture, its_mask, splits=("",), **files):
    """Three pairs in each split. A mask's class is its image's place among all, from 1."""
    pairs = [(split, number) for split in splits for number in (1, 2, 10)]
    masks = {its_mask.format(*pair) + ".png": mask(at) for at, pair in enumerate(pairs, 1)}
    write_tree(top, [], photos("", [picture.format(*pair) for pair in pairs]) | masks | files)
    return {picture.format(*pair) + ".jpg": at for at, pair in enumerate(pairs, 1)}


def classes_of(source, **options):
    key, records = "image/segmentation/class/encoded", records_of(source, **options)
    return {n: r if isinstance(r, str) else unpng(r[key][0]).max() for n, r in records.items()}


@pytest.mark.parametrize(
    ("picture", "its_mask"),
    [
        ("images/{}/{}", "annotations/{}/{}"),
        ("{}/images/{}", "{}/masks/{}"),
        ("{}/{}", "{}annot/{}"),
        ("{}/{}", "{}_masks/{}_mask"),
        ("segmentation/img_{}/img_{}", "segmentation/gt_{}/gt_{}"),
        ("{}/cell{}", "{}_mask/truth{}"),
        ("img_dir/{}/{}", "ann_dir/{}/{}"),
        ("leftImg8bit/{}/ulm/ulm_{}_leftImg8bit", "gtFine/{}/ulm/ulm_{}_gtFine_labelIds"),
        ("{}/{}", "{}/{}"),
        ("{}/{}_sat", "{}/{}_mask"),
    ],
)
def test_a_top_folder(tmp_path, picture, its_mask, warnings):
    expected = tree(tmp_path, picture, its_mask, ("train", "val"))
    assert classes_of(tmp_path) == expected and not warnings
    assert listing_of(tmp_path).splits == ["train"] * 3 + ["validation"] * 3


def test_gaps_are_not_filled_with_a_stranger(tmp_path, warnings):
    tree(tmp_path, "{}/images/{}", "{}/masks/{}", ("train", "val"), **photos("test/images/", [1]))
    (tmp_path / "train/masks/1.png").unlink()
    (tmp_path / "val/images/1.jpg").unlink()
    assert classes_of(tmp_path)["train/images/1.jpg"] == "it has no mask"
    assert warnings == [
        "Left out 1 mask without an image: val/masks/1.png.",
        "Left out 1 image in folders that have no masks: test/images/1.jpg.",
    ]


def test_a_folder_of_masks_joins_any_source(tmp_path):
    table = "file,label\nscans/1.jpg,ill\nscans/2.jpg,well\nscans/10.jpg,ill"
    expected = tree(tmp_path, "scans/{1}", "truth/{1}", **{"t.csv": table})
    with pytest.raises(UsageError, match=r"give --masks '.*truth'"):
        listing_of(tmp_path)
    masks = tmp_path / "truth"
    assert classes_of(tmp_path / "t.csv", masks=masks) == expected
    assert listing_of(tmp_path / "t.csv", masks=masks).catalog.classes == ("ill", "well")
    (tmp_path / "t.csv").unlink()
    assert classes_of(tmp_path, masks=masks) == expected
    assert not listing_of(tmp_path, masks=masks).catalog.classes
    (masks / "2.bmp").write_bytes(b"")
    assert "could be any of 2.bmp, 2.png" in classes_of(tmp_path / "scans", masks=masks)["2.jpg"]


@pytest.mark.parametrize(
    ("head", "row", "options"),
    [
        ("image,mask\n", "pics/{0}.jpg,seg/{0}.png", {}),
        ("", "pics/{0}.jpg seg/{0}.png", {}),
        ("", "/pics/{0}.jpg /seg/{0}.png", {}),
        ("image,mask\n", "{0}.jpg,{0}.png", {}),
        ("image,who,b\n", "pics/{0}.jpg,x,seg\\{0}.png", {"mask_column": "b"}),
    ],
)
def test_tables_of_pairs(tmp_path, head, row, options):
    text = head + "\n".join(map(row.format, (1, 2, 10)))
    tree(tmp_path, "pics/{1}", "seg/{1}", **{"pairs.txt": text})
    assert list(classes_of(tmp_path / "pairs.txt", **options).values()) == [1, 2, 3]


def test_a_neighbouring_datasets_masks_are_not_taken(tmp_path):
    table = {"ours/pairs.csv": "image,mask\n1.jpg,1.png\n2.jpg,2.png\n10.jpg,10.png\n"}
    tree(tmp_path, "ours/pics/{1}", "their_masks/{1}", **table)
    with pytest.raises(UsageError, match="Cannot find the masks"):
        classes_of(tmp_path / "ours/pairs.csv")


def test_masks_are_found_beside_the_folder_of_a_splits_images(tmp_path):
    table = {"lists/train.csv": "image,mask\n1.jpg,1.png\n2.jpg,2.png\n10.jpg,10.png\n"}
    tree(tmp_path, "images/train/{1}", "masks/train/{1}", **table)
    assert list(classes_of(tmp_path / "lists/train.csv").values()) == [1, 2, 3]


@pytest.mark.parametrize(
    ("picture", "its_mask", "others", "pattern"),
    [
        (
            "a/{1}_leftImg8bit",
            "gt/x/{1}_gtFine_labelIds",
            "gt/x/{1}_gtFine_color",
            "gt/*_labelIds.png",
        ),
        ("a/{1}_training", "gt/{1}_manual1", "gt/{1}_manual2", "gt/*_manual1.png"),
        ("a/{1}L", "a/{1}L_1stHO", "gt/{1}", "a/*_1stHO.png"),
    ],
)
def test_a_pattern_chooses_the_masks(tmp_path, picture, its_mask, others, pattern):
    tree(tmp_path, picture, others, ("", ""))
    expected = {name[2:]: number for name, number in tree(tmp_path, picture, its_mask).items()}
    assert classes_of(tmp_path / "a", masks=tmp_path / pattern) == expected


def test_no_picture_stands_in_for_its_missing_mask(tmp_path):
    tree(tmp_path, "{1}", "{1}", **{"t.csv": "image,mask\n1.jpg,1.png\n2.jpg,2.png\n10.jpg,"})
    (tmp_path / "2.png").unlink()
    assert classes_of(tmp_path / "t.csv") == {
        "1.jpg": 1,
        "2.jpg": "its mask 2.png: file not found",
        "10.jpg": "t.csv, line 4: it has no mask",
    }


@pytest.mark.parametrize(
    ("image", "its_mask", "pattern"),
    [
        (
            "leftImg8bit/{0}/{0}ton/{0}_{1}_leftImg8bit",
            "gtFine/{0}/{0}ton/{0}_{1}_gtFine",
            "gtFine",
        ),
        ("images/{0}/{0}ton/{0}_{1}", "gt/{0}/{0}ton/{0}_{1}_gt", "gt"),
        ("{0}/{1}", "{0}/{1}_gt", ""),
    ],
)
def test_other_masks_beside_the_chosen_ones_are_no_images(tmp_path, image, its_mask, pattern):
    splits = ("train", "val")
    tree(tmp_path, image, f"{its_mask}_color", splits[::-1])
    expected = tree(tmp_path, image, f"{its_mask}_labelIds", splits)
    for path in list(tmp_path.rglob("*_color.png")):
        path.with_name(path.name.replace("color.png", "polygons.json")).write_text("{}")
    masks = tmp_path / pattern / "*_labelIds.png"
    with pytest.raises(UsageError, match=re.escape(f"Choose with --masks '{masks}', or else")):
        listing_of(tmp_path)
    assert classes_of(tmp_path, masks=masks) == expected
    listing = listing_of(tmp_path, masks=masks)
    assert (listing.splits, listing.catalog.classes) == (["train"] * 3 + ["validation"] * 3, ())


def test_cities_are_classes_only_on_request(tmp_path):
    for city in ("bonn", "ulm"):
        tree(tmp_path, f"a/{city}/{city}_{{1}}_leftImg8bit", f"b/{city}/{city}_{{1}}_gtFine")
    assert listing_of(tmp_path / "a", masks=tmp_path / "b").catalog.classes == ()
    listing = listing_of(tmp_path / "a", masks=tmp_path / "b", label_type="class")
    assert listing.catalog.classes == ("bonn", "ulm")
