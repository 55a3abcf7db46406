"""A large list is planned by workers, with the same result as in the launcher."""

import json
import os
import signal
import subprocess
import tempfile

import pytest
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import JobError, UsageError
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.job import Config, ShardOptions, convert, planner
from beam_pipeline.sources.text import byte_ranges
from tests.support.making import COMMAND, contents, many_faces, wait_for


@pytest.fixture
def table(faces, tmp_path):
    many_faces(faces, tmp_path / "in", 1500)
    rows = "".join(f"{i:06d}.jpg,class{i * i % 7}\n" for i in range(1500))
    (path := tmp_path / "in/labels.csv").write_text("file,label\n" + rows)
    return path


@pytest.fixture
def by_workers(monkeypatch, tmp_path):
    def switch():
        monkeypatch.setattr(planner, "plan_here", None)
        monkeypatch.setattr(byte_ranges, "PART_BYTES", 4000)
        monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))

    (tmp_path / "tmp").mkdir()
    yield switch
    assert not list((tmp_path / "tmp").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("name", ["labels.csv", "list.txt"])
def test_the_same_dataset_and_warnings(table, by_workers, tmp_path, warnings, name):
    shards = ShardOptions(split="train=1490,test=rest", num_shards=12, seed=3)
    convert(Config(table.with_name(name), tmp_path / "here", shards=shards))
    said = warnings.copy()
    by_workers()
    convert(Config(table.with_name(name), tmp_path / "there", shards=shards, workers=2))
    assert contents(tmp_path / "there") == contents(tmp_path / "here")
    assert said and warnings == 2 * said


def test_a_bad_line_is_a_usage_error_before_anything_is_written(table, by_workers, tmp_path):
    table.write_text(table.read_text().replace("001400.jpg,", "001400.jpg,a,"))
    by_workers()
    with pytest.raises(UsageError, match="line 1402: the row has 3 cells"):
        convert(Config(table, tmp_path / "out", workers=2))
    assert not (tmp_path / "out").exists()


@given(st.lists(st.text(st.characters(max_codepoint=0x90) | st.characters())), st.integers())
def test_a_shards_rows_are_spelled_as_the_release_spelled_them(names, label):
    block = {"ids": [*range(len(names))], "filenames": names, "labels": [None, label]}
    assert RowBatch(**block).to_json() == json.dumps(block, separators=(",", ":")).encode()


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_workers_failure_is_reported_when_its_log_cannot_be_written(table, tmp_path, monkeypatch):
    (table.parent / "images/000700.jpg").unlink()
    with open("/dev/full", "wb") as full, pytest.raises(JobError, match="Rejected 1 of 1,500"):
        monkeypatch.setattr(tempfile, "TemporaryFile", lambda: full)
        convert(Config(table, tmp_path / "out", workers=2, max_bad=0))


@pytest.mark.slow
def test_sigterm_leaves_no_parts_behind(table, tmp_path):
    table.write_text("".join(f"{i:06d}.jpg,class{i % 7}\n" for i in range(2_500_000)))
    (folder := tmp_path / "tmp").mkdir()
    command = [*COMMAND, "convert", table, tmp_path / "out", "--dry-run"]
    with subprocess.Popen(command, env={**os.environ, "TMPDIR": str(folder)}) as launcher:
        wait_for(lambda: list(folder.glob("*/part-0")))
        launcher.terminate()
    assert launcher.returncode == -signal.SIGTERM and not list(folder.iterdir())
