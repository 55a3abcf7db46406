"""Each of twenty well-known layouts is read, or refused by its name."""

import re

import pytest

from beam_pipeline import UsageError
from tests.support import public_layouts as layouts
from tests.support.archives import files_of, pack
from tests.support.making import listing_of, rows_of
from tests.support.trees import write_tree


@pytest.mark.parametrize(
    ("layout", "kind"),
    [
        (layouts.kitti, "KITTI's boxes (training/label_2/000001.txt)"),
        (layouts.dota, "DOTA (train/labelTxt/P0001.txt)"),
        (layouts.visdrone, "VisDrone (VisDrone2019-DET-train/annotations/0000001_d_1.txt)"),
        (layouts.mot, "MOTChallenge's sequences (train/MOT17-02/gt/gt.txt)"),
        (layouts.mvtec_ad, "MVTec AD (ground_truth/bent/001_mask.png)"),
        (layouts.bdd100k, "BDD100K (labels/det_20/det_train.json)"),
        (layouts.supervisely, "a Supervisely project (ds0/ann/1.jpg.json)"),
        (layouts.create_ml, "a Create ML export (train/_annotations.createml.json)"),
        (layouts.vgg_image_annotator, "a VGG Image Annotator export (train/via_region_data.json)"),
        (layouts.vott, "a VoTT export (birds-export.json)"),
        (layouts.open_images, "Open Images (annotations/test-annotations-bbox.csv)"),
        (layouts.market_1501, "Market-1501 (bounding_box_train/0001_c1s1_000002_00.jpg)"),
        (layouts.kaggle_imagenet, "Kaggle's ImageNet (LOC_val_solution.csv)"),
    ],
)
def test_a_top_folder_is_refused_by_name(layout, kind, tmp_path):
    images, files = layout()
    top = write_tree(tmp_path / "in", images, files)
    for source in (top, pack(tmp_path / "in.zip", files_of(top, "in/"))):
        with pytest.raises(UsageError, match=f"looks like {re.escape(kind)}.* not supported"):
            listing_of(source)
    assert set(images) <= set(listing_of(top, label_type="none").filenames)


@pytest.mark.parametrize(
    ("layout", "label_file", "message"),
    [
        (layouts.bdd100k, "labels/det_20/det_train.json", "BDD100K"),
        (layouts.create_ml, "train/_annotations.createml.json", "Create ML"),
        (layouts.vgg_image_annotator, "train/via_region_data.json", "VGG Image Annotator"),
        (layouts.vott, "birds-export.json", "VoTT"),
        (layouts.supervisely, "ds0/ann/1.jpg.json", "Supervisely"),
        (layouts.cub_200, "images.txt", "only counts the rows"),
        (layouts.cub_200, "bounding_boxes.txt", "numbers in images.txt, which is not supported"),
        (layouts.cub_200, "image_class_labels.txt", "in images.txt, which is not supported"),
        (layouts.mot, "train/MOT17-02/gt/gt.txt", "frame numbers, which is not supported"),
        (layouts.kaggle_imagenet, "LOC_val_solution.csv", "boxes in one cell"),
        (layouts.open_images, "annotations/test-annotations-bbox.csv", "look like fractions"),
    ],
)
def test_a_label_file_is_refused_with_its_cause(layout, label_file, message, tmp_path):
    with pytest.raises(UsageError, match=message):
        listing_of(write_tree(tmp_path, *layout()) / label_file)


@pytest.mark.parametrize(
    ("layout", "unused"),
    [
        (layouts.cub_200, "train_test_split.txt"),
        (layouts.food_101, "meta/train.txt"),
        (layouts.describable_textures, "labels/train1.txt"),
        (layouts.stanford_dogs, "Annotation/n00-kite/n00_2"),
        (layouts.gtsrb, "GT-00000.csv"),
    ],
)
def test_class_folders_are_read_and_other_files_are_named(layout, unused, tmp_path, warnings):
    images, files = layout()
    rows = rows_of(write_tree(tmp_path, images, files))
    assert {name: label for name, label, _ in rows} == {n: n.split("/")[-2] for n in images}
    assert any(unused in warning for warning in warnings)


def test_davis_is_read_as_images_with_masks(tmp_path):
    images, files = layouts.davis()
    listing = listing_of(write_tree(tmp_path, images, files))
    assert listing.filenames == images
    masks = [name for name in files if name.endswith(".png")]
    assert [one.mask.removeprefix(f"{tmp_path}/") for one in listing.annotations.values()] == masks
    unused = "Not used: ImageSets/2017/train.txt, ImageSets/2017/val.txt."
    assert unused in listing.catalog.source_summary


def test_oxford_pets_is_read_from_its_list(tmp_path):
    top = write_tree(tmp_path, *layouts.oxford_pets())
    rows = rows_of(top / "annotations/list.txt", label_column="2")
    assert [row[:2] for row in rows[:2]] == [("wren_1", "2"), ("kite_2", "1")] and len(rows) == 6


def test_oxford_pets_is_not_taken_for_the_few_images_that_have_a_box(tmp_path):
    with pytest.raises(UsageError, match=r"left out, though their labels are in annotations/list"):
        listing_of(write_tree(tmp_path, *layouts.oxford_pets()))
