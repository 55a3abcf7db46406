"""Packed sources are scanned file by file, and their partitions can be read anywhere."""

import gzip
import pickle
import subprocess
import sys
from contextlib import closing

import pyarrow as pa
import pytest
from pyarrow import parquet

from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.formats.parquet import scan as parquet_scan
from beam_pipeline.sources.formats.table import json_objects
from beam_pipeline.sources.formats.tfrecord import scan as tfrecord_scan
from beam_pipeline.sources.formats.webdataset import scan as webdataset_scan
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.partitions import check_rows
from beam_pipeline.sources.read_task import ReadTask, begin_reading
from beam_pipeline.sources.scanning import Scanner
from beam_pipeline.storage.archives import parquet_pages
from beam_pipeline.storage.archives.mounts import Mounts, input_store
from beam_pipeline.storage.scratch import Scratch
from tests.support.archives import pack
from tests.support.making import encoded, listing_of, open_labels, picture
from tests.support.records import example, write_records

PHOTOS = [encoded(picture(seed)) for seed in range(5)]
LABELS = [0, 1, 1, None, 0]
TAKE_EVERY_STEP = "import pickle, sys; pickle.load(sys.stdin.buffer).run_here()"


def write_parquet(stem):
    images = [{"bytes": data, "path": f"{n}.jpg"} for n, data in enumerate(PHOTOS)]
    parquet.write_table(pa.table({"image": images, "label": LABELS}), f"{stem}.parquet")


def write_tar(stem):
    files = {f"{n}.jpg": data for n, data in enumerate(PHOTOS)}
    files |= {f"{n}.cls": b"%d" % label for n, label in enumerate(LABELS) if label is not None}
    pack(stem.with_suffix(".tar"), files)


def write_tfrecords(stem):
    labels = [{} if label is None else {"label": label} for label in LABELS]
    records = [example(image=data, **label) for data, label in zip(PHOTOS, labels, strict=True)]
    write_records(stem.with_suffix(".tfrecord"), records)


def read_in_another_process(source, folder):
    """Returns the rows, and the bytes of their images."""
    with Mounts(lambda: str(folder)) as mounts, closing(Scratch()) as scratch:
        scratch.spill()
        context = Context(scanner=Scanner(mounts, scratch))
        task = ReadTask.submit(begin_reading(source, LabelOptions(), context), context)
        command = [sys.executable, "-c", TAKE_EVERY_STEP]
        subprocess.run(command, input=pickle.dumps(task), check=True)
        rows = RowBatch()
        for index in range(task.opened()[1]):
            rows.extend(scratch.get(f"part-{index}"))
        with task.mounted():
            return rows, images_of(rows, source)


def images_of(rows, top):
    paths = [f"{top}/{name}" for name in rows.image_names()]
    return [input_store(path).read_image(path)[0] for path in paths]


@pytest.mark.parametrize("write", [write_parquet, write_tar, write_tfrecords])
def test_another_process_reads_the_same_rows(write, tmp_path, monkeypatch):
    (source := tmp_path / "in").mkdir()
    write(source / "train-0")
    write(source / "test-0")
    rows, images = read_in_another_process(source, tmp_path)
    assert images == PHOTOS * 2 and rows.splits == ["test"] * 5 + ["train"] * 5
    assert list(rows.problems) == [3, 8]

    # Here, with several blocks in each file: partition by partition, and row by row.
    monkeypatch.setattr(parquet_pages, "_MOST_BATCH_ROWS", 2)
    for module in (parquet_scan, webdataset_scan, tfrecord_scan):
        monkeypatch.setattr(module, "BLOCK_ROWS", 2)
    with Mounts() as mounts:
        opened = open_labels(source, LabelOptions(), Context(scanner=Scanner(mounts)))
    assert len(opened.partitions) == 6
    assert check_rows(opened.source.rows(), opened.info, opened.schema) == rows
    copy, joined = pickle.loads(pickle.dumps(opened.source)), RowBatch()
    for part in opened.partitions:
        some, _ = copy.read_partition(part)
        is_checked = isinstance(some, RowBatch)
        joined.extend(some if is_checked else check_rows(some, opened.info, opened.schema))
    assert joined == rows


def test_the_first_file_decides_which_feature_holds_the_images(tmp_path):
    (source := tmp_path / "in").mkdir()
    write_records(source / "a-0.tfrecord", [example(photo=PHOTOS[0])])
    write_records(
        source / "a-1.tfrecord", [example(**{"image/encoded": PHOTOS[1]}, photo=PHOTOS[2])]
    )
    assert read_in_another_process(source, tmp_path)[1] == [PHOTOS[0], PHOTOS[2]]


def test_gzipped_records_are_not_copied_unless_all_images_are_needed(tmp_path):
    write_tfrecords(tmp_path / "a")
    path = tmp_path / "a.tfrecord"
    path.write_bytes(gzip.compress(path.read_bytes()))
    with Mounts(make_spool_folder=None, spools_images=False) as mounts:
        opened = open_labels(path, LabelOptions(), Context(scanner=Scanner(mounts)))
        rows = check_rows(opened.source.rows(), opened.info, opened.schema)
        assert images_of(rows, tmp_path) == PHOTOS


def test_json_lines_are_parsed_once(tmp_path, monkeypatch):
    (tmp_path / "a.jpg").write_bytes(PHOTOS[0])
    lines = [f'{{"file": "a.jpg", "label": "x", "age": {age}}}\n' for age in (1, 2, 3, 4, 5.5)]
    (path := tmp_path / "a.jsonl").write_text("".join(lines))
    parsed, flattened = [], json_objects.flattened
    monkeypatch.setattr(json_objects, "flattened", lambda row: parsed.append(row) or flattened(row))
    monkeypatch.setattr(json_objects, "_BLOCK_ROWS", 2)
    rows = listing_of(path, keep_columns=["age"])
    assert len(parsed) == len(rows) == 5
    assert "Kept: age (floats)." in rows.catalog.source_summary
