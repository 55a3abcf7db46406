"""The inputs of docs/how-to/tiles-and-crops.md, and what the page claims about the results."""

from pathlib import Path

from beam_pipeline import reader
from tests.docs.made_up_sources import write_coco, write_photo, write_streets
from tests.support.regions import records_by_name, splits_by_image
from tests.support.scenes import png
from tests.support.trees import write_tree


def prepare():
    ships = [("ship", 100, 100, 60, 40), ("ship", 700, 300, 60, 40)]
    write_coco("aerial", ["ship"], [ships] * 5, height=512, width=960)
    write_streets()
    for number in range(2):
        write_photo(f"slides/{number}.png", number, height=256, width=512)
        write_tree(Path("masks"), [], {f"{number}.png": png([[0] * 300 + [1] * 212] * 256)})
    for number in (1, 2):
        write_photo(f"celeba/img_celeba/{number:06d}.jpg", number, height=300, width=240)
    write_photo("portraits/000001.jpg", 1, height=218, width=178)
    Path("celeba/list_attr_celeba.txt").write_text(
        "2\nEyeglasses Smiling\n000001.jpg 1 -1\n000002.jpg -1 1\n"
    )
    Path("celeba/list_bbox_celeba.txt").write_text(
        "2\nimage_id x_1 y_1 width height\n000001.jpg 40 50 90 110\n000002.jpg 30 60 100 120\n"
    )


def check(names):
    assert {"0.jpg#0,0,512,512", "0.jpg#448,0,960,512"} <= set(records_by_name(Path("tiles")))
    assert len(splits_by_image(Path("tiles"))) == 5  # it fails if an image is in two splits
    assert reader.info("mask-tiles").splits["train"].num_records == 4
    assert reader.info("crops").splits["train"].label_counts["person"] == 2
    assert list(reader.info("face-crops").attributes) == ["Eyeglasses", "Smiling"]
    halves = {"000001.jpg#0,0,178,109", "000001.jpg#0,109,178,218"}
    assert set(records_by_name(Path("halves"))) == halves
