from pathlib import Path

from tests.support.making import write_images


def prepare():
    write_images(Path("pets"), [f"{kind}/{i}.jpg" for kind in ("cat", "dog") for i in range(5)])


def check(names):
    images, labels = next(iter(names["train"]))
    assert images.shape == (8, 224, 224, 3) and sorted(labels.numpy()) == [0] * 4 + [1] * 4
    assert len(names["records"]) == 8
