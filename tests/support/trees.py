"""Folders of images with other files among them."""

import json

from tests.support.making import listing_of, write_images


def write_tree(top, pictures, files):
    """Each of `files` is bytes, text, or a value to save as JSON."""
    write_images(top, pictures)
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        content = content if isinstance(content, str | bytes) else json.dumps(content)
        (top / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return top


def reading_of(source, **options):
    return list(listing_of(source, **options).catalog.source_summary)


def coco_of(*names):
    """One box in each image."""
    return {
        "images": [{"id": i, "file_name": name} for i, name in enumerate(names)],
        "annotations": [
            {"image_id": i, "category_id": 1, "bbox": [10, 45, 80, 10]} for i in range(len(names))
        ],
        "categories": [{"id": 1, "name": "pen"}],
    }
