"""The inputs of docs/how-to/recipes.md."""

from pathlib import Path

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support.making import write_images


def prepare():
    sources.class_folders()
    sources.kaggle_zip()
    sources.tags()
    sources.visits()
    sources.beans()
    sources.voc("VOC2012")
    sources.coco()
    sources.street_photos("val2017")
    sources.write_files({"instances.json": sources.coco_json()})
    _aerial_scene()
    sources.celeba()
    sources.street_photos("images")
    sources.street_masks("masks")
    write_images("data/lr", ["a.png", "b.png"], 12, 18)
    write_images("data/hr", ["a.png", "b.png"], 24, 36)
    sources.multiband_tiffs("sentinel")
    sources.ct_scans("scans")


def _aerial_scene():
    """Writes an image that is two tiles wide, with a box in each tile."""
    write_images("aerial", ["field.jpg"], 512, 960)
    boxes = [{"image_id": 1, "category_id": 1, "bbox": [x, 100, 40, 20]} for x in (100, 800)]
    content = {
        "images": [{"id": 1, "file_name": "field.jpg"}],
        "annotations": boxes,
        "categories": [{"id": 1, "name": "car"}],
    }
    sources.write_files({"aerial.json": content})


def check(names):
    assert list(reader.info("out/folds").splits) == names["folds"]
    assert reader.info("out/kaggle").splits["test"].is_unlabelled
    assert reader.info("out/adults").splits["train"].num_records == 16
    assert list(reader.info("out/traffic").box_classes) == ["background", "person", "vehicle"]
    assert reader.info("out/tiles").splits["train"].num_records == 2
    assert tuple(reader.info("out/small").image_shape) == (64, 64, 3)
    assert Path("audit.html").exists()
