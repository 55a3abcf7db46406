"""A dataset whose first, middle and last shards are empty, in every reader and tool."""

import json
import shutil

import pytest

from beam_pipeline import reader
from beam_pipeline.job import Config, ShardOptions, convert
from tests.support.faults import run
from tests.support.making import write_images
from tests.support.stores import upload

NAMES = [f"{('cat', 'dog')[n // 5]}/{n}.jpg" for n in range(10)]
KEPT = [NAMES[n] for n in (2, 3, 6, 7)]


@pytest.fixture(scope="module")
def datasets(tmp_path_factory):
    top = tmp_path_factory.mktemp("empty_shards")
    source = write_images(top / "in", NAMES)
    for name in set(NAMES) - set(KEPT):
        (source / name).write_bytes(b"broken")
    for compression in ("none", "gzip"):
        has_index = compression == "none"
        shards = ShardOptions(num_shards=5, shuffle=False, compression=compression, index=has_index)
        convert(Config(source, top / compression, shards=shards, max_bad=6, workers=1))
        written = reader.info(top / compression).splits["train"].shards
        assert [shard.num_records for shard in written] == [0, 2, 0, 2, 0]
    return top


@pytest.fixture(params=["none", "gzip"])
def out(datasets, request):
    return datasets / request.param


def names_in(dataset):
    return [element["filename"].numpy().decode() for element in dataset]


@pytest.mark.slow
def test_load(out):
    assert names_in(reader.load(out, epochs=2)) == KEPT * 2
    assert sorted(names_in(reader.load(out, shuffle=True))) == KEPT
    assert names_in(reader.load_records(out / "train-*")) == KEPT


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", [False, True])
def test_the_parts_of_workers(out, shuffle):
    parts = [reader.load(out, shuffle=shuffle, worker_index=n, num_workers=3) for n in range(3)]
    assert sorted(name for part in parts for name in names_in(part)) == KEPT


def test_in_a_store(out, s3):
    upload(out, remote := f"{s3}/empty-{out.name}")
    parts = [reader.load(remote, shuffle=True, worker_index=n, num_workers=2) for n in range(2)]
    assert sorted(name for part in parts for name in names_in(part)) == KEPT
    assert run("verify", remote).startswith("OK: 4 records")


@pytest.mark.parametrize("has_offsets", [True, False])
def test_data_source(datasets, tmp_path, has_offsets, warnings):
    out = shutil.copytree(datasets / "none", tmp_path / "out")
    if not has_offsets:
        (out / "offsets.bin").unlink()
    for source in (reader.data_source(out), reader.data_source(out / "train-*")):
        assert [element["filename"].decode() for element in source] == KEPT
        assert [source.index(name) for name in KEPT] == [0, 1, 2, 3]
    assert bool(warnings) != has_offsets


def test_tensorflow_datasets(datasets):
    tfds = pytest.importorskip("tensorflow_datasets")
    builder = tfds.builder_from_directory(datasets / "none")
    assert sorted(names_in(builder.as_dataset(split="train", shuffle_files=True))) == KEPT
    assert names_in(builder.as_dataset(split="train[1:3]")) == KEPT[1:3]


@pytest.mark.parametrize("pattern", ["", "train-*"])
def test_the_tools(out, pattern, tmp_path):
    path = out / pattern
    assert run("verify", path, "--decode").startswith("OK: 4 records")
    assert "4 records" in run("inspect", path)
    run("preview", path, "--out", tmp_path / "sheet.png")
    run("extract", path, tmp_path / "files")
    assert len(list((tmp_path / "files").rglob("*.jpg"))) == 4


@pytest.mark.slow
def test_an_audit_and_a_conversion(out, tmp_path):
    report = run("audit", out, "--json", "--workers", 1)
    assert json.loads(report[report.index("{") :])["num_records"] == 4
    run("convert", out, tmp_path / "again", "--workers", 1)
    assert sorted(names_in(reader.load(tmp_path / "again"))) == KEPT
