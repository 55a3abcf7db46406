"""The inputs of docs/how-to/segmentation.md."""

import numpy as np

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support.scenes import png

# By class number: the background is black, people are red, and all vehicles are blue.
_COLOURS = np.array([(0, 0, 0), (255, 0, 0), (0, 0, 255), (0, 0, 255), (0, 0, 255)])


def prepare():
    sources.street_photos("roads/images")
    sources.street_masks("roads/masks")
    for stem in sources.STREET:
        sources.write_files({f"painted/{stem}.png": png(_COLOURS[sources.street_mask(stem)])})
    sources.voc("VOC2012")
    sources.run_length_table("kaggle")
    sources.coco()


def check(names):
    assert set(names["masks"].numpy()[:, 0].ravel()) == {255}  # the top row is padding
    assert list(reader.info("out/colours").mask_classes) == ["background", "person", "vehicle"]
    assert "instance_masks" in reader.data_source("out/instances")[0]
