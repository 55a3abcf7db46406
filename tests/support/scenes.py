"""One generated scene, saved in each format; and records made without a pipeline."""

import io
import json
import math

import numpy as np
from PIL import Image

from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import fetch
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.images.coco_masks import rasterize
from beam_pipeline.job import ImageOptions
from beam_pipeline.records.example import parse_example
from tests.support import exports
from tests.support.making import encoded, listing_of, picture
from tests.support.trees import write_tree

CLASSES = ["ant", "bee", "no"]
WIDTH, HEIGHT = 80, 50
SIDES = [f"image/object/bbox/{side}" for side in ("xmin", "ymin", "xmax", "ymax")]
# The upright box around a rectangle of 20×10, which is rotated so that its sides rise by 3 in 4.
ROTATED = ("bee", 54, 28, 76, 48)
_ROTATED_CORNERS = [60, 28, 76, 40, 70, 48, 54, 36]
_DEGREES = math.degrees(math.atan2(3, 4))


def scene(count=6):
    """By each image's stem, its objects: a class and four corners. The first has none."""
    chance = np.random.default_rng(5)

    def one(number):
        x, y, width, height = chance.integers([0, 0, 4, 4], [50, 30, 30, 20]).tolist()
        return CLASSES[number % 3], x, y, x + width, y + height

    return {f"p{i}": [one(i + n) for n in range(i % 4)] for i in range(count)}


def scene_with_rotated_box(count):
    """The formats that can rotate a box save this one so, and the others save it upright."""
    objects = scene(count)
    objects["p1"].append(ROTATED)
    return objects


def photos(folder, stems):
    return {f"{folder}{s}.jpg": encoded(picture(i, HEIGHT, WIDTH)) for i, s in enumerate(stems)}


def png(values, dtype=np.uint8, palette=None):
    image = Image.fromarray(np.array(values, dtype))
    if palette:
        image.putpalette(palette)
    return encoded(image, "PNG")


def unpng(data):
    return np.asarray(Image.open(io.BytesIO(data)))


def voc_xml(objects, more="", size=(WIDTH, HEIGHT)):
    body = "".join(
        f"<object><name>{name}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>"
        for name, x0, y0, x1, y1 in objects
    )
    sides = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation>{more}{sides}{body}</annotation>"


def voc(objects):
    return photos("JPEGImages/", objects) | {
        f"Annotations/{stem}.xml": voc_xml(found) for stem, found in objects.items()
    }


def yolo(objects):
    def row(name, x0, y0, x1, y1):
        values = np.array([(x0 + x1) / 2, (y0 + y1) / 2, x1 - x0, y1 - y0]) / ([WIDTH, HEIGHT] * 2)
        return f"{CLASSES.index(name)} {' '.join(f'{value:.6f}' for value in values)}\n"

    labels = {
        f"labels/{s}.txt": "".join(row(*o) for o in found) for s, found in objects.items() if found
    }
    return (
        photos("images/", objects) | labels | {"data.yaml": "train: images\nnames: [ant, bee, no]"}
    )


def coco(objects):
    """Each object's mask is the triangle in its box's top left, whose tip is its one keypoint."""
    entries = [(at, *one) for at, found in enumerate(objects.values()) for one in found]
    images = [
        {"id": at, "file_name": f"{stem}.jpg", "width": WIDTH, "height": HEIGHT}
        for at, stem in enumerate(objects)
    ]
    annotations = [
        {"id": number, "image_id": at, "category_id": CLASSES.index(name) + 1}
        | {"bbox": [x0, y0, x1 - x0, y1 - y0], "segmentation": [[x0, y0, x1, y0, x0, y1]]}
        | {"keypoints": [x1, y0, 2, 0, 0, 0]}
        for number, (at, name, x0, y0, x1, y1) in enumerate(entries)
    ]
    kinds = [{"id": i, "name": n, "keypoints": ["tip", "toe"]} for i, n in enumerate(CLASSES, 1)]
    captions = [
        {"image_id": at, "caption": f"take {n} "}
        for at in range(len(images))
        for n in range(at % 3)
    ]
    return photos("train/", objects) | {
        "annotations/instances_train.json": {
            "images": images,
            "annotations": annotations,
            "categories": kinds,
        },
        "annotations/captions_train.json": {"images": images, "annotations": captions},
    }


def labelme(objects):
    def shape(name, x0, y0, x1, y1):
        return {"label": name, "points": [[x1, y1], [x0, y0]], "shape_type": "rectangle"}

    return photos("", objects) | {
        f"{stem}.json": {"shapes": [shape(*one) for one in found], "imagePath": f"{stem}.jpg"}
        for stem, found in objects.items()
    }


def cvat(objects):
    def box(one):
        if one == ROTATED:  # about its centre
            return exports.cvat_box("bee", 55, 33, 75, 43, rotation=_DEGREES)
        return exports.cvat_box(*one)

    images = [exports.cvat_image(f"{s}.jpg", *map(box, found)) for s, found in objects.items()]
    xml = exports.cvat_xml(*images, labels=CLASSES)
    return photos("images/", objects) | {"annotations.xml": xml}


def label_studio(objects):
    def result(name, x0, y0, x1, y1):
        if (name, x0, y0, x1, y1) == ROTATED:  # about its first corner
            return exports.rectangle_region(name, 60, 28, 20, 10, _DEGREES)
        return exports.rectangle_region(name, x0, y0, x1 - x0, y1 - y0)

    tasks = [
        exports.task(f"/data/local-files/?d=images/{stem}.jpg", *(result(*one) for one in found))
        for stem, found in objects.items()
    ]
    return photos("images/", objects) | {"project-1.json": tasks}


def box_table(objects):
    rows = [(f"{s}.jpg", *one) for s, found in objects.items() for one in found or [[""] * 5]]
    lines = "".join(",".join(map(str, row)) + "\n" for row in rows)
    return photos("", objects) | {"boxes.csv": f"file,class,xmin,ymin,xmax,ymax\n{lines}"}


def mask_of(one):
    """The pixels that an object covers."""
    if one == ROTATED:
        return rasterize(_ROTATED_CORNERS, (WIDTH, HEIGHT)).astype(bool)
    _, x0, y0, x1, y1 = one
    mask = np.zeros((HEIGHT, WIDTH), bool)
    mask[y0:y1, x0:x1] = True
    return mask


def run_length_table(objects, order):
    """Kaggle's table, with a row for each object. `order` is the value of --rle."""

    def runs(one):
        pixels = mask_of(one).ravel("C" if order == "rows" else "F")
        edges = np.flatnonzero(np.diff(pixels, prepend=False, append=False))
        starts, ends = edges[::2], edges[1::2]
        firsts = starts - [0, *ends[:-1]] if order == "relative" else starts + 1
        return " ".join(f"{a} {b}" for a, b in zip(firsts, ends - starts, strict=True))

    lines = ["ImageId,ClassId,EncodedPixels"]
    for stem, found in objects.items():
        lines += [f"{stem}.jpg,{one[0]},{runs(one)}" for one in found] or [f"{stem}.jpg,,"]
    return photos("train/", objects) | {"train.csv": "\n".join(lines)}


def imagefolder(objects):
    def line(stem, found):
        boxes = [[x0, y0, x1 - x0, y1 - y0] for _, x0, y0, x1, y1 in found]
        inner = {"bbox": boxes, "category": [one[0] for one in found]}
        return json.dumps({"file_name": f"{stem}.jpg", "objects": inner}) + "\n"

    return photos("train/", objects) | {
        "train/metadata.jsonl": "".join(map(line, objects, objects.values()))
    }


def everything(top, count=6):
    """A COCO tree with masks of classes beside it, and the options that take all of it."""
    objects = scene(count)
    masks = {}
    for stem, found in objects.items():
        plane = np.zeros((HEIGHT, WIDTH), np.uint8)
        for name, x0, y0, x1, y1 in found:
            plane[y0:y1, x0:x1] = CLASSES.index(name) + 1
        masks[f"truth/{stem}.png"] = png(plane)
    write_tree(top, [], coco(objects) | masks)
    return {"annotations": ["boxes", "masks", "keypoints", "captions"], "masks": top / "truth"}


def records_of(source, image=None, **options):
    """By file name: the record as a dict of lists, or else the reason why it is rejected."""
    rows = listing_of(source, **options)
    schema, found = rows.catalog.schema, {}
    encoder = Encoder(record_format(None, image or ImageOptions(), schema), schema)
    stored = RowBatch.from_json(rows.with_ids(range(len(rows))).to_json())
    for entry in rows.catalog.checked_rows(stored):
        records, tally = encoder.encode_one(fetch(entry))
        found[entry.filename] = (
            tally.rejected[0]["reason"]
            if tally.rejected
            else {key: list(values) for key, (_, values) in parse_example(*records).items()}
        )
    return found


def objects_of(record):
    """In the form of `scene`."""
    corners = np.array([record[side] for side in SIDES]).T * ([WIDTH, HEIGHT] * 2)
    names = [name.decode() for name in record["image/object/class/text"]]
    return [(name, *sides.round(3).tolist()) for name, sides in zip(names, corners, strict=True)]
