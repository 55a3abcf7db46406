from pathlib import Path

from beam_pipeline import reader
from tests.support.making import write_images
from tests.support.pixels import by_name


def prepare():
    names = [f"{animal}/{number}.jpg" for animal in ("cat", "dog") for number in range(5)]
    write_images(Path("pets"), names)
    write_images(Path("photos"), ["cat.jpg", "dog.jpg"])


def check(names):
    assert reader.info("out").image_shape == (64, 64, 3)
    assert len(by_name("digits")) == 80 and len(reader.info("digits").classes) == 10
    assert by_name("from-frame")["dog.jpg"]["label"] == 1
