"""Sources that are very deep or very long get our own errors, and soon."""

import threading

import pytest

from beam_pipeline import UsageError
from beam_pipeline.sources.detect import image_cells
from tests.support.making import listing_of, write_images

DEEP = "[" * 100_000 + "]" * 100_000
LONG = "9" * 5000
IMAGES = '"images": [{"id": 1, "file_name": "a.jpg"}], "categories": [{"id": 1, "name": "x"}]'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.json", DEEP, "nested too deeply"),
        ("a.json", f'{{"info": {DEEP}, {IMAGES}}}', "nested too deeply"),
        ("a.json", f'{{{IMAGES}, "annotations": [{{"bbox": {DEEP}}}]}}', "nested too deeply"),
        ("a.json", f'{{{IMAGES}, "annotations": [{{"image_id": {LONG}}}]}}', "5000 digits"),
        ("w.txt", f"a.jpg\n1\n1 2 3 4 0 0 0 0 0 0\na.jpg\n{LONG}", "line 5: expected the number"),
        ("t.csv", f"file,label\na.jpg,{LONG}", "line 2: .* too large"),
    ],
    ids=range(6),
)
def test_an_extreme_file_is_named(tmp_path, name, text, message):
    (write_images(tmp_path, ["a.jpg"]) / name).write_text(text)
    with pytest.raises(UsageError, match=message):
        listing_of(tmp_path / name)


def test_an_endless_count_is_a_title(tmp_path):
    (write_images(tmp_path, ["a.jpg"]) / "t.txt").write_text(f"{LONG}\nA B\na.jpg 1 -1")
    listing = listing_of(tmp_path / "t.txt")
    assert (
        listing.labels == ["10"] and "Skipped as a title: line 1." in listing.catalog.source_summary
    )


@pytest.mark.parametrize("dropped", [2, 300])
def test_near_names_are_sought_for_a_few_dropped_classes_only(tmp_path, dropped):
    rows = [f"a.jpg,class{i}" for i in range(100 + dropped)]
    (write_images(tmp_path, ["a.jpg"]) / "t.csv").write_text("\n".join(rows))
    problems = listing_of(tmp_path / "t.csv", classes=[f"class{i}" for i in range(100)]).problems
    assert len(problems) == dropped
    assert {"Did you mean" in reason for reason in problems.values()} == {dropped == 2}


def test_the_names_of_a_wide_header_are_looked_up_side_by_side(tmp_path, monkeypatch):
    """In a store, each lookup is a wait."""
    write_images(tmp_path, ["a.jpg", "b.jpg"])
    header = " ".join(f"trait{i}" for i in range(40))
    (tmp_path / "list.txt").write_text(f"2\n{header}\na.jpg{' 1' * 40}\nb.jpg{' -1' * 40}\n")
    together, met, image_size = threading.Barrier(2, timeout=10), [], image_cells.image_size

    def meeting(path):
        if path in (f"{tmp_path}/trait1", f"{tmp_path}/trait2"):
            met.append(together.wait())
        return image_size(path)

    monkeypatch.setattr(image_cells, "image_size", meeting)
    assert len(listing_of(tmp_path / "list.txt")) == 2 and met
