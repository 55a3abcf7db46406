"""How the sample of masks is read, from which their values are inferred."""

import shutil

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.sources.detect import mask_values
from tests.support.scenes import HEIGHT, WIDTH, photos, png
from tests.support.trees import reading_of, write_tree

WHITE_IS_A_CLASS = "The masks are 0 and 255, so 255 becomes the class 1."


@pytest.fixture
def batches(monkeypatch):
    """The number of files in each call of `read_files`."""
    sizes, read_files = [], mask_values.read_files

    def counting(files):
        sizes.append(len(files))
        return read_files(files)

    monkeypatch.setattr(mask_values, "read_files", counting)
    return sizes


def write_pairs(top, values):
    """Writes an image for each value, and a mask that is filled with it."""
    names = [f"{number:03}" for number in range(len(values))]
    masks = {
        f"masks/{name}.png": png(np.full((HEIGHT, WIDTH), value))
        for name, value in zip(names, values, strict=True)
    }
    return write_tree(top, [], photos("", [f"images/{name}" for name in names]) | masks)


def test_the_sample_of_an_archive_is_read_in_one_call(tmp_path, batches):
    top = write_pairs(tmp_path / "pairs", [0, 255] * 20)
    (top / "masks/000.png").write_bytes(b"damaged")
    archive = shutil.make_archive(top, "zip", top)
    assert reading_of(archive)[-1].startswith(WHITE_IS_A_CLASS)
    assert batches == [32]


def test_an_empty_sample_is_followed_by_a_search_in_batches(tmp_path, batches):
    top = write_pairs(tmp_path, [0] * 98 + [255, 0])
    assert reading_of(top)[-1].startswith(WHITE_IS_A_CLASS)
    assert batches == [32, 32, 64, 4]


def test_spread_greys_need_a_mapping_even_if_the_classes_are_named(tmp_path):
    write_pairs(tmp_path, [0, 128, 255])
    with pytest.raises(UsageError, match=r"--mask-values '0=0,128=1,255=2'\.$"):
        reading_of(tmp_path, classes=["bg", "a", "b"])
    reading = reading_of(tmp_path, classes=["bg", "a", "b"], mask_values="0=0,128=1,255=2")
    assert "Masks are mapped by --mask-values." in reading
