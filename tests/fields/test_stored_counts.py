"""The counts of a dataset's records add up to those of its manifest."""

from collections import Counter, defaultdict

import numpy as np
import pytest

from beam_pipeline import reader
from beam_pipeline.dataset.files import records_of
from beam_pipeline.dataset.samples import stored_values
from beam_pipeline.fields.layouts import Feature, Layout
from beam_pipeline.fields.stored_counts import can_count_stored, stored_counts
from beam_pipeline.job import Config, convert
from tests.support.faults import run
from tests.support.making import ROOT, write_images
from tests.support.scenes import png

KEYS = ("label_counts", "box_counts", "pixel_counts")
RELEASED = sorted(path.parent for path in ROOT.glob("tests/data/release-0.*/*/manifest.json"))


def counted(folder, name):
    manifest = reader.info(folder)
    split = manifest.splits[name]
    totals = defaultdict(Counter)
    for shard in split.shards:
        for record in records_of(str(folder), manifest, shard):
            values = stored_values(record, manifest)
            for key, counts in stored_counts(values, manifest, split).items():
                totals[key].update(counts)
    return {key: dict(counts) for key, counts in totals.items() if counts}


def assert_counts_add_up(folder):
    manifest = reader.info(folder)
    assert can_count_stored(manifest)
    for name, split in manifest.splits.items():
        listed = {key: getattr(split, key) for key in KEYS if getattr(split, key)}
        assert counted(folder, name) == listed


@pytest.mark.parametrize("folder", RELEASED, ids=lambda path: f"{path.parent.name}/{path.name}")
def test_released_datasets(folder):
    assert_counts_add_up(folder)


def test_only_the_split_shows_whether_an_ignored_mask_is_real(tmp_path):
    write_images(tmp_path / "in/images", ["a.jpg", "b.jpg"])
    write_images(tmp_path / "more", ["c.jpg"])
    (tmp_path / "in/masks").mkdir()
    (tmp_path / "in/masks/a.png").write_bytes(png(np.arange(24 * 36).reshape(24, 36) % 3))
    (tmp_path / "in/masks/b.png").write_bytes(png(np.full((24, 36), 255)))
    out = tmp_path / "out"
    run("convert", tmp_path / "in", out, "--workers", 1)
    assert_counts_add_up(out)
    run("convert", tmp_path / "more", out, "--workers", 1, "--append", "--split", "extra=100%")
    assert counted(out, "extra") == {}
    assert_counts_add_up(out)


@pytest.mark.slow
@pytest.mark.parametrize("contents", [["class_name"], ["label"], []])
def test_layouts_of_ones_own(tmp_path, contents):
    write_images(tmp_path / "in", ["cat/a.jpg", "cat/b.jpg", "dog/c.jpg"])
    features = [Feature(content, content) for content in ["image", *contents]]
    out = tmp_path / "out"
    convert(Config(tmp_path / "in", out, layout=Layout("own", features, first_class=1)))
    assert can_count_stored(reader.info(out)) == bool(contents)
    assert counted(out, "train") == ({"label_counts": {"cat": 2, "dog": 1}} if contents else {})
