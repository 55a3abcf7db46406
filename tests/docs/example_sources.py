"""Writes the small sources that the pages about source formats convert, in the current folder."""

import json
import shutil
from pathlib import Path

import numpy as np
import pyarrow as pa
import pydicom
from pyarrow import parquet

from beam_pipeline.tools.demo_faces import write_attribute_list
from tests.support import exports
from tests.support.archives import pack
from tests.support.making import encoded, picture, write_images
from tests.support.pictures import tiff
from tests.support.scenes import HEIGHT, WIDTH, png, voc_xml
from tests.support.trees import write_tree

STREET_CLASSES = ["person", "bicycle", "car", "bus"]
# Each image's objects, as a class and two corners in pixels. An image is 80 wide and 50 high.
STREET = {
    "001": [("person", 8, 10, 24, 40), ("bicycle", 40, 20, 72, 45)],
    "002": [("car", 16, 15, 56, 35)],
    "003": [("bus", 4, 5, 60, 40), ("person", 64, 10, 76, 45)],
    "004": [("bicycle", 20, 20, 52, 45)],
    "005": [("person", 32, 5, 48, 45)],
    "006": [("car", 8, 20, 48, 40), ("person", 56, 10, 72, 40)],
}
STREET_SPLITS = {"train": ["001", "002", "003", "004"], "val": ["005", "006"]}
NUMBERED = [f"{number:02}.jpg" for number in range(1, 21)]


def write_files(files):
    """Writes each value of a dict: bytes, text, or a value to save as JSON."""
    write_tree(Path(), [], files)


def lines(*rows):
    return "".join(f"{row}\n" for row in rows)


def photo(seed):
    return encoded(picture(seed, HEIGHT, WIDTH))


def class_folders(top="pets"):
    """Writes ten cats and ten dogs."""
    names = [f"{kind}/{name}" for kind in ("cat", "dog") for name in NUMBERED[:10]]
    write_images(top, names)


def split_class_folders(top):
    """Writes cats and dogs in train/ and test/."""
    splits = {"train": NUMBERED[:8], "test": NUMBERED[8:10]}
    names = [
        f"{split}/{kind}/{name}"
        for split, own in splits.items()
        for kind in ("cat", "dog")
        for name in own
    ]
    write_images(top, names)


def table(name, header, rows, images="photos"):
    """Writes a table of the 20 numbered images. `rows` are the cells after the name, repeated."""
    write_images(images, NUMBERED)
    body = [f"{image},{rows[index % len(rows)]}" for index, image in enumerate(NUMBERED)]
    write_files({name: lines(header, *body)})


def visits(images="photos"):
    rows = [f"p{n // 2 + 1},{14 + 3 * (n // 2)},{('healthy', 'sick')[n % 2]}" for n in range(20)]
    table("visits.csv", "file,patient,age,label", rows, images)


def tags(images="photos"):
    table("tags.csv", "file,tags", ["rust|scab", "scab", "", "mildew|rust"], images)


def kaggle_zip():
    """Writes a competition's download, whose table names the images without their extension."""
    files = {f"train/a{n}.jpg": photo(n) for n in range(10)}
    files |= {f"test/b{n}.jpg": photo(10 + n) for n in range(4)}
    files["train.csv"] = lines("image_id,target", *(f"a{n},{n % 2}" for n in range(10))).encode()
    pack(Path("kaggle.zip"), files)


def street_mask(stem):
    """Returns an image's class numbers, with 0 for the background."""
    mask = np.zeros((HEIGHT, WIDTH), np.uint8)
    for name, x0, y0, x1, y1 in STREET[stem]:
        mask[y0:y1, x0:x1] = STREET_CLASSES.index(name) + 1
    return mask


def street_photos(folder, stems=STREET):
    write_files({f"{folder}/{stem}.jpg": photo(int(stem)) for stem in stems})


def street_masks(folder):
    write_files({f"{folder}/{stem}.png": png(street_mask(stem)) for stem in STREET})


def voc(top):
    street_photos(f"{top}/JPEGImages")
    street_masks(f"{top}/SegmentationClass")
    write_files({f"{top}/Annotations/{stem}.xml": voc_xml(STREET[stem]) for stem in STREET})
    for split, stems in STREET_SPLITS.items():
        for task in ("Main", "Segmentation"):
            write_files({f"{top}/ImageSets/{task}/{split}.txt": lines(*stems)})


def yolo(top):
    def row(name, x0, y0, x1, y1):
        centre = f"{(x0 + x1) / 2 / WIDTH:g} {(y0 + y1) / 2 / HEIGHT:g}"
        return f"{STREET_CLASSES.index(name)} {centre} {(x1 - x0) / WIDTH:g} {(y1 - y0) / HEIGHT:g}"

    for split, stems in STREET_SPLITS.items():
        street_photos(f"{top}/images/{split}", stems)
        for stem in stems:
            rows = [row(*one) for one in STREET[stem]]
            write_files({f"{top}/labels/{split}/{stem}.txt": lines(*rows)})
    names = f"names: [{', '.join(STREET_CLASSES)}]"
    write_files({f"{top}/data.yaml": lines("train: images/train", "val: images/val", names)})


def coco_json(stems=STREET):
    """Returns a COCO file's content. An object's mask is a triangle within its box."""
    images, annotations = [], []
    for stem in stems:
        image_id = int(stem)
        images.append(
            {"id": image_id, "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT}
        )
        for name, x0, y0, x1, y1 in STREET[stem]:
            annotations.append(
                {
                    "id": len(annotations) + 1,
                    "image_id": image_id,
                    "category_id": STREET_CLASSES.index(name) + 1,
                    "bbox": [x0, y0, x1 - x0, y1 - y0],
                    "segmentation": [[x0, y0, x1, y0, x0, y1]],
                }
            )
    categories = [{"id": n, "name": name} for n, name in enumerate(STREET_CLASSES, 1)]
    return {"images": images, "annotations": annotations, "categories": categories}


def coco(top="coco"):
    for split, stems in STREET_SPLITS.items():
        street_photos(f"{top}/{split}2017", stems)
        write_files({f"{top}/annotations/instances_{split}2017.json": coco_json(stems)})


def box_table(name="boxes.csv", images="photos"):
    street_photos(images)
    rows = [",".join(map(str, (f"{stem}.jpg", *one))) for stem in STREET for one in STREET[stem]]
    write_files({name: lines("filename,class,xmin,ymin,xmax,ymax", *rows)})


def run_length_table(top):
    """Writes Kaggle's train.csv with a row for each object, counted down the columns from 1."""
    street_photos(f"{top}/train")
    rows = []
    for stem, objects in STREET.items():
        for name, x0, y0, x1, y1 in objects:
            runs = " ".join(f"{x * HEIGHT + y0 + 1} {y1 - y0}" for x in range(x0, x1))
            rows.append(f"{stem}.jpg,{name},{runs}")
    write_files({f"{top}/train.csv": lines("ImageId,ClassId,EncodedPixels", *rows)})


def cvat_zip(name):
    images = [
        exports.cvat_image(f"{stem}.jpg", *(exports.cvat_box(*one) for one in objects))
        for stem, objects in STREET.items()
    ]
    files = {f"images/{stem}.jpg": photo(int(stem)) for stem in STREET}
    files["annotations.xml"] = exports.cvat_xml(*images, labels=STREET_CLASSES).encode()
    pack(Path(name), files)


def celeba(top="celeba"):
    """Writes the attribute list, the list of boxes and the unaligned photos."""
    names = [f"{number:06}.jpg" for number in range(1, 7)]
    write_images(f"{top}/img_celeba", names, HEIGHT, WIDTH)
    rows = [(name, {"Smiling"} if n % 2 else {"Eyeglasses"}) for n, name in enumerate(names)]
    write_attribute_list(Path(top, "list_attr_celeba.txt"), rows)
    boxes = lines(len(names), "image_id x_1 y_1 width height", *(f"{n} 20 5 30 40" for n in names))
    write_files({f"{top}/list_bbox_celeba.txt": boxes})


def multiband_tiffs(folder, bands=13, dtype=np.uint16):
    """Writes four scenes of 16×16 pixels, with values below 3,000."""
    for seed in range(4):
        values = np.random.default_rng(seed).uniform(0, 3000, (16, 16, bands)).astype(dtype)
        data = tiff(values, photometric="minisblack", planarconfig="contig")
        write_files({f"{folder}/{seed}.tif": data})


def ct_scans(folder):
    """Copies the CT slice that comes with pydicom."""
    Path(folder).mkdir()
    shutil.copy(Path(pydicom.__file__).parent / "data/test_files/CT_small.dcm", folder)


def beans(folder="beans/data"):
    """Writes Parquet files as Hugging Face does, with the class names in the schema."""
    classes = {"_type": "ClassLabel", "names": ["angular_leaf_spot", "bean_rust", "healthy"]}
    features = {"image": {"_type": "Image"}, "labels": classes}
    metadata = {"huggingface": json.dumps({"info": {"features": features}})}
    Path(folder).mkdir(parents=True)
    for split, rows in {"train": range(9), "test": range(9, 12)}.items():
        images = [{"bytes": photo(row), "path": f"{row}.jpg"} for row in rows]
        data = pa.table({"image": images, "labels": [row % 3 for row in rows]}, metadata=metadata)
        parquet.write_table(data, f"{folder}/{split}-00000-of-00001.parquet")
