"""The public transforms, alone and beside Beam's own."""

from pathlib import Path

import apache_beam as beam
import numpy as np
import pytest
from apache_beam.pipeline import PipelineVisitor

from beam_pipeline import UsageError
from beam_pipeline.job import (
    Annotations,
    Box,
    Config,
    EncodeExamples,
    ImageOptions,
    ReadLabels,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.pipeline import graph
from beam_pipeline.plan.task import Planning
from beam_pipeline.sources.read_task import ReadTask
from beam_pipeline.sources.text import byte_ranges
from beam_pipeline.storage.scratch import Scratch
from tests.support.making import examples, write_images

SMALL = ImageOptions(height=8, width=6)


def write(folder, make_records):
    with beam.Pipeline("FnApiRunner") as pipeline:
        _ = make_records(pipeline) | beam.io.WriteToTFRecord(
            str(folder / "own"), file_name_suffix=".tfrecord"
        )
    return sorted(examples(folder), key=lambda record: record.get("id", []))


def test_convert_is_built_from_them(tmp_path):
    kinds = set()

    class Visitor(PipelineVisitor):
        def enter_composite_transform(self, node):
            kinds.update(type(node.transform).__mro__)

    for task in (
        Planning(ReadTask(Scratch(str(tmp_path)), True)),
        Job(Workspace(str(tmp_path)), "token"),
    ):
        graph.build(pipeline := beam.Pipeline("FnApiRunner"), task)
        pipeline.visit(Visitor())
    assert {ReadLabels, EncodeExamples, beam.io.WriteToTFRecord} <= kinds


def test_beams_reader_reads_our_shard_and_its_sink_writes_the_same_bytes(faces, tmp_path):
    convert(Config(faces, tmp_path / "out", image=SMALL, shards=ShardOptions(num_shards=1)))
    (shard,) = (tmp_path / "out").glob("*.tfrecord")
    with beam.Pipeline("FnApiRunner") as pipeline:
        records = pipeline | beam.io.ReadFromTFRecord(str(shard))  # it checks both CRCs
        _ = records | beam.io.WriteToTFRecord(str(tmp_path / "stock"), shard_name_template="")
    assert (tmp_path / "stock").read_bytes() == shard.read_bytes()
    assert len(examples(tmp_path, "stock")) == 60


def test_beams_reader_reads_our_gzip(faces, tmp_path):
    for kind in ("none", "gzip"):
        convert(Config(faces, tmp_path / kind, shards=ShardOptions(compression=kind, num_shards=1)))
    with beam.Pipeline("FnApiRunner") as pipeline:
        records = pipeline | beam.io.ReadFromTFRecord(str(tmp_path / "gzip/train-*"))
        _ = records | beam.io.WriteToTFRecord(str(tmp_path / "stock"), shard_name_template="")
    assert (tmp_path / "stock").read_bytes() == next(tmp_path.glob("none/train-*")).read_bytes()


def test_a_list_in_parts_gives_the_records_of_convert(faces, tmp_path, monkeypatch):
    convert(Config(faces, tmp_path / "job", image=SMALL))
    monkeypatch.setattr(byte_ranges, "PART_BYTES", 700)
    own = write(tmp_path, lambda p: p | ReadLabels(faces) | EncodeExamples(SMALL))
    assert own == sorted(examples(tmp_path / "job"), key=lambda record: record.get("id", []))


def test_rows_of_ones_own_give_the_records_of_convert(tmp_path):
    names = ["cat/1.jpg", "cat/2.png", "dog/1.jpg"]
    source = write_images(tmp_path / "in", names)
    convert(Config(source, tmp_path / "job", image=SMALL))
    rows = [(np.int64(id_), Row(name, Path(name).parent.name)) for id_, name in enumerate(names)]
    info = SourceInfo(label_type="class", names=["cat", "dog"], images=[str(source)])
    own = write(tmp_path, lambda p: p | beam.Create(rows) | EncodeExamples(SMALL, info=info))
    assert own == sorted(examples(tmp_path / "job"), key=lambda record: record.get("id", []))


def test_a_row_of_another_class_is_rejected(tmp_path, warnings):
    source = write_images(tmp_path / "in", ["1.jpg", "2.jpg"])
    rows = [Row("1.jpg", "cow"), Row("2.jpg", "dog")]
    info = SourceInfo(label_type="class", names=["cat", "dog"], images=[str(source)])
    (record,) = write(tmp_path, lambda p: p | beam.Create(rows) | EncodeExamples(info=info))
    assert record["label"] == [1]
    assert warnings == ["Rejected '1.jpg': the class 'cow' is not one of cat, dog."]


def test_bare_rows_with_boxes_get_different_ids(tmp_path):
    source = write_images(tmp_path / "in", ["1.jpg", "2.jpg"])
    boxes = Annotations(boxes=[Box(9, 6, 18, 12, "dog")])
    rows = [Row(str(path), annotations=boxes) for path in source.iterdir()]
    info = SourceInfo(boxes=True, box_names=["cat", "dog"])
    first, second = write(tmp_path, lambda p: p | beam.Create(rows) | EncodeExamples(info=info))
    assert first["image/source_id"] != second["image/source_id"]
    assert first["image/object/class/label"] == [2] and first["image/object/bbox/xmin"] == [0.25]


_BOXES = SourceInfo(boxes=True, box_names=["a"])


def _with_box(box):
    return Row("1.jpg", annotations=Annotations(boxes=[box]))


@pytest.mark.parametrize(
    ("element", "info", "message"),
    [
        (Row("1.jpg", "cat"), None, "give info=SourceInfo"),
        (Row("1.jpg", "cat"), SourceInfo(label_type="class"), "list all classes"),
        (Row("1.jpg", 3), SourceInfo(label_type="class", names=["1", "2", "3"]), "no position"),
        (Row("1.jpg", 0), SourceInfo(label_type="class", names=["a", "b", "a"]), "'a' twice"),
        (Row("1.jpg", 0), SourceInfo(label_type="class", names={"a", "b"}), "fixed order"),
        (Row("1.jpg", 0), SourceInfo(label_type="class", names="cat"), "list of strings"),
        (Row("1.jpg", 0), SourceInfo(label_type="class", names=[10, 20]), "list of strings"),
        (Row("1.jpg", {0: 1}), SourceInfo(label_type="attributes", names=["a"]), "but needs"),
        (_with_box(Box(float("nan"), 1, 4, 4, "a")), _BOXES, "not NaN"),
        (_with_box((1, 1, 4, 4, "a")), _BOXES, "Box objects"),
        ("1.jpg", None, "takes Rows"),
    ],
)
def test_rows_that_cannot_be_numbered_are_refused(tmp_path, element, info, message):
    with pytest.raises((UsageError, RuntimeError), match=message):
        write(tmp_path, lambda p: p | beam.Create([element]) | EncodeExamples(info=info))
