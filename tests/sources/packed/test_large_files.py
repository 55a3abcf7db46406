"""A large file is scanned and opened by workers, which must not change what it gives."""

import gzip

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_pipeline.sources import read_task
from tests.support import packed
from tests.support.archives import pack, run
from tests.support.making import contents, examples
from tests.support.records import example, write_records

PHOTOS = packed.PHOTOS[: packed.ROWS_PER_FILE]


def parquet_file(folder):
    return min(packed.write_parquet(folder / "all").iterdir()).rename(folder / "train.parquet")


def parquet_without_extension(folder):
    return parquet_file(folder).rename(folder / "download")


def parquet_in_a_folder(folder):
    (folder / "data").mkdir(parents=True)
    return parquet_file(folder).rename(folder / "data/train.parquet").parent


def parquet_by_pattern(folder):
    return parquet_file(folder).with_name("*.parquet")


def parquet_in_a_tar(folder):
    tar = pack(folder / "data.tar", {"train.parquet": parquet_file(folder).read_bytes()})
    return tar / "train.parquet"


def tfrecord_file(folder):
    folder.mkdir()
    records = [example(image=data, label=row % 3) for row, data in enumerate(PHOTOS)]
    write_records(folder / "train.tfrecord", records)
    return folder / "train.tfrecord"


def gzipped_tfrecord_file(folder):
    path = tfrecord_file(folder)
    path.write_bytes(gzip.compress(path.read_bytes()))
    return path


def shard_of_our_own(folder):
    run(parquet_file(folder), folder / "ours")
    (shard,) = (folder / "ours").glob("*.tfrecord")
    return shard


def webdataset_tar(folder):
    return packed.write_webdataset(folder) / "shard-000.tar"


def gzipped_webdataset_tar(folder):
    return packed.write_webdataset(folder, ".tar.gz") / "shard-000.tar.gz"


@pytest.mark.slow
@pytest.mark.parametrize(
    "write",
    [
        parquet_file,
        parquet_without_extension,
        parquet_in_a_folder,
        parquet_by_pattern,
        parquet_in_a_tar,
        tfrecord_file,
        gzipped_tfrecord_file,
        shard_of_our_own,
        webdataset_tar,
        gzipped_webdataset_tar,
    ],
)
def test_one_large_file_gives_what_a_small_one_does(write, tmp_path, monkeypatch):
    source = write(tmp_path / "in")
    run(source, tmp_path / "small")
    monkeypatch.setattr(read_task, "LARGE_BYTES", 0)
    run(source, tmp_path / "large")
    assert len(examples(tmp_path / "large")) == len(PHOTOS)
    assert contents(tmp_path / "large") == contents(tmp_path / "small")


def parquet_of_one_image(folder):
    pq.write_table(pa.table({"image": PHOTOS[:1], "label": ["cat"]}), folder / "one.parquet")
    return folder / "one.parquet"


def tfrecord_of_one_image(folder):
    return write_records(folder / "one.tfrecord", [example(image=PHOTOS[0], label=0)])


@pytest.mark.parametrize("write", [parquet_of_one_image, tfrecord_of_one_image])
def test_a_large_file_of_one_image_is_not_unwrapped_like_an_archive(write, tmp_path, monkeypatch):
    monkeypatch.setattr(read_task, "LARGE_BYTES", 0)
    run(write(tmp_path), tmp_path / "out")
    assert [found["image"] for found in examples(tmp_path / "out")] == [[PHOTOS[0]]]
