"""A sync that is stopped while its shards replace the old ones."""

import shutil

import pytest

from beam_pipeline.job import Config
from tests.support.faults import run
from tests.support.making import contents, encoded, picture
from tests.support.outputs import stop_in_switch
from tests.support.syncing import Table
from tests.support.without_beam import skip_beam

SECOND_SHARD = "train-00001-of-00003.tfrecord"


@pytest.fixture
def stopped(tmp_path, monkeypatch):
    """A table whose sync has finished its shards, and what an undisturbed one leaves."""
    skip_beam(monkeypatch)
    table = Table(tmp_path)
    table.convert("--num-shards", 3)
    table.labels = {name: ("dog", "cat")[n % 2] for n, name in enumerate(table.labels)}
    table.labels["new.jpg"] = "cat"
    (table.source / "new.jpg").write_bytes(b"broken")
    table.convert("--sync", "--max-bad", 0, status=1)
    shutil.copytree(table.out, tmp_path / "before")
    assert "Keeping 4 of 4" in table.convert("--sync", "--max-bad", 1)
    whole = contents(table.out)
    shutil.rmtree(table.out)
    (tmp_path / "before").rename(table.out)
    return table, whole


def stop(table, before):
    stop_in_switch(Config(table.path, table.out, sync=True, max_bad=1), before)


@pytest.mark.slow
@pytest.mark.parametrize("before", ["receipts.jsonl", SECOND_SHARD, "ledger.bin", "manifest.json"])
def test_the_switch_is_completed_without_the_work_folder(stopped, before):
    table, whole = stopped
    stop(table, before)
    assert "unfinished" in run("verify", table.out, status=1)
    shutil.rmtree(table.out / ".work")
    table.convert("--sync", "--max-bad", 1)
    assert contents(table.out) == whole


def test_a_half_replaced_dataset_is_not_taken_for_whole(stopped):
    table, _ = stopped
    stop(table, SECOND_SHARD)
    shutil.rmtree(table.out / ".commit")
    (table.source / "new.jpg").write_bytes(encoded(picture(50)))
    assert "--repair" in table.convert("--sync", status=2)
    run("verify", table.out, status=1)
