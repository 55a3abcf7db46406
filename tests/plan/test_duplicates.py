"""--drop-duplicates keeps a copy that gives a record, and says when labels disagree."""

import shutil

import numpy as np
import pytest

from tests.support.growing import Pets, elements
from tests.support.making import encoded, picture


@pytest.mark.slow
@pytest.mark.parametrize("mode", [(), ("--append",)])
def test_a_rejected_first_copy_gives_way_to_the_next(tmp_path, mode):
    pets = Pets(tmp_path)
    masks = tmp_path / "masks"
    options = ("--masks", masks, "--drop-duplicates", "--max-bad", 1)

    def add(name, seed):
        mask = np.zeros((8, 8), np.uint8)
        mask[:4] = 1
        for folder, pixels in ((pets.source, picture(seed, 8, 8)), (masks, mask)):
            folder.mkdir(exist_ok=True)
            (folder / name).write_bytes(encoded(pixels, "PNG"))

    add("a.png", 1)
    if mode:
        pets.convert(*options)
    for name in ("b.png", "c.png", "d.png"):
        add(name, 2)
    (masks / "b.png").write_bytes(b"no image")
    said = pets.convert(*options, *mode)
    names = sorted(one["image/filename"] for one in elements(pets.out, "train"))
    assert names == [b"a.png", b"c.png"]
    assert "other labels" not in said


def test_copies_with_other_labels_are_named(tmp_path):
    pets = Pets(tmp_path)
    pets.add("cat", 2)
    pets.add("dog", 2)
    shutil.copy(pets.source / "cat/1.jpg", pets.source / "cat/same.jpg")
    shutil.copy(pets.source / "cat/2.jpg", pets.source / "dog/other.jpg")
    said = pets.convert("--drop-duplicates")
    assert "1 image with other labels" in said and "other.jpg' ('" in said

    (pets.source / "dog/other.jpg").unlink()
    shutil.copy(pets.source / "dog/3.jpg", pets.source / "cat/late.jpg")
    said = pets.append()
    assert "1 image with other labels" in said and "late.jpg' (the dataset's record" in said
