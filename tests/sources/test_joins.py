"""Tests of how side lists and masks are joined to a source by name."""

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.fields.rows import Row, SourceInfo
from tests.support.making import encoded, listing_of, write_images


def identities(folder, names, text):
    write_images(folder / "images", names)
    (folder / "ids.txt").write_text(text)
    listing = listing_of(folder / "images", identity=folder / "ids.txt")
    return [listing.annotations[i].identity for i in range(len(listing))]


@pytest.mark.parametrize(
    ("names", "text"),
    [
        (["cat/1.jpg", "dog/1.jpg"], "dog/1.jpg 8\ncat/1.jpg 7\n"),
        (["a.jpg", "a.png"], "a.png 8\na.jpg 7\n"),
        (["cat/1.jpg", "dog/2.jpg"], "1.png 7\n2.jpg 8\n"),
    ],
)
def test_each_image_gets_its_own_row(tmp_path, names, text):
    assert identities(tmp_path, names, text) == [7, 8]


@pytest.mark.parametrize(
    ("names", "text", "message"),
    [
        (["cat/1.jpg", "dog/1.jpg"], "1.jpg 7\n", "could be 'cat/1.jpg' or 'dog/1.jpg'"),
        (["a.jpg", "a.png"], "a.jpg 7\n", "could be 'a.jpg' or 'a.png'"),
        (["a.jpg"], "a.png 7\na.bmp 8\n", "could be any of a.png, a.bmp"),
    ],
)
def test_a_name_that_fits_twice_is_refused(tmp_path, names, text, message):
    with pytest.raises(UsageError, match=message):
        identities(tmp_path, names, text)


def test_a_join_refuses_rows_that_come_only_once(tmp_path):
    names = [f"{number}.jpg" for number in range(130)]  # more than the join looks at first
    write_images(tmp_path / "images", names)
    (tmp_path / "points.txt").write_text("".join(f"{name} 1 2 3 4\n" for name in names))

    class Source:
        def __init__(self, rows):
            self._rows = rows

        def info(self):
            return SourceInfo(images=[str(tmp_path / "images")])

        def rows(self):
            return self._rows

    rows = [Row(name) for name in names]
    assert listing_of(Source(rows), landmarks=tmp_path / "points.txt").filenames == names
    assert listing_of(Source(iter(rows))).filenames == names
    with pytest.raises(UsageError, match="did not start again"):
        listing_of(Source(iter(rows)), landmarks=tmp_path / "points.txt")


def test_masks_are_refused_where_the_source_would_keep_its_own(tmp_path):
    write_images(tmp_path / "set/images", ["1.jpg", "2.jpg"])
    for folder in (tmp_path / "set/masks", tmp_path / "newer"):
        folder.mkdir()
        for name in ("1.png", "2.png"):
            (folder / name).write_bytes(encoded(np.eye(24, 36, dtype=np.uint8), "PNG"))

    with pytest.raises(UsageError, match="has masks of its own"):
        listing_of(tmp_path / "set", format="masks", masks=tmp_path / "newer")
    as_advised = listing_of(tmp_path / "set/images", masks=tmp_path / "newer")
    assert as_advised.catalog.masks == str(tmp_path / "newer")
