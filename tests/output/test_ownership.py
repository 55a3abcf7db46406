"""Files that are not ours stay, and ours go when they are no longer needed."""

import json
import shutil
from dataclasses import replace

import pytest

from beam_pipeline import JobError, UsageError
from beam_pipeline.job import Config, ShardOptions, convert
from tests.support.making import contents
from tests.support.outputs import edit_json, fresh, stop_before_commit, stop_in_switch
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


@pytest.mark.slow
@pytest.mark.parametrize("writer", ["the release", "today"])
@pytest.mark.parametrize("case", ["standard", "detection"])
def test_a_lost_manifest_leaves_no_old_file_behind(config, case, writer):
    without_manifest(case, writer, config.output)
    (config.output / "my.labels.txt").write_text("mine")
    new = convert(replace(config, overwrite=True, shards=ShardOptions(compression="gzip")))
    expected = {"manifest.json", "my.labels.txt", new.splits["train"].shards[0].file, *new.files}
    assert set(contents(config.output)) == expected


@pytest.mark.parametrize("writer", ["the release", "today"])
def test_a_file_that_was_listed_by_hand_is_not_ours(tmp_path, writer):
    out = tmp_path / "out"
    if writer == "today":
        convert(Config(COCO, out))
    else:
        shutil.copytree(FOLDER / "detection", out)
    (out / "notes.txt").write_text("mine")
    edit_json(out / "manifest.json", lambda m: m["files"].append("notes.txt"))
    assert "notes.txt" not in convert(Config(COCO, out, overwrite=True)).files
    assert (out / "notes.txt").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["features.json", "train-00002-of-00003.tfrecord", "manifest.json"]
)
def test_a_file_that_comes_while_the_switch_is_stopped_stays(config, name):
    stop_before_commit(config)
    stop_in_switch(config := replace(config, max_bad=1), "receipts.jsonl")
    (config.output / name).write_text("mine")
    with pytest.raises(JobError, match=f"has {name}, which"):
        convert(config)
    assert (config.output / name).read_text() == "mine"
    (config.output / name).unlink()
    convert(config)
    assert contents(config.output) == fresh(config)


@pytest.mark.slow
def test_a_copy_of_a_waiting_file_is_ours(config):
    """A store moves a file by copying it."""
    stop_before_commit(config)
    stop_in_switch(config := replace(config, max_bad=1), "train-00002-of-00003.tfrecord")
    moves = json.loads((config.output / ".work/commit.json").read_text())["moves"]
    for name in ("features.json", "train-00002-of-00003.tfrecord"):
        shutil.copy(config.output / ".work/data" / moves[name], config.output / name)
    convert(config)
    assert contents(config.output) == fresh(config)


@pytest.mark.slow
def test_a_name_that_a_stopped_switch_has_freed_is_not_ours_again(config):
    convert(Config(COCO, config.output))
    stop_before_commit(config := replace(config, overwrite=True))
    stop_in_switch(config := replace(config, max_bad=1), "manifest.json")
    (config.output / "label_map.pbtxt").write_text("mine")
    convert(config)
    assert (config.output / "label_map.pbtxt").read_text() == "mine"


@pytest.mark.slow
@pytest.mark.parametrize("file", ["manifest.json", "receipts.jsonl"])
@pytest.mark.parametrize("name", ["train-00001-of", "features.json"])
def test_either_list_of_files_mends_the_other(config, file, name):
    convert(config)
    before, path = contents(config.output), config.output / file
    path.write_text(path.read_text().replace(name, f"x{name}", 1))
    convert(replace(config, repair=True))
    assert contents(config.output) == before
