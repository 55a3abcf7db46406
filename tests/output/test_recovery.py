"""Whatever is lost or damaged in an output folder, a rerun gives the right dataset or an error."""

import json
import os
import shutil
from dataclasses import replace

import pytest

from beam_pipeline import JobError, UsageError
from beam_pipeline.job import ImageOptions, convert
from beam_pipeline.storage.local import LocalStore
from beam_pipeline.tools.verify import verify
from tests.support.making import cli, contents, inodes
from tests.support.outputs import edit_json, flip, fresh, stop_before_commit, stop_in_switch
from tests.support.released import FOLDER, arguments, assert_as_released

FIRST, SECOND, LAST = (f"train-0000{n}-of-00003.tfrecord" for n in range(3))
DEEP = "[" * 100_000


def restore(copy, config):
    shutil.rmtree(config.output)
    shutil.copytree(copy, config.output)


def saved(config):
    return shutil.copytree(config.output, config.output.with_name("saved"))


@pytest.mark.slow
@pytest.mark.parametrize("lost", [".work", ".work/data"])
def test_old_shards_of_the_same_size_are_not_published_as_new(config, lost):
    rgb = replace(config, image=ImageOptions(encoding="raw"), overwrite=True)
    (config.source / "c/3.jpg").write_bytes(b"broken")
    old = convert(replace(config, image=ImageOptions(color="bgr"), max_bad=1))
    stop_before_commit(rgb)
    ready, expected = saved(config), fresh(rgb := replace(rgb, max_bad=1))
    for before in ("receipts.jsonl", SECOND):
        restore(ready, config)
        stop_in_switch(rgb, before)
        shutil.rmtree(config.output / lost)
        assert convert(rgb).splits["train"].num_bytes == old.splits["train"].num_bytes
        assert contents(config.output) == expected


@pytest.mark.slow
def test_a_first_run_that_loses_its_work_in_the_switch_knows_its_own_files(config):
    stop_before_commit(config)
    stop_in_switch(config := replace(config, max_bad=1), "receipts.jsonl")
    shutil.rmtree(config.output / ".work")
    convert(config)
    assert contents(config.output) == fresh(config)


def test_a_rerun_reads_only_the_shards_that_were_written_after_the_manifest(config, monkeypatch):
    convert(config)
    sound, opened, original = contents(config.output), [], LocalStore.open
    monkeypatch.setattr(LocalStore, "open", lambda s, p: opened.append(p) or original(s, p))
    convert(config)
    assert not [path for path in opened if "tfrecord" in os.path.basename(path)]
    flip(config.output / FIRST, 100)
    os.utime(config.output / FIRST)
    convert(config)
    assert contents(config.output) == sound


def test_a_shard_is_read_before_a_new_manifest_names_it(config):
    convert(config)
    sound = contents(config.output)
    flip(config.output / FIRST, 100)
    (config.output / LAST).unlink()
    convert(config)
    assert contents(config.output) == sound


@pytest.mark.slow
def test_a_damaged_journal_is_dropped(config):
    stop_before_commit(config)
    stop_in_switch(config := replace(config, max_bad=1), SECOND)
    stopped, expected = saved(config), fresh(config)
    whole = json.loads((stopped / ".work/commit.json").read_text())
    edits = [{"moves": [1]}, {"manifest": "{"}, {"stale": [FIRST]}, {"stale": ["../in/a/0.jpg"]}]
    for text in ["", "{}", "null", DEEP, *(json.dumps(whole | edit) for edit in edits)]:
        restore(stopped, config)
        (config.output / ".work/commit.json").write_text(text)
        convert(config)
        assert contents(config.output) == expected
    assert (config.source / "a/0.jpg").exists()


@pytest.mark.slow
@pytest.mark.parametrize("in_switch", [False, True])
def test_damaged_unfinished_files_are_made_again(config, in_switch):
    stop_before_commit(config)
    config = replace(config, max_bad=1)
    if in_switch:
        stop_in_switch(config, "receipts.jsonl")
    for path in (config.output / ".work/data").iterdir():
        flip(path)
    convert(config)
    assert contents(config.output) == fresh(config)


@pytest.mark.slow
@pytest.mark.parametrize(
    "edits",
    [
        [{"records": 99}, {"sizes": [[]]}, {"rejected": [{}]}],
        [{"counts": {"labels": {"7": 1}}}, {"counts": {"labels": 1}}, {"mended": [["a"]]}],
    ],
)
def test_impossible_receipts_are_dropped(config, edits):
    stop_before_commit(config)
    for shard, edit in zip((FIRST, SECOND, LAST), edits, strict=True):
        path = config.output / f".work/done/{shard}.json"
        edit_json(path, lambda receipt, edit=edit: receipt["tally"].update(edit))
    (config.output / ".work/done/deep.json").write_text(DEEP)
    (config.output / ".work/done/gone.json").symlink_to("nowhere")
    convert(config := replace(config, max_bad=1))
    assert contents(config.output) == fresh(config)


def test_repair_without_receipts(config):
    convert(config)
    sound, before = contents(config.output), inodes(config.output)
    (config.output / "receipts.jsonl").unlink()
    flip(config.output / FIRST, 100)
    with pytest.raises(UsageError, match=r"receipts\.jsonl is missing.*--repair"):
        convert(config)
    convert(replace(config, repair=True))
    assert contents(config.output) == sound
    assert inodes(config.output)[LAST] == before[LAST]


@pytest.mark.slow
def test_repair_without_receipts_replaces_no_dataset(config):
    convert(config)
    (config.output / "receipts.jsonl").unlink()
    before = contents(config.output)
    shutil.copy(config.source / "a/0.jpg", config.source / "b/0.jpg")
    with pytest.raises(JobError, match=f"{SECOND} came out other.*--overwrite"):
        convert(replace(config, repair=True))
    (config.source / "c").rename(config.source / "d")
    with pytest.raises(UsageError, match="other rows or labels"):
        convert(replace(config, repair=True))
    assert before.items() <= contents(config.output).items()


def test_a_damaged_index_is_found_and_repaired(config):
    convert(config)
    sound = contents(config.output)
    flip(config.output / "index/train-00001-of-00003.idx")
    assert verify([str(config.output)]).faults == [
        "index/train-00001-of-00003.idx does not fit its shard."
    ]
    convert(replace(config, repair=True))
    assert contents(config.output) == sound


@pytest.mark.slow
def test_a_damaged_manifest_is_written_again_when_asked(config):
    convert(config)
    sound, before = contents(config.output), inodes(config.output)
    whole = (path := config.output / "manifest.json").read_text()
    for text in ("", whole[:500], DEEP, whole.replace('"num_records": 12', '"num_records": -1')):
        for option in ("repair", "overwrite"):
            path.write_text(text)
            with pytest.raises(UsageError, match=r"manifest\.json is .*Add --repair"):
                convert(config)
            convert(replace(config, **{option: True}))
            assert (contents(config.output), inodes(config.output)) == (sound, before)


def test_what_is_not_json_and_bears_no_sign_of_us_is_not_ours(config):
    config.output.mkdir()
    (config.output / "manifest.json").write_text('{"source-ref": "a"}\n{"source-ref": "b"}\n')
    with pytest.raises(UsageError, match="left as it is"):
        convert(replace(config, overwrite=True, repair=True))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["manifest.json", "receipts.jsonl"])
def test_a_dataset_of_the_release_is_repaired(tmp_path, name):
    out = shutil.copytree(FOLDER / "standard", tmp_path / "out")
    os.truncate(out / name, 100)
    cli("convert", *arguments("standard", out), "--repair", cwd=FOLDER / "sources")
    assert_as_released(out, FOLDER / "standard")
