"""Files that are not ours stay, and ours go when they are no longer needed."""

import json
import shutil
from dataclasses import replace

import pytest

from beam_pipeline import UsageError
from beam_pipeline.job import Config, ShardOptions, convert
from tests.support.making import contents
from tests.support.outputs import edit_json, stop_before_commit, stop_in_switch
from tests.support.released import FOLDER

COCO = FOLDER / "sources/coco.json"


@pytest.fixture
def elsewhere(tmp_path):
    (tmp_path / "elsewhere/data").mkdir(parents=True)
    for name in ("thesis.txt", "data/thesis.txt", "train-00000-of-00003.idx"):
        (tmp_path / "elsewhere" / name).write_text("mine")
    before = contents(tmp_path / "elsewhere")
    yield tmp_path / "elsewhere"
    assert contents(tmp_path / "elsewhere") == before


def test_a_manifest_steers_no_deletion_through_a_link(config, elsewhere):
    convert(config)
    (config.output / "extra").symlink_to(elsewhere)
    edit_json(config.output / "manifest.json", lambda m: m["files"].append("extra/thesis.txt"))
    assert "extra/thesis.txt" not in convert(config).files


def test_a_journal_steers_no_deletion_through_a_link(config, elsewhere):
    stop_before_commit(config)
    stop_in_switch(config := replace(config, max_bad=1), "manifest.json")
    (config.output / "extra").symlink_to(elsewhere)
    edit_json(config.output / ".work/commit.json", lambda j: j["stale"].append("extra/thesis.txt"))
    assert convert(config).num_records == 11


@pytest.mark.parametrize("name", [".work", ".work/data", ".work/done", ".work/jobs", ".work/rows"])
def test_unfinished_work_may_not_be_a_link(config, elsewhere, name):
    (config.output / name).parent.mkdir(parents=True)
    (config.output / name).symlink_to(elsewhere)
    with pytest.raises(UsageError, match=f"{name} is a link"):
        convert(config)


def test_indexes_are_neither_replaced_nor_deleted_through_a_link(config, elsewhere):
    convert(config)
    shutil.rmtree(config.output / "index")
    (config.output / "index").symlink_to(elsewhere)
    for other in (config, replace(config, shards=ShardOptions(), overwrite=True)):
        with pytest.raises(UsageError, match="index is a link"):
            convert(other)


def test_output_itself_may_be_a_link_and_a_linked_file_is_only_unlinked(config, elsewhere):
    config.output.with_name("disk").mkdir()
    config.output.symlink_to("disk")
    convert(config)
    (config.output / "features.json").unlink()
    (config.output / "features.json").symlink_to(elsewhere / "thesis.txt")
    convert(config)
    assert json.loads((config.output / "features.json").read_text())


def without_manifest(case, writer, output):
    if writer == "the release":
        shutil.copytree(FOLDER / case, output)
    elif case == "detection":
        convert(Config(COCO, output))
    else:
        convert(Config(FOLDER / "sources/classes", output, shards=ShardOptions(index=True)))
    (output / "manifest.json").unlink()


@pytest.mark.parametrize("writer", ["the release", "today"])
def test_a_lost_manifest_does_not_make_a_label_map_ours(tmp_path, writer):
    without_manifest("standard", writer, out := tmp_path / "out")
    (out / "label_map.pbtxt").write_text("item {\n  id: 1\n  name: 'mine'\n}\n")
    before = contents(out)
    with pytest.raises(UsageError, match=r"has label_map\.pbtxt"):
        convert(Config(COCO, out, overwrite=True))
    assert contents(out) == before


@pytest.mark.parametrize("writer", ["the release", "today"])
@pytest.mark.parametrize("case", ["standard", "detection"])
def test_a_lost_manifest_leaves_no_old_file_behind(config, case, writer):
    without_manifest(case, writer, config.output)
    (config.output / "my.labels.txt").write_text("mine")
    new = convert(replace(config, overwrite=True, shards=ShardOptions(compression="gzip")))
    expected = {"manifest.json", "my.labels.txt", new.splits["train"].shards[0].file, *new.files}
    assert set(contents(config.output)) == expected
