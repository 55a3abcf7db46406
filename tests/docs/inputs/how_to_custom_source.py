from pathlib import Path

import cv2
import numpy as np
import pytest

from tests.support.making import write_images
from tests.support.pixels import by_name


def prepare():
    write_images(Path("photos"), ["cat.12.jpg", "cat.13.jpg", "dog.3.jpg"])
    video = cv2.VideoWriter("clip.avi", cv2.VideoWriter.fourcc(*"MJPG"), 10, (32, 16))
    for number in range(12):
        video.write(np.full((16, 32, 3), (0, 0, 20 * number), np.uint8))
    video.release()


def check(names):
    assert by_name("named")["dog.3.jpg"]["label"] == 1
    (box,) = by_name("with-boxes")["cat.12.jpg"]["boxes"]
    assert box == pytest.approx([2 / 24, 4 / 36, 18 / 24, 20 / 36])
    reds = {name: element["image"][8, 8, 0] for name, element in by_name("frames").items()}
    assert reds == pytest.approx({"clip-0.png": 0, "clip-5.png": 100, "clip-10.png": 200}, abs=6)
