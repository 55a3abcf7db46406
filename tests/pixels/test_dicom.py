"""DICOM, against a computation from the standard's own formulas."""

import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pydicom
import pytest
from pydicom.dataset import Dataset

from beam_pipeline import UsageError
from beam_pipeline.job import Row, convert
from tests.support.faults import run
from tests.support.pixels import by_name, reasons

TEST_FILES = Path(pydicom.__file__).parent / "data/test_files"
GRAY = [
    *("CT_small", "MR_small", "MR_small_RLE", "MR_small_bigendian", "MR_small_implicit"),
    *("MR_small_jp2klossless", "image_dfl", "examples_overlay", "693_J2KI"),
]


def expected_gray(dataset, value_range=None):
    """PS3.3 C.11.1 and C.11.2.1.2, and the inversion of C.7.6.3.1.2."""
    slope, intercept = (
        float(dataset.get(f"Rescale{n}", d)) for n, d in (("Slope", 1), ("Intercept", 0))
    )
    x = dataset.pixel_array * slope + intercept
    if value_range:
        y = np.interp(x, value_range, (0, 255))
    elif "WindowCenter" in dataset:
        c, w = (float(np.ravel(one)[0]) for one in (dataset.WindowCenter, dataset.WindowWidth))
        y = np.interp(x, (c - 0.5 - (w - 1) / 2, c - 0.5 + (w - 1) / 2), (0, 255))
    else:
        low = -(2 ** (dataset.BitsStored - 1)) * dataset.PixelRepresentation
        y = np.interp(dataset.pixel_array, (low, low + 2**dataset.BitsStored - 1), (0, 255))
    return 255 - y if dataset.PhotometricInterpretation == "MONOCHROME1" else y


def converted(path, **options):
    convert([Row(str(path))], "out", overwrite=True, **options)
    (element,) = by_name("out").values()
    return element["image"]


def ct(**fields):
    dataset = pydicom.dcmread(TEST_FILES / "CT_small.dcm")
    dataset.update(fields)
    dataset.save_as("ct.dcm")
    return dataset


@pytest.mark.slow
@pytest.mark.parametrize("name", GRAY)
def test_pydicoms_gray_images(name):
    path = TEST_FILES / f"{name}.dcm"
    assert (
        abs(converted(path, color="gray")[..., 0] - expected_gray(pydicom.dcmread(path))).max() <= 1
    )


def test_the_sample(samples):
    paths = sorted((samples / "datasets/dicom_siim").glob("*.dcm"))
    assert paths
    for path in paths:
        expected = expected_gray(pydicom.dcmread(path))
        assert abs(converted(path, color="gray")[..., 0] - expected).max() <= 1


@pytest.mark.parametrize(
    "name", ["SC_rgb_rle", "examples_rgb_color", "SC_ybr_full_422_uncompressed"]
)
def test_pydicoms_colour_images(name):
    path = TEST_FILES / f"{name}.dcm"
    assert (converted(path) == pydicom.dcmread(path).pixel_array).all()


def test_a_palette():
    dataset = pydicom.dcmread(path := TEST_FILES / "examples_palette.dcm")
    red = np.frombuffer(dataset.RedPaletteColorLookupTableData, "<u2")[dataset.pixel_array]
    assert abs(converted(path)[..., 0] - red / 257).max() <= 1


@pytest.mark.parametrize("photometric", ["MONOCHROME1", "MONOCHROME2"])
@pytest.mark.parametrize("value_range", [None, (-1000, 400)])
def test_the_order_of_steps(photometric, value_range):
    dataset = ct(
        PhotometricInterpretation=photometric, WindowCenter=[40, 500], WindowWidth=[400, 9]
    )
    found = converted("ct.dcm", color="gray", value_range=value_range)[..., 0]
    assert abs(found - expected_gray(dataset, value_range)).max() <= 1 and np.ptp(found) > 200


def test_a_voi_table_comes_before_a_window():
    table = Dataset()
    table.add_new("LUTDescriptor", "US", [256, 0, 8])
    table.add_new("LUTData", "US", list(range(255, -1, -1)))
    dataset = ct(VOILUTSequence=[table], WindowCenter=40, WindowWidth=400)
    expected = 255 - np.clip(dataset.pixel_array - 1024, 0, 255)
    assert (converted("ct.dcm", color="gray")[..., 0] == expected).all()


def test_32_bits_hold_hounsfield_units():
    dataset = ct(WindowCenter=40, WindowWidth=400)
    assert (converted("ct.dcm", bits=32)[..., 0] == dataset.pixel_array - 1024).all()


def test_a_table_finds_dicom_files_by_their_stems_and_no_header_field_is_stored():
    ct(PatientName="Secret^Name")
    Path("labels.csv").write_text("id,label\nct,sick\n")
    assert "without a window" in run("convert", "labels.csv", "out")
    assert len(by_name("out")) == 1
    assert not any(b"Secret" in file.read_bytes() for file in Path("out").iterdir())


def test_what_cannot_be_read_is_named():
    causes = {
        "rtdose": "has 15 frames",
        "MR_small_jpeg_ls_lossless": "no codec for the file's JPEG-LS",
        "rtplan": None,  # it has no preamble, or no image
        "MR_truncated": "cannot be decoded",
        "CT_small": None,
    }
    Path("in").mkdir()
    for name in causes:
        shutil.copy(TEST_FILES / f"{name}.dcm", "in")
    ct(Rows=60_000, Columns=60_000)
    shutil.copy("ct.dcm", "in")
    run("convert", "in", "out", "--max-bad", "100%")
    found = reasons("out")
    assert list(by_name("out")) == ["CT_small.dcm"] and "60000×60000" in found["ct.dcm"]
    assert all(cause in found[f"{name}.dcm"] for name, cause in causes.items() if cause)


def test_a_missing_codec_outdates_a_dataset_only_once_it_is_installed(monkeypatch):
    Path("in").mkdir()
    for name in ("CT_small", "MR_small_jpeg_ls_lossless"):
        shutil.copy(TEST_FILES / f"{name}.dcm", "in")
    manifest = convert("in", "out", max_bad=1)
    assert manifest.num_rejected == 1
    assert convert("in", "out", max_bad=1) == manifest

    monkeypatch.setattr("pydicom.pixels.get_decoder", lambda _: SimpleNamespace(is_available=True))
    with pytest.raises(UsageError, match="lacks its DICOM images, which can now be read"):
        convert("in", "out", max_bad=1)
