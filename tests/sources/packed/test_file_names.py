"""The patterns that name packed files, and the splits that their names give."""

import pytest

from beam_pipeline import UsageError
from beam_pipeline.sources.packed.braces import expand_braces
from beam_pipeline.sources.packed.files import splits_of
from tests.support.making import listing_of, rows_of
from tests.support.packed import ROWS_PER_FILE, write_parquet, write_webdataset
from tests.support.stores import upload


@pytest.mark.parametrize(
    ("pattern", "names"),
    [
        ("a-{008..010}", ["a-008", "a-009", "a-010"]),
        ("{9..11}", ["9", "10", "11"]),
        ("{0..1}{a,}", ["0a", "0", "1a", "1"]),
        ("{a}{1..}", ["{a}{1..}"]),
    ],
)
def test_braces(pattern, names):
    assert list(expand_braces(pattern)) == names


def check_ranges_of_shards(top):
    names = [f"{row}.jpg" for row in range(ROWS_PER_FILE, 3 * ROWS_PER_FILE)]
    assert listing_of(f"{top}/shard-{{001..002}}.tar").filenames == names
    with pytest.raises(UsageError, match=r"names 5 files.* lacks 2: shard-003.tar, shard-004.tar"):
        listing_of(f"{top}/shard-{{000..004}}.tar")


def test_a_range_of_shards(tmp_path):
    check_ranges_of_shards(write_webdataset(tmp_path))
    with pytest.raises(UsageError, match="only in the last part"):
        listing_of(tmp_path / "{a,b}/shard-000.tar")


def test_a_range_of_shards_in_a_store(remote, tmp_path):
    upload(write_webdataset(tmp_path), remote)
    check_ranges_of_shards(remote)


def test_any_name_of_a_hugging_face_shard_is_its_split(tmp_path):
    files = sorted(write_parquet(tmp_path / "data").iterdir())
    names = ["query-00000-of-00001-9f3a", "gallery-00000-of-00002", "gallery-00001-of-00002"]
    for file, name in zip(files, names, strict=True):
        file.rename(file.with_stem(name))
    splits = [split for _, _, split in rows_of(tmp_path)]
    assert splits == ["gallery"] * 2 * ROWS_PER_FILE + ["query"] * ROWS_PER_FILE


@pytest.mark.parametrize(
    "splits",
    [
        {"fold1-00000-of-00001.parquet": "fold1", "fold2-00000-of-00001.parquet": "fold2"},
        {"a/2019-00000-of-00001.tar": "2019", "b/2020-00000-of-00001.tar": "2020"},
        {"a/data-00000-of-00001.parquet": None, "b/data-00000-of-00001.parquet": None},
        {"cats-00000-of-00001.tfrecord": None, "dogs-00000-of-00001.tfrecord": None},
        {"cats-0.parquet": None, "dogs-0.parquet": None},
        {"x/dev/0.parquet": "validation", "x/my_evaluation2.parquet": "test"},
    ],
)
def test_splits_by_name(splits):
    assert splits_of(list(splits)) == splits


def test_named_splits_of_several_variants_are_refused():
    names = [f"{v}/{split}-00000-of-00001.parquet" for v in ("en", "fr") for split in ("a", "b")]
    with pytest.raises(UsageError, match=r"split a, .*: en/a\*, fr/a\*"):
        splits_of(names)
