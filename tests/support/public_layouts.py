"""Small imitations of how well-known datasets and tools lay out their files.

Each function returns the names of the images, and the other files by name. An image is 36 wide and
24 high, and has one object, from (4, 2) to (20, 14).
"""

import numpy as np

from tests.support.scenes import png

NUMBERS = range(1, 7)
KINDS = ("kite", "wren")


def _lines(lines):
    return "".join(f"{line}\n" for line in lines)


def _kind(number):
    return KINDS[number % 2]


def _mask(value, background=0):
    pixels = np.full((24, 36), background)
    pixels[2:14, 4:20] = value
    return png(pixels)


def _voc_xml(name, kind):
    corners = "<xmin>4</xmin><ymin>2</ymin><xmax>20</xmax><ymax>14</ymax>"
    return (
        f"<annotation><filename>{name}</filename><size><width>36</width><height>24</height></size>"
        f"<object><name>{kind}</name><bndbox>{corners}</bndbox></object></annotation>"
    )


def oxford_pets():
    """Its classes are in lists, all images have a trimap, and only some have a box."""
    rows = {f"{_kind(n)}_{n}": f"{n % 2 + 1} {n % 2 + 1} 1" for n in NUMBERS}
    lines = [f"{stem} {numbers}" for stem, numbers in rows.items()]
    files = {
        "annotations/list.txt": _lines(["#Image CLASS-ID SPECIES BREED ID", "#ID: 1:2", *lines]),
        "annotations/trainval.txt": _lines(lines[:4]),
        "annotations/test.txt": _lines(lines[4:]),
    }
    files |= {f"annotations/trimaps/{stem}.png": _mask(1, 2) for stem in rows}
    files |= {f"annotations/xmls/{s}.xml": _voc_xml(f"{s}.jpg", "cat") for s in list(rows)[:2]}
    return [f"images/{stem}.jpg" for stem in rows], files


def cub_200():
    """Its label files refer to an image by its number in `images.txt`."""
    names = {n: f"00{n % 2 + 1}.{_kind(n)}/{_kind(n)}_{n:04}.jpg" for n in NUMBERS}
    return [f"images/{name}" for name in names.values()], {
        "images.txt": _lines(f"{n} {name}" for n, name in names.items()),
        "classes.txt": "1 001.kite\n2 002.wren\n",
        "image_class_labels.txt": _lines(f"{n} {n % 2 + 1}" for n in names),
        "train_test_split.txt": _lines(f"{n} {int(n < 5)}" for n in names),
        "bounding_boxes.txt": _lines(f"{n} 4.0 2.0 16.0 12.0" for n in names),
    }


def food_101():
    stems = [f"{_kind(n)}/{1000 + n}" for n in NUMBERS]
    files = {"meta/classes.txt": _lines(KINDS)}
    for split, own in {"train": stems[:4], "test": stems[4:]}.items():
        files[f"meta/{split}.txt"] = _lines(own)
        files[f"meta/{split}.json"] = {k: [s for s in own if s.startswith(k)] for k in KINDS}
    return [f"images/{stem}.jpg" for stem in stems], files


def describable_textures():
    """It lists several folds, such as `train1.txt` and `train2.txt`."""
    names = [f"{_kind(n)}/{_kind(n)}_{n:04}.jpg" for n in NUMBERS]
    files = {}
    for fold, order in {1: names, 2: names[::-1]}.items():
        for start, split in {0: "train", 2: "val", 4: "test"}.items():
            files[f"labels/{split}{fold}.txt"] = _lines(order[start : start + 2])
    return [f"images/{name}" for name in names], files


def stanford_dogs():
    """Its boxes are in Pascal VOC's XML, in files without an extension."""
    stems = {f"n0{n % 2}-{_kind(n)}/n0{n % 2}_{n}": _kind(n) for n in NUMBERS}
    files = {f"Annotation/{s}": _voc_xml(s.partition("/")[2], kind) for s, kind in stems.items()}
    return [f"Images/{stem}.jpg" for stem in stems], files


def kitti():
    row = "0.00 0 -1.50 4.00 2.00 20.00 14.00 1.60 1.70 3.90 0.50 1.70 40.00 -1.50"
    files = {f"training/label_2/{n:06}.txt": f"{_kind(n)} {row}\n" for n in NUMBERS}
    return [f"training/image_2/{n:06}.png" for n in NUMBERS], files


def dota():
    stems = {f"{'train' if n < 5 else 'val'}/{{}}/P{n:04}": _kind(n) for n in NUMBERS}
    files = {
        f"{stem.format('labelTxt')}.txt": f"4 2 20 2 20 14 4 14 {kind} 0\n"
        for stem, kind in stems.items()
    }
    return [f"{stem.format('images')}.png" for stem in stems], files


def visdrone():
    stems = [f"VisDrone2019-DET-{'train' if n < 5 else 'val'}/{{}}/{n:07}_d_1" for n in NUMBERS]
    files = {f"{stem.format('annotations')}.txt": "4,2,16,12,1,4,0,0\n" for stem in stems}
    return [f"{stem.format('images')}.jpg" for stem in stems], files


def mot():
    """Each sequence has one file of boxes, which refers to the images by their frame numbers."""
    images, files = [], {}
    for sequence in ("train/MOT17-02", "train/MOT17-04"):
        images += [f"{sequence}/img1/{n:06}.jpg" for n in NUMBERS]
        files[f"{sequence}/gt/gt.txt"] = _lines(f"{n},1,4,2,16,12,1,1,1.0" for n in NUMBERS)
        files[f"{sequence}/seqinfo.ini"] = "[Sequence]\nimDir=img1\nimExt=.jpg\n"
    return images, files


def mvtec_ad():
    """Only the faulty images of its test split have masks."""
    images = [f"{folder}/{n:03}.png" for folder in ("train/good", "test/good") for n in NUMBERS]
    images += [f"test/{kind}/{n:03}.png" for kind in ("bent", "cut") for n in NUMBERS]
    masks = [f"ground_truth/{kind}/{n:03}_mask.png" for kind in ("bent", "cut") for n in NUMBERS]
    return images, dict.fromkeys(masks, _mask(255))


def open_images():
    header = "ImageID,Source,LabelName,Confidence,XMin,XMax,YMin,YMax,IsOccluded,IsGroupOf"
    corners = f"{4 / 36},{20 / 36},{2 / 24},{14 / 24}"
    rows = [f"a{n:015x},xclick,/m/0{n % 2},1,{corners},0,0" for n in NUMBERS]
    return [f"images/test/a{n:015x}.jpg" for n in NUMBERS], {
        "annotations/test-annotations-bbox.csv": _lines([header, *rows]),
        "annotations/oidv6-class-descriptions.csv": "/m/00,kite\n/m/01,wren\n",
    }


def bdd100k():
    box = {"x1": 4, "y1": 2, "x2": 20, "y2": 14}
    frames = [
        {"name": f"b{n}-7f.jpg", "labels": [{"id": str(n), "category": _kind(n), "box2d": box}]}
        for n in NUMBERS
    ]
    images = [f"images/100k/train/{frame['name']}" for frame in frames]
    return images, {"labels/det_20/det_train.json": frames}


def gtsrb():
    """Each class folder has a table of its images' boxes."""
    images, files = [], {}
    for number in (0, 1):
        folder = f"Final_Training/Images/{number:05}"
        names = [f"00000_{n:05}.ppm" for n in NUMBERS]
        images += [f"{folder}/{name}" for name in names]
        header = "Filename;Width;Height;Roi.X1;Roi.Y1;Roi.X2;Roi.Y2;ClassId"
        rows = [f"{name};36;24;4;2;20;14;{number}" for name in names]
        files[f"{folder}/GT-{number:05}.csv"] = _lines([header, *rows])
    return images, files


def supervisely():
    files = {"meta.json": {"classes": [{"title": k, "shape": "rectangle"} for k in KINDS]}}
    points = {"exterior": [[4, 2], [20, 14]], "interior": []}
    for n in NUMBERS:
        shape = {"classTitle": _kind(n), "geometryType": "rectangle", "points": points}
        size = {"height": 24, "width": 36}
        files[f"ds0/ann/{n}.jpg.json"] = {"tags": [], "size": size, "objects": [shape]}
    return [f"ds0/img/{n}.jpg" for n in NUMBERS], files


def create_ml():
    """A box is given by its centre."""
    box = {"x": 12, "y": 8, "width": 16, "height": 12}
    entries = [
        {"image": f"{n}_jpg.rf.0a.jpg", "annotations": [{"label": _kind(n), "coordinates": box}]}
        for n in NUMBERS
    ]
    splits = {"train": entries[:4], "valid": entries[4:]}
    images = [f"{split}/{entry['image']}" for split, own in splits.items() for entry in own]
    return images, {f"{split}/_annotations.createml.json": own for split, own in splits.items()}


def vgg_image_annotator():
    shape = {"name": "polygon", "all_points_x": [4, 20, 20], "all_points_y": [2, 2, 14]}
    regions = {"0": {"shape_attributes": shape, "region_attributes": {}}}
    images, files = [], {}
    for split, numbers in {"train": NUMBERS[:4], "val": NUMBERS[4:]}.items():
        images += [f"{split}/{n}.jpg" for n in numbers]
        files[f"{split}/via_region_data.json"] = {
            f"{n}.jpg700": {"size": 700, "filename": f"{n}.jpg", "regions": regions}
            for n in numbers
        }
    return images, files


def vott():
    box = {"height": 12, "width": 16, "left": 4, "top": 2}
    assets = {
        f"f{n}": {
            "asset": {"id": f"f{n}", "name": f"{n}.jpg", "size": {"width": 36, "height": 24}},
            "regions": [{"type": "RECTANGLE", "tags": [_kind(n)], "boundingBox": box}],
        }
        for n in NUMBERS
    }
    export = {"name": "birds", "tags": [{"name": kind} for kind in KINDS], "assets": assets}
    return [f"{n}.jpg" for n in NUMBERS], {"birds-export.json": export}


def davis():
    """Its split lists name sequences, and not images."""
    frames = [f"480p/{kind}/{n:05}" for kind in KINDS for n in NUMBERS]
    files = {f"Annotations/{frame}.png": _mask(1) for frame in frames}
    files |= {"ImageSets/2017/train.txt": "kite\n", "ImageSets/2017/val.txt": "wren\n"}
    return [f"JPEGImages/{frame}.jpg" for frame in frames], files


def market_1501():
    """The class is the person's number, with which an image's name starts."""
    folders = ("bounding_box_train", "bounding_box_test", "query")
    return [f"{f}/{n % 2 + 1:04}_c1s1_{n:06}_00.jpg" for f in folders for n in NUMBERS], {}


def kaggle_imagenet():
    """It has class folders for training, and only a table for validation."""
    train = [f"n0{n % 2}/n0{n % 2}_{n}" for n in NUMBERS]
    validation = {f"ILSVRC2012_val_{n:08}": f"n0{n % 2}" for n in NUMBERS}
    images = [f"ILSVRC/Data/CLS-LOC/train/{stem}.JPEG" for stem in train]
    images += [f"ILSVRC/Data/CLS-LOC/val/{stem}.JPEG" for stem in validation]
    rows = [f"{stem},{synset} 4 2 20 14 " for stem, synset in validation.items()]
    return images, {
        "LOC_val_solution.csv": _lines(["ImageId,PredictionString", *rows]),
        "LOC_synset_mapping.txt": "n00 kite\nn01 wren, jenny wren\n",
    }
