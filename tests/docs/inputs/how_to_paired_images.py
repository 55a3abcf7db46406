"""The inputs of docs/how-to/paired-images.md, and what the page claims about the results."""

from pathlib import Path

import numpy as np

from beam_pipeline import reader
from tests.docs.made_up_sources import write_photo
from tests.support.scenes import png


def prepare():
    views = ["left,right"]
    for number in range(1, 5):
        write_photo(f"data/lr/{number:04d}x4.png", number, height=64, width=64)
        write_photo(f"data/hr/{number:04d}.png", number, height=256, width=256)
        write_photo(f"scenes/room{number}.jpg", number)
        depth = np.full((48, 64), 1000 * number)
        Path(f"scenes/room{number}_depth.png").write_bytes(png(depth, np.uint16))
        write_photo(f"left/{number}.jpg", number)
        write_photo(f"right/{number}.jpg", 10 + number)
        views.append(f"left/{number}.jpg,right/{number}.jpg")
    Path("views.csv").write_text("\n".join(views) + "\n")


def check(names):
    assert names["small"].shape == (4, 48, 48, 3) and names["large"].shape == (4, 192, 192, 3)
    with_depth = reader.data_source("with-depth")
    assert len(with_depth) == 4 and with_depth[0]["depth"].dtype == np.uint16
    assert reader.data_source("stereo")[0]["right"].shape == (48, 64, 3)
