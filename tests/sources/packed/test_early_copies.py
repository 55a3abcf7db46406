"""Of a compressed tar, nothing large is written to a disk unless it is used."""

import random

import pytest

from beam_pipeline import UsageError
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.storage.archives import cursors, early_copies
from beam_pipeline.storage.archives.mounts import Mounts
from tests.support.archives import pack, run
from tests.support.making import encoded, picture

PHOTOS = {f"{n % 2}/{n}.jpg": encoded(picture(n)) for n in range(4)}
LARGE = bytes(20 << 20)


def bytes_in(folder):
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file())


def test_a_first_conversion_spools_only_its_rows_and_its_labels(monkeypatch, tmp_path):
    table = b"file,label\n0/0.jpg,a\n1/1.jpg,b\n"
    unused = {"dump.bin": LARGE, "log.txt": LARGE, "unlisted.jpg": LARGE}
    path = pack(tmp_path / "a.tar.gz", unused | PHOTOS | {"labels.csv": table})
    spooled, convert_shards = [], LocalRunner.run

    def measure_and_convert(*arguments):
        files = (tmp_path / "out/.work/aside").iterdir()
        spooled.append(sum(file.stat().st_size for file in files if not file.suffix))
        return convert_shards(*arguments)

    monkeypatch.setattr(LocalRunner, "run", measure_and_convert)
    assert run(path / "labels.csv", tmp_path / "out").num_records == 2
    assert spooled == [len(table + PHOTOS["0/0.jpg"] + PHOTOS["1/1.jpg"])]


def test_files_past_the_budget_are_read_in_any_order_from_a_small_copy(monkeypatch, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    monkeypatch.setattr(early_copies.CopyBudget, "admits", lambda *_: False)
    texts = {f"{n}.txt": random.Random(n).randbytes(100_000) for n in range(8)}
    path = str(pack(tmp_path / "a.tar.gz", {"dump.bin": LARGE} | texts))
    try:
        with Mounts() as mounts:
            store = mounts.mount(path, None)
            for name in sorted(texts, reverse=True):
                assert store.read(f"{path}/{name}") == texts[name]
            assert store.read(f"{path}/dump.bin", 5, len(LARGE) - 3) == bytes(3)
        assert 800_000 < bytes_in(temporary) < 900_000
    finally:
        cursors.close_shared_cursors()


def test_many_small_files_stay_within_the_budget(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    path = pack(tmp_path / "a.tar.gz", {f"{n}.json": bytes(1 << 20) for n in range(20)})
    with Mounts(lambda: str(spool)) as mounts:
        mounts.mount(str(path), None)
    assert bytes_in(spool) == 8 << 20


def test_a_tar_within_a_zip_leaves_its_large_other_files(tmp_path):
    (spool := tmp_path / "spool").mkdir()
    inner = pack(tmp_path / "inner.tar.gz", PHOTOS | {"dump.bin": LARGE})
    path = f"{pack(tmp_path / 'a.zip', {inner.name: inner.read_bytes()})}/{inner.name}"
    with Mounts(lambda: str(spool)) as mounts:
        mounts.enter(path, None)
        with pytest.raises(UsageError, match="unpack the outer one"):
            mounts.stores[path].read(f"{path}/dump.bin")
    assert bytes_in(spool) == sum(map(len, PHOTOS.values()))
