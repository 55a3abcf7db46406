"""ReadLabels and EncodeExamples in a pipeline of one's own, on every kind of source."""

import apache_beam as beam
import pytest
from apache_beam.testing.util import assert_that, equal_to

from beam_pipeline.job import Config, EncodeExamples, ImageOptions, ReadLabels, Row, convert
from beam_pipeline.pipeline import read_labels
from tests.support.making import examples, write_images
from tests.support.packed import WRITERS, write_archive


def raw_records(folder):
    """Their images must be made anew as files, so they lie in no container."""
    archive = write_archive(folder.with_suffix(".zip"))
    convert(Config(archive, folder, image=ImageOptions(encoding="raw")))
    return folder


SOURCES = WRITERS | {"raw-records": raw_records}


def by_id(folder):
    return sorted(examples(folder), key=lambda record: record["id"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", SOURCES)
def test_every_source_gives_the_records_of_convert(kind, monkeypatch, tmp_path):
    source = SOURCES[kind](tmp_path / kind)
    convert(Config(source, tmp_path / "job"))
    (temporary := tmp_path / "tmp").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    for mode, folder in (("parallel", ""), ("one-worker", None)):
        monkeypatch.setattr(read_labels, "_shared_folder", lambda _, folder=folder: folder)
        with beam.Pipeline("FnApiRunner") as pipeline:
            records = pipeline | ReadLabels(source) | EncodeExamples()
            prefix = str(tmp_path / mode / "own")
            _ = records | beam.io.WriteToTFRecord(prefix, file_name_suffix=".tfrecord")
        assert by_id(tmp_path / mode) == by_id(tmp_path / "job")
        assert not list(temporary.glob("img2tfrecord-*"))


def test_a_batch_keeps_each_rows_timestamp(tmp_path):
    write_images(tmp_path, ["0.jpg", "2.jpg"])
    rows = [(number, Row(str(tmp_path / f"{number}.jpg"))) for number in range(3)]
    with beam.Pipeline("FnApiRunner") as pipeline:
        records, rejected = (
            pipeline
            | beam.Create(rows)
            | beam.Map(lambda pair: beam.window.TimestampedValue(pair, 10 * pair[0]))
            | EncodeExamples(with_rejections=True)
        )
        for name, outputs, times in (("records", records, [0, 20]), ("rejected", rejected, [10])):
            found = outputs | name >> beam.Map(lambda _, at=beam.DoFn.TimestampParam: int(at))
            assert_that(found, equal_to(times), label=f"check {name}")
