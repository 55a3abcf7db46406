"""A manifest that was edited by hand gets an error of ours from every way into a dataset."""

import shutil

import pytest

from beam_pipeline import DatasetError, reader
from tests.support.faults import run
from tests.support.outputs import edit_json
from tests.support.released import FOLDER

SOURCE = FOLDER / "sources/coco.json"


def edited(tmp_path, change):
    out = shutil.copytree(FOLDER / "detection", tmp_path / "out")
    edit_json(out / "manifest.json", change)
    return out


@pytest.mark.parametrize(
    "change",
    [
        lambda m: m.update(features={}),
        lambda m: m.update(splits={}),
        lambda m: m["settings"].update(bits=[8]),
        lambda m: m["splits"]["train"]["shards"][0].update(num_records=-5),
        lambda m: m["features"]["image/object/bbox/xmin"].update(dtype="string"),
        lambda m: m["features"]["image/object/class/text"].update(content="box_xmin"),
        lambda m: m["features"]["image/height"].update(encoding="zip"),
    ],
)
def test_impossible_values(tmp_path, change):
    out = edited(tmp_path, change)
    for tool in (["inspect"], ["verify"], ["preview", "--out", tmp_path / "a.png"]):
        said = run(*tool, out, status=1)
        assert "manifest.json is damaged" in said and "--repair" in said
    assert "Add --repair" in run("convert", SOURCE, out, status=2)
    with pytest.raises(DatasetError, match="is damaged"):
        reader.load(out)


def test_names_that_do_not_fit_the_records(tmp_path):
    out = edited(tmp_path, lambda m: m.update(box_classes=[]))
    for tool in (["verify", "--decode"], ["preview", "--out", tmp_path / "a.png"]):
        assert "do not fit the manifest" in run(*tool, out, status=1)


def test_a_layout_may_have_any_name(tmp_path):
    out = edited(tmp_path, lambda m: m.update(layout="mine"))
    assert "layout mine" in run("inspect", out)
    assert len(list(reader.load(out))) == reader.info(out).num_records
