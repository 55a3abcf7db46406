"""Of Parquet files and compressed tars, only the images that a run needs are copied."""

import json
import os

import pyarrow as pa
import pytest
from pyarrow import parquet

from beam_pipeline import JobError, UsageError
from beam_pipeline.job import Config, LabelOptions, ShardOptions, convert, launch
from beam_pipeline.output import spooling
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.storage.archives import cursors
from beam_pipeline.storage.archives.ranges import Container
from tests.support.archives import dataset, files_of, pack
from tests.support.making import examples, inodes
from tests.support.packed import PHOTOS, ROWS_PER_FILE, WRITERS, write_parquet

SEQUENTIAL = ["parquet", "compressed-webdataset", "photos.tar.gz"]


def photos_in(folder):
    """The source's photos that have been copied into any file below a folder."""
    copied = b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
    return {photo for photo in PHOTOS if photo in copied}


@pytest.fixture
def spooled(monkeypatch, tmp_path):
    """For each conversion, the photos that its spool held once it was planned, and once full."""
    seen, run, survey = [], LocalRunner.run, launch.survey

    def note_after_planning(*arguments):
        seen.append([photos_in(tmp_path / "out/.work/aside")])
        return survey(*arguments)

    def note_before_converting(*arguments):
        seen[-1].append(photos_in(tmp_path / "out/.work/aside"))
        return run(*arguments)

    monkeypatch.setattr(launch, "survey", note_after_planning)
    monkeypatch.setattr(LocalRunner, "run", note_before_converting)
    return seen


def stored(folder, pattern="*.tfrecord"):
    return {record["image"][0] for record in examples(folder, pattern)}


@pytest.mark.slow
@pytest.mark.parametrize("kind", SEQUENTIAL)
def test_limit_and_reruns_copy_only_what_they_convert(kind, spooled, tmp_path):
    out = tmp_path / "out"
    shards = ShardOptions(limit=9, num_shards=3)
    config = Config(WRITERS[kind](tmp_path / kind), out, shards=shards, workers=2)
    convert(config)
    assert len(stored(out)) == 9 and spooled.pop() == [set(), stored(out)]
    expected, second_shard = dataset(out), stored(out, "train-00001-*")

    convert(config)
    assert spooled.pop() == [set()]

    next(out.glob("train-00001-*")).unlink()
    convert(config)
    assert spooled.pop() == [set(), second_shard] and dataset(out) == expected


@pytest.mark.slow
@pytest.mark.parametrize("kind", SEQUENTIAL)
def test_a_dry_run_copies_no_image(kind, monkeypatch, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    copied = []
    monkeypatch.setattr(launch, "_check_paths", lambda *_: copied.append(photos_in(temporary)))
    config = Config(WRITERS[kind](tmp_path / kind), tmp_path / "out")
    plan, _ = launch.dry_run(config, LocalRunner({}, False, 2))
    assert plan.spec.rows == len(PHOTOS)
    assert copied == [set()] and not any(temporary.iterdir()) and not config.output.exists()


@pytest.mark.slow
def test_a_file_that_is_copied_in_sections_gives_the_same_dataset(monkeypatch, tmp_path):
    source, shards = write_parquet(tmp_path / "in"), ShardOptions(num_shards=4)
    convert(Config(source, tmp_path / "whole", shards=shards))
    monkeypatch.setattr(spooling, "FILE_BYTES", 3000)  # more sections than row groups
    convert(Config(source, tmp_path / "sections", shards=shards))
    assert dataset(tmp_path / "sections") == dataset(tmp_path / "whole")
    assert stored(tmp_path / "sections") == set(PHOTOS)


@pytest.mark.slow
def test_a_touched_source_is_compared_by_its_bytes_and_left_alone(tmp_path):
    source = write_parquet(tmp_path / "in")
    convert(config := Config(source, tmp_path / "out", shards=ShardOptions(num_shards=6)))
    before = inodes(tmp_path / "out")
    for path in source.iterdir():
        os.utime(path, (1, 1))
    convert(config)
    assert inodes(tmp_path / "out") == before


def test_a_file_that_changes_after_planning_stops_the_job(monkeypatch, tmp_path):
    source, survey = write_parquet(tmp_path / "in"), launch.survey

    def change_and_survey(*arguments):
        first, second, _ = sorted(source.iterdir())
        first.write_bytes(second.read_bytes())
        return survey(*arguments)

    monkeypatch.setattr(launch, "survey", change_and_survey)
    with pytest.raises(JobError, match="changed or removed"):
        convert(Config(source, tmp_path / "out"))
    assert not (tmp_path / "out/manifest.json").exists()


@pytest.mark.slow
@pytest.mark.parametrize("drop_duplicates", [False, True])
def test_damage_that_shows_only_in_the_images_is_refused_and_leaves_nothing(
    drop_duplicates, tmp_path
):
    images = [{"bytes": photo, "path": f"{row}.jpg"} for row, photo in enumerate(PHOTOS * 2)]
    source = tmp_path / "a.parquet"
    table = pa.table({"image": images, "label": [0, 1] * len(PHOTOS)})
    parquet.write_table(table, source, row_group_size=1, use_dictionary=False)
    with source.open("r+b") as file:
        file.seek(parquet.read_metadata(source).row_group(110).column(0).data_page_offset)
        file.write(b"\xff" * 40)
    if not drop_duplicates:
        assert launch.dry_run(Config(source, tmp_path / "out"), LocalRunner({}, False, 1))

    with pytest.raises(UsageError, match=r"a\.parquet"):
        convert(Config(source, tmp_path / "new/out", drop_duplicates=drop_duplicates))
    assert not (tmp_path / "new").exists()


def test_a_source_that_workers_refuse_leaves_no_folder(tmp_path):
    source = WRITERS["webdataset"](tmp_path / "in")
    with pytest.raises(UsageError, match="nope"):
        convert(Config(source, tmp_path / "a/b/out", labels=LabelOptions(label_column="nope")))
    assert not (tmp_path / "a").exists()


def test_what_detection_says_is_not_repeated_by_workers(tmp_path, caplog):
    write_parquet(tmp_path / "in/wrapper")
    with caplog.at_level("INFO", "img2tfrecord"):
        convert(Config(pack(tmp_path / "a.zip", files_of(tmp_path / "in")), tmp_path / "out"))
    assert caplog.text.count("so that is SOURCE") == 1


def test_reading_backwards_costs_only_a_few_passes(monkeypatch, tmp_path):
    path = str(min(write_parquet(tmp_path / "in").iterdir()))
    column = Container.of(path)._replace(parquet_column="image")
    passes, batches_of = [], cursors.batches_of
    monkeypatch.setattr(cursors, "batches_of", lambda *a: passes.append(a) or batches_of(*a))
    rows = [0, 19, 8, 18, 1, 9] * 20
    try:
        assert [cursors.read_sequential(column, r, r + 1) for r in rows] == [
            PHOTOS[r] for r in rows
        ]
    finally:
        cursors.close_shared_cursors()
    assert len(passes) < ROWS_PER_FILE


def test_workers_find_the_duplicates(monkeypatch, tmp_path):
    source = write_parquet(tmp_path / "in")
    first, _, last = sorted(source.iterdir())
    last.write_bytes(first.read_bytes())
    monkeypatch.setattr("beam_pipeline.plan.duplicates.digest_images", None)  # in the launcher
    manifest = convert(Config(source, tmp_path / "out", drop_duplicates=True, workers=2))
    assert (manifest.num_records, manifest.num_rejected) == (2 * ROWS_PER_FILE, ROWS_PER_FILE)
    rejected = json.loads((tmp_path / "out/rejected.jsonl").read_text().splitlines()[0])
    assert rejected["reason"] == f"it is identical to {rejected['filename']}"
