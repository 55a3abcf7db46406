"""Generates the benchmark's images and label lists, once."""

import json
import os
import random
import shutil
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from PIL import Image

from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.tools import demo_faces

DISTINCT_FACES = 3000
COPIES, PLANTED_EVERY = ("exact", "coarse", "halved"), 40
GROUP_COLUMNS = {"site": 100, "patient": 20_000, "visit": 5_000_000}  # the ids that each draws from
_ANNOTATION = """<annotation>
  <folder>images</folder>
  <filename>{:07d}.jpg</filename>
  <source><database>Unknown</database></source>
  <size><width>178</width><height>218</height><depth>3</depth></size>
  <segmented>0</segmented>
{}</annotation>
"""
_OBJECT = """  <object>
    <name>thing {}</name>
    <pose>Unspecified</pose>
    <truncated>0</truncated>
    <difficult>0</difficult>
    <bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>
  </object>
"""


def _once(folder: Path, make: Callable[[Path], None]) -> Path:
    if not (folder / ".complete").exists():
        print(f"Generating {folder}", file=sys.stderr)
        (folder / "images").mkdir(parents=True, exist_ok=True)
        make(folder)
        (folder / ".complete").touch()
    return folder


def _link(folder: Path, originals: list[Path], count: int) -> None:
    """`count` names for a few files, and an attribute list of them."""
    chance = random.Random(0)
    labels = [{a for a in demo_faces.ATTRIBUTES if chance.random() < 0.3} for _ in range(997)]
    rows = []
    for row in range(count):
        path = folder / "images" / f"{row + 1:07d}.jpg"
        if not path.exists():
            os.link(originals[row % len(originals)], path)
        rows.append((path.name, labels[row % len(labels)]))
    demo_faces.write_attribute_list(folder / "list_attr_celeba.txt", rows)


def celeba(root: Path, count: int) -> Path:
    """178×218 faces, with enough grain to reach CelebA's 7 KB a file."""

    def draw(folder: Path) -> None:
        noise = np.random.default_rng(0)
        for number in range(DISTINCT_FACES):
            pixels = np.asarray(demo_faces.draw_face(number)[0])[..., ::-1]
            grainy = np.clip(pixels + noise.normal(0, 4.2, (218, 178, 1)), 0, 255).astype(np.uint8)
            cv2.imwrite(
                str(folder / f"images/{number}.jpg"), grainy, [cv2.IMWRITE_JPEG_QUALITY, 75]
            )

    originals = sorted((_once(root / "faces", draw) / "images").iterdir())
    return _once(root / f"celeba-{count}", lambda folder: _link(folder, originals, count))


def photos(root: Path, count: int, width: int, height: int, distinct: int) -> Path:
    """Hard-edged shapes under noise at every scale, which is roughly a photo's spectrum."""

    def paint(folder: Path) -> None:
        chance = np.random.default_rng(1)
        originals = [folder / f"{number}.original" for number in range(distinct)]
        for path in originals:
            canvas = np.full((height, width, 3), 128, np.float32)
            for _ in range(60):
                centre = (int(chance.integers(width)), int(chance.integers(height)))
                radius, color = int(chance.integers(5, height // 4)), chance.uniform(30, 225, 3)
                cv2.circle(canvas, centre, radius, color.tolist(), -1)
            for scale in (1, 2, 4, 16, 64):
                grain = chance.normal(0, 6, (height // scale, width // scale)).astype(np.float32)
                canvas += cv2.resize(grain, (width, height))[..., None]
            pixels = np.clip(canvas, 0, 255).astype(np.uint8)
            path.write_bytes(cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 88])[1])
        _link(folder, originals, count)

    return _once(root / f"photos-{width}x{height}-{count}", paint)


def photos_with_boxes(root: Path, count: int, width: int, height: int, boxes: int) -> Path:
    """Photos and a COCO file, with so many boxes in each, of up to 300 pixels a side."""
    top = photos(root, count, width, height, min(count, 5 if width > 2000 else 50))
    chance, annotations = random.Random(0), []
    names = sorted(path.name for path in (top / "images").iterdir())
    for image in range(count):
        for _ in range(boxes):
            sides = [chance.randint(20, 300), chance.randint(20, 300)]
            corner = [chance.randint(0, width - sides[0]), chance.randint(0, height - sides[1])]
            annotations.append(
                {"id": len(annotations) + 1, "image_id": image, "bbox": corner + sides}
                | {"category_id": chance.randint(1, 3), "area": sides[0] * sides[1]}
                | {"iscrowd": 0, "segmentation": []}
            )
    size = {"width": width, "height": height}
    content = {
        "images": [{"id": image, "file_name": name} | size for image, name in enumerate(names)],
        "annotations": annotations,
        "categories": [{"id": number, "name": f"kind{number}"} for number in (1, 2, 3)],
    }
    (top / "instances.json").write_text(json.dumps(content))
    return top


def skewed(root: Path) -> Path:
    """Split folders, of which train has faces and test has photos of 6 million pixels."""

    def link(folder: Path) -> None:
        for split, source in (
            ("train", celeba(root, 900)),
            ("test", photos(root, 900, 3000, 2000, 3)),
        ):
            (folder / "images" / split).mkdir(exist_ok=True)
            for path in (source / "images").iterdir():
                os.link(path, folder / "images" / split / path.name)

    return _once(root / "skewed", link) / "images"


def coco(root: Path) -> Path:
    """An instances file the size of COCO's train2017: 118,000 images and 860,000 polygons."""

    def write(folder: Path) -> None:
        chance, images = random.Random(0), 118_000
        _link(folder, sorted((celeba(root, 100).parent / "faces/images").iterdir()), images)
        shapes = [[round(chance.uniform(0, 640), 2) for _ in range(50)] for _ in range(500)]
        listed = [
            {"license": 1, "file_name": f"{i:07d}.jpg", "height": 218, "width": 178, "id": i}
            | {"coco_url": f"http://example.com/train2017/{i:012d}.jpg"}
            for i in range(1, images + 1)
        ]
        with open(folder / "instances.json", "w") as file:
            file.write(f'{{"images": {json.dumps(listed)}, "annotations": [')
            for i in range(860_000):
                box = [round(chance.uniform(1, 89), 2) for _ in range(4)]
                item = {"segmentation": [shapes[i % 500]], "area": box[2] * box[3], "iscrowd": 0}
                item |= {"image_id": chance.randint(1, images), "bbox": box, "id": i}
                file.write(
                    "," * (i > 0) + json.dumps(item | {"category_id": chance.randint(1, 80)})
                )
            categories = [{"id": i, "name": f"thing {i}"} for i in range(1, 81)]
            file.write(f'], "categories": {json.dumps(categories)}}}')

    return _once(root / "coco", write)


def voc(root: Path, count: int) -> Path:
    """XML files as labelImg writes them, with three objects on average, as VOC2007 has."""

    def write(folder: Path) -> None:
        chance = random.Random(0)
        _link(folder, sorted((celeba(root, 100).parent / "faces/images").iterdir()), count)
        (folder / "list_attr_celeba.txt").unlink()
        (folder / "Annotations").mkdir(exist_ok=True)
        for row in range(1, count + 1):
            objects = "".join(
                _OBJECT.format(
                    chance.randrange(20), *(chance.randint(low, low + 80) for low in (1, 1, 90, 90))
                )
                for _ in range(chance.randint(1, 5))
            )
            (folder / f"Annotations/{row:07d}.xml").write_text(_ANNOTATION.format(row, objects))

    return _once(root / f"voc-{count}", write)


def class_table(root: Path, count: int) -> Path:
    """A CSV of 1,000 classes in random order. Only the images that planning looks at exist."""
    face = next((celeba(root, 100) / "images").iterdir())

    def write(folder: Path) -> None:
        labels = np.random.default_rng(2).integers(0, 1000, count, np.int16)
        with (folder / "labels.csv").open("w") as file:
            file.write("filename,label\n")
            for start in range(0, count, 1_000_000):
                rows = enumerate(labels[start : start + 1_000_000].tolist(), start)
                file.write("".join(f"{row:09d}.jpg,n{label:04d}\n" for row, label in rows))
        for row in {*evenly_spaced(count, 12), *evenly_spaced(count, 16)}:
            (folder / f"images/{row:09d}.jpg").write_bytes(face.read_bytes())

    return _once(root / f"classes-{count}", write)


def grouped_table(root: Path, count: int) -> Path:
    """A CSV of 10 classes, with a column of random groups for each of GROUP_COLUMNS."""

    def write(folder: Path) -> None:
        chance = np.random.default_rng(3)
        labels = (f"n{label}" for label in chance.integers(0, 10, count))
        sites, patients, visits = (chance.integers(1, n, count) for n in GROUP_COLUMNS.values())
        cells = zip(labels, sites, (f"p{n}" for n in patients), visits, strict=True)
        _write_table(root, folder, ["label", *GROUP_COLUMNS], list(cells))

    return _once(root / f"groups-{count}", write)


def attribute_table(root: Path, count: int, attributes: int) -> Path:
    """A CSV of attributes, which from 1 in 10,000 to 9 in 10 of the rows have."""

    def write(folder: Path) -> None:
        flags = np.random.default_rng(4).random((count, attributes))
        rows = (flags < np.geomspace(0.0001, 0.9, attributes)).astype(int).tolist()
        _write_table(root, folder, [f"a{number}" for number in range(attributes)], rows)

    return _once(root / f"attributes-{count}", write)


def _write_table(root: Path, folder: Path, head: list[str], rows: list[Any]) -> None:
    """Writes labels.csv. Only the images that planning looks at exist."""
    with (folder / "labels.csv").open("w") as file:
        print("filename", *head, sep=",", file=file)
        for number, cells in enumerate(rows):
            file.write(f"{number:09d}.jpg,{','.join(map(str, cells))}\n")
    face = next((celeba(root, 100) / "images").iterdir()).read_bytes()
    for row in {*evenly_spaced(len(rows), 12), *evenly_spaced(len(rows), 16)}:
        (folder / f"images/{row:09d}.jpg").write_bytes(face)


def planted(root: Path, count: int) -> Path:
    """Faces that all differ, and of every so many an exact, a coarse or a halved copy."""

    def draw(folder: Path) -> None:
        images, each = folder / "images", count // PLANTED_EVERY
        for number in range(count - len(COPIES) * each):
            demo_faces.draw_face(number)[0].save(images / f"{number}.jpg", quality=85)
        for number in range(each):
            shutil.copy(images / f"{3 * number}.jpg", images / f"{3 * number}.exact.jpg")
            coarse, halved = (Image.open(images / f"{3 * number + n}.jpg") for n in (1, 2))
            coarse.save(images / f"{3 * number + 1}.coarse.jpg", quality=50)
            halved.resize((89, 109)).save(images / f"{3 * number + 2}.halved.jpg")

    return _once(root / f"planted-{count}", draw)
