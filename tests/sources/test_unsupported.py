"""Folders that no format reads are refused by name, and all others are read."""

import re

import numpy as np
import pytest
from PIL import JpegImagePlugin

from beam_pipeline import UsageError
from tests.support.making import encoded, listing_of, picture, rows_of
from tests.support.poison import many_scans
from tests.support.trees import coco_of, write_tree

VOC = '<annotation verified="yes"><filename>1.jpg</filename><object/></annotation>'
CAPTIONS = coco_of("1.jpg") | {"annotations": [{"id": 1, "image_id": 0, "caption": "a pen"}]}
TRAIN = "train/a/1 train/b/1"
NOT_CLASSES = "folders are not classes"


def pictures(names):
    return [f"{name}.jpg" for name in names.split()]


REFUSED = [
    (
        "pics/1 pics/2",
        {
            "ann/a_captions.json": CAPTIONS,
            "ann/b.json": coco_of("1.jpg"),
            "ann/c.json": coco_of("2.jpg"),
        },
        r"COCO.*Give '.*ann/b.json' as SOURCE, with --images '.*/pics'",
    ),
    ("day/1 night/1", {"result.json": coco_of("1.jpg")}, "COCO.*result.json' as SOURCE"),
    ("1", {"captions.json": CAPTIONS}, "COCO's captions"),
    ("x/val/1", {"x/wider_face_split/wider_face_val_bbx_gt.txt": "1"}, "WIDER.*/x' as SOURCE"),
    ("x/Img/1", {"x/Anno/list_attr_celeba.txt": "1"}, "CelebA.*/x' as SOURCE"),
    (f"{TRAIN} val/images/2", {"val/val_annotations.txt": "2.jpg\ta"}, "Tiny ImageNet"),
    ("", {"000.tar": "x", "001.tar": "x"}, "archives .000.tar and 1 more"),
    ("", {"train.zip": "x"}, "archives.*Give one"),
    ("00000/1 00001/2", {"00000/1.txt": "pen", "00001/2.txt": "ink"}, "annotation file each"),
    ("img/1", {"ann/1.jpg.json": {}}, "annotation file each"),
    ("train/img_1", {"truth/gt_img_1.txt": "1,2,word"}, "annotation file each"),
    ("1 2 3", {"via.json": {"x": {"filename": "1.jpg", "regions": []}}}, r"label file \(via"),
    ("flowers/1", {"key.csv": "id,kind\n1,rose"}, "key.csv' as SOURCE"),
    ("day/1 night/2", {"b.csv": "file,class,xmin\nday/1.jpg,a,1"}, "b.csv' as SOURCE"),
    ("jpg/1 jpg/2", {"imagelabels.mat": "x"}, r"label file \(imagelabels.mat"),
    (
        "train_images/a test_images/b",
        {"sample_submission.csv": "id,y\nb,0", "train.csv": "id,y\na,1"},
        r"\(train.csv\).*train.csv' as SOURCE",
    ),
    ("train/1 test/1 extra/1", {}, f"{NOT_CLASSES} .test, train are named like splits"),
    ("seg_train/a/1 seg_test/a/1 seg_pred/1", {}, "named like splits"),
    (f"{TRAIN} spare/a/1", {}, "'train' is named like a split"),
    (f"{TRAIN} test/unknown/1", {}, "'test' holds only 'unknown'"),
    (f"{TRAIN} test/images/1", {}, "'test' holds only 'images'"),
    ("cat/1 dog/1 images/1", {}, "'images' names no class"),
    ("skin_images_part_1/1 skin_images_part_2/2", {}, "pieces of one set"),
    ("batch1/1 batch2/2", {}, "pieces of one set"),
    ("a/1 b/2 copy/a/1 copy/b/2", {}, "a copy of itself inside .*/copy' as SOURCE"),
    ("1/image 1/mask 2/image 2/mask 3/image 3/mask", {}, "a folder for each image and its masks"),
    ("input/1 target/1", {}, "input, target name no classes"),
]


@pytest.mark.parametrize(("names", "files", "message"), REFUSED, ids=range(len(REFUSED)))
def test_refused_by_name(tmp_path, names, files, message):
    top = write_tree(tmp_path, pictures(names), files)
    with pytest.raises(UsageError, match=f"looks like .*{message}"):
        listing_of(top)
    if names:
        assert listing_of(top, label_type="none").filenames == sorted(pictures(names))


@pytest.mark.parametrize(
    ("name", "message"),
    [("data/train-0.parquet", "not Parquet"), ("train-00000-of-00001", "not a TFRecord file")],
)
def test_a_damaged_file_of_pictures_is_named(tmp_path, name, message):
    with pytest.raises(UsageError, match=f"{name} is .*{message}"):
        listing_of(write_tree(tmp_path, [], {name: "PAR1"}))


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": "train: train\nnames: [cat, dog]"},
        {"cat/0.xml": VOC},
        {"cat/0.txt": "blurred", "info.json": {"images": 12}, "classes.txt": "0 cat\n1 dog"},
        {"download.zip": "x", "old/train-00000-of-00001.tfrecord": "x", "0.tar": "x"},
        {"metadata.csv": "photo,author\ncat/0.jpg,me"},
        {"train.json": coco_of("cat/0.jpg") | {"annotations": [{"image_id": 0, "category_id": 1}]}},
    ],
    ids=lambda files: next(iter(files)),
)
def test_class_folders_outweigh_a_few_other_files(tmp_path, files, warnings):
    names = [f"{name}/{i}.jpg" for name in ("cat", "dog") for i in range(6)]
    assert rows_of(write_tree(tmp_path, names, files)) == [(n, n[:3], None) for n in names]
    assert len(warnings) == 1 and all(name in warnings[0] for name in files)


@pytest.mark.parametrize(
    ("names", "files"),
    [
        ("pics/1", {"ann/b.json": coco_of("1.jpg"), "ann/c.json": coco_of("1.jpg")}),
        ("flowers/1 flowers/2", {"key.csv": "id,kind\n1,rose\n2,iris"}),
        ("x/WIDER_val/images/1", {"x/wider_face_split/wider_face_val_bbx_gt.txt": "1.jpg\n0"}),
        ("x/img_align_celeba/1", {"x/list_attr_celeba.txt": "1\nBald Young\n1.jpg -1 1"}),
    ],
    ids=range(4),
)
def test_the_source_that_a_refusal_names_can_be_read(tmp_path, names, files):
    with pytest.raises(UsageError) as refusal:
        listing_of(write_tree(tmp_path, pictures(names), files))
    cure = re.search("'([^']+)' as SOURCE(?:, with --images '([^']+)')?", str(refusal.value))
    listing = listing_of(cure[1], images=cure[2])
    assert len(listing) == len(pictures(names)) and listing.catalog.schema.fields


@pytest.mark.parametrize(
    ("names", "files"),
    [
        ("pics/1", {"ann/a_captions.json": CAPTIONS, "ann/b.json": coco_of("1.jpg")}),
        ("day/1 night/2", {"result.json": coco_of("day/1.jpg", "night/2.jpg")}),
        ("Train/1", {"annotations/instances_a.json": coco_of("1.jpg")}),
    ],
    ids=range(3),
)
def test_a_single_coco_file_is_read_in_folders_of_any_name(tmp_path, names, files):
    listing = listing_of(write_tree(tmp_path, pictures(names), files))
    assert [len(found.boxes) for found in listing.annotations.values()] == [1] * len(names.split())


def test_labelmes_drawn_masks_are_no_class_folders(tmp_path):
    names = [f"{name}_json/{file}.png" for name in "ab" for file in ("img", "label", "label_viz")]
    top = write_tree(tmp_path, names, {"a_json/label_names.txt": "_background_\nperson"})
    with pytest.raises(
        UsageError, match=r"not class folders.*LabelMe's JSON files as SOURCE instead.$"
    ):
        listing_of(top)


def mask(seed, value):
    pixels = np.zeros((24, 36), np.uint8)
    pixels[4 : 12 + seed, 8:24] = value
    return pixels


@pytest.mark.parametrize(
    ("image", "its_mask", "value"),
    [
        ("a/{}.jpg", "b/{}.png", 1),
        ("cells/cell_{}.png", "cells_mask/mask_{}.png", 255),
        ("roads/{}.jpg", "truth_masks/{}.jpg", 255),
        ("ill/scan ({}).png", "ill/scan ({})_mask.png", 255),
        ("{}_sat.jpg", "{}_mask.png", 255),
        ("{}.jpg", "{}.png", 3),
    ],
)
def test_masks_are_told_by_their_pixels(tmp_path, image, its_mask, value):
    names = [image.format(i) for i in range(4)]
    kind = "PNG" if its_mask.endswith("png") else "JPEG"
    top = write_tree(tmp_path, names, {})
    photos = {its_mask.format(i): encoded(picture(9 + i), kind) for i in range(4)}
    assert len(listing_of(write_tree(top, [], photos))) == 8
    masks = {its_mask.format(i): encoded(mask(i, value), kind) for i in range(4)}
    write_tree(top, [], masks)
    if its_mask.startswith("b/"):  # no name says which are the masks
        with pytest.raises(UsageError, match="pairs of images and masks"):
            listing_of(top)
    listing = listing_of(top, masks=top / "b" if its_mask.startswith("b/") else None)
    assert listing.filenames == names and not listing.problems and not listing.catalog.classes


def test_masks_of_pictures_with_few_colours(tmp_path):
    files = {f"scans/{i}.png": encoded(np.full((24, 36, 3), i, np.uint8), "PNG") for i in range(3)}
    files |= {f"truth/{i}.png": encoded(mask(i, 1), "PNG") for i in range(3)}
    with pytest.raises(UsageError, match="pairs of images and masks"):
        listing_of(write_tree(tmp_path, [], files))


def test_classes_of_plain_drawings_are_no_masks(tmp_path):
    classes = ("mask", "no_mask")
    files = {f"{name}/{i}.png": encoded(mask(i, 255), "PNG") for name in classes for i in range(3)}
    assert listing_of(write_tree(tmp_path, [], files)).catalog.classes == classes


def test_the_search_for_masks_decodes_no_jpeg_of_endless_scans(tmp_path, monkeypatch):
    for name, data in (("cat/1.jpg", many_scans(501)), ("dog/1.png", encoded(picture(), "PNG"))):
        (tmp_path / name).parent.mkdir()
        (tmp_path / name).write_bytes(data)
    monkeypatch.setattr(JpegImagePlugin.JpegImageFile, "load", lambda _: pytest.fail("decoded"))
    assert len(listing_of(tmp_path)) == 2


# By the first word of a sample's name: its rows and its first class, or what its refusal says.
SAMPLES = {
    "cat": (6, "cat"),
    "celeba": (2, "5_o_Clock_Shadow"),
    "coco_layout": (2, "a"),
    "coco_tinycoco": (8, "person"),
    "wider": (3, "face"),
    "archive": "archives",
    "cocorle": (2, "person"),
    "cvat_datumaro": "several exports",
    "cvat_estop": (2, "estop"),
    "dicom": "train-rle.csv",
    "geotiff": (2, None),
    "imagefolder_diffengine": (1, None),
    "imagefolder_dnth": (8, "0"),
    "labelme": (3, "date"),
    "labelstudio": "several exports",
    "masks_imagesegkeras": (4, None),
    "masks_unet": (3, None),
    "mtcnn": "Cannot find the images",
    "voc_bccd": (14, "Platelets"),
    "voc_datumaro": (2, "cat"),
    "voc_raccoon": (6, "raccoon"),
    "vocseg": (2, None),
    "yolo_cvat-datumaro": "several YOLO settings",
    "yolo_labelformat": (2, "person"),
    "yoloseg": (2, "kite"),
}


def test_every_public_dataset_is_read_or_refused_by_name(samples):
    folders = sorted((samples / "datasets").iterdir())
    assert len(folders) > 20
    for folder in (one for one in folders if not one.name.startswith(("parquet", "webdataset"))):
        expected = SAMPLES.get(folder.name) or SAMPLES[folder.name.partition("_")[0]]
        if isinstance(expected, str):
            with pytest.raises(UsageError, match=expected):
                listing_of(folder)
        else:
            listing = listing_of(folder)
            first = next((some[0] for some in listing.catalog.names.values() if some), None)
            assert (len(listing), first, listing.problems) == (*expected, {}), folder.name


def test_every_public_yolo_export(samples):
    folders = [
        path for path in (samples / "datasets/yolo_cvat-datumaro").iterdir() if path.is_dir()
    ]
    counts = {path.name: len(listing_of(path).annotations[0].boxes) for path in folders}
    assert counts == {name: 1 if "pose" in name else 2 for name in counts} and len(counts) == 9
