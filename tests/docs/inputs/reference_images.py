"""The inputs of docs/reference/images.md."""

import numpy as np

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support.scenes import png


def prepare():
    sources.class_folders()
    sources.write_files({"scans/1.png": png([[0, 1365, 4095]], np.uint16)})
    sources.multiband_tiffs("sentinel")
    sources.multiband_tiffs("radar", bands=2, dtype=np.float32)
    sources.ct_scans("ct")


def _first_image(name):
    return reader.data_source(f"out/{name}")[0]["image"]


def check(names):
    assert _first_image("8-bit")[0, :, 0].tolist() == [0, 85, 255]
    assert _first_image("16-bit")[0, :, 0].tolist() == [0, 1365, 4095]
    assert _first_image("all-bands").shape == (16, 16, 13)
    assert _first_image("rgb").shape == (16, 16, 3)
    assert _first_image("radar").dtype == np.float32
    assert _first_image("ct").shape == (128, 128, 1)
