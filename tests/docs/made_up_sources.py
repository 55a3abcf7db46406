"""Writes the small sources that the pages on splitting, selecting and updating have in common."""

import json
from pathlib import Path

from PIL import Image

from tests.support.making import encoded, picture

STREET_CLASSES = ["person", "bicycle", "car", "bus", "truck"]


def write_photo(path, seed, height=48, width=64):
    """Writes an image that resembles none of another seed, in the format of its extension."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    kind = "PNG" if path.suffix == ".png" else "JPEG"
    path.write_bytes(encoded(picture(seed, height, width), kind))


def write_resized_copy(original, copy):
    """Writes a near-duplicate: the same image, larger and with other bytes."""
    with Image.open(original) as image:
        image.resize((image.width * 2, image.height * 2)).save(copy)


def write_pets(folder="pets"):
    """Writes cat/0.jpg to cat/19.jpg, and dog/20.jpg to dog/39.jpg."""
    for number in range(40):
        write_photo(f"{folder}/{'cat' if number < 20 else 'dog'}/{number}.jpg", number)


def write_visits():
    """Writes visits.csv, with two scans for each of 20 patients."""
    lines = ["image,diagnosis,patient,age,site"]
    for number in range(40):
        patient = number // 2
        diagnosis = "sick" if patient % 2 else "healthy"
        site = "pilot" if patient % 5 == 0 else "north"
        write_photo(f"scans/{number}.jpg", 100 + number)
        lines.append(f"scans/{number}.jpg,{diagnosis},p{patient},{12 + 3 * patient},{site}")
    Path("visits.csv").write_text("\n".join(lines) + "\n")


def write_coco(folder, classes, boxes_by_image, height=48, width=64):
    """Writes a COCO folder. Each box is a class's name, then x, y, width and height."""
    images, annotations = [], []
    for number, boxes in enumerate(boxes_by_image):
        write_photo(f"{folder}/images/{number}.jpg", 200 + number, height, width)
        size = {"width": width, "height": height}
        images.append({"id": number, "file_name": f"{number}.jpg", **size})
        for name, *box in boxes:
            ids = {"id": len(annotations), "image_id": number}
            annotations.append(ids | {"category_id": classes.index(name) + 1, "bbox": box})
    categories = [{"id": number, "name": name} for number, name in enumerate(classes, 1)]
    content = {"images": images, "annotations": annotations, "categories": categories}
    Path(folder, "annotations.json").write_text(json.dumps(content))


def write_streets(folder="coco"):
    """Writes ten images with one box each, so that each of the five classes has two."""
    write_coco(folder, STREET_CLASSES, [[(name, 10, 10, 30, 20)] for name in STREET_CLASSES * 2])
