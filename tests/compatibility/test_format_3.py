"""`write` below made the datasets in tests/data/format-3. They are never written again."""

import numpy as np
import pytest
import tifffile
from PIL import Image

from beam_pipeline import reader
from beam_pipeline.job import convert
from beam_pipeline.tools.verify import verify
from tests.support.making import ROOT, examples

FOLDER = ROOT / "tests/data/format-3"
NAMES = ("a", "b", "c")


def ramp(name, *shape):
    return np.arange(np.prod(shape)).reshape(shape) + NAMES.index(name)


def pairs(name):
    return {"image": ramp(name, 2, 3, 3).astype("u1"), "hr": ramp(name, 4, 6, 3).astype("u1")}


def floats(name):
    return {"image": (ramp(name, 2, 3, 1) / 8 - 0.5).astype("f4")}


def bands(name):
    return {"image": (ramp(name, 2, 3, 5) * 1000).astype("u2")}


def write(case, folder, output):
    for name in NAMES:
        for key, pixels in case(name).items():
            (folder / key).mkdir(exist_ok=True)
            if case is pairs:
                Image.fromarray(pixels).save(folder / key / f"{name}.png")
            else:
                layout = {"photometric": "minisblack", "planarconfig": "contig"}
                tifffile.imwrite(folder / key / f"{name}.tif", pixels.squeeze(), **layout)
    options = {
        pairs: {"pair": {"hr": folder / "hr"}},
        floats: {"bands": "all", "bits": 32},
        bands: {"bands": "all", "bits": 16},
    }
    convert(folder / "image", output, encoding="raw", **options[case])


@pytest.mark.parametrize("case", [pairs, floats, bands])
def test_both_readers_give_the_source_values(case):
    folder = FOLDER / case.__name__
    assert reader.info(folder).format_version == 3
    verdict = verify([str(folder)], decode=True)
    assert (verdict.faults, verdict.records) == ([], 3)
    for elements in (reader.load(folder).as_numpy_iterator(), reader.data_source(folder)):
        by_name = {element["filename"].decode()[0]: element for element in elements}
        assert sorted(by_name) == list(NAMES)
        for name, element in by_name.items():
            for key, pixels in case(name).items():
                np.testing.assert_array_equal(element[key], pixels, strict=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", [pairs, floats, bands])
def test_the_same_job_writes_the_same_records(case, tmp_path):
    write(case, tmp_path, tmp_path / "out")
    assert examples(tmp_path / "out") == examples(FOLDER / case.__name__)
