import io
import struct

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from beam_pipeline import DatasetError
from beam_pipeline.records.example import parse_example
from beam_pipeline.records.framing import Records, RecordWriter, find_compression, read_records
from beam_pipeline.records.wire import FeatureWriter, example_start

ROW = st.tuples(
    st.lists(st.binary(max_size=200), max_size=4),
    st.lists(st.integers(-(2**63), 2**63 - 1), max_size=40),
    st.lists(st.floats(width=32, allow_nan=False), max_size=40),
)


@given(st.lists(ROW, min_size=1, max_size=40))
def test_tensorflow_parses_our_examples_and_we_parse_its(rows):
    blobs, numbers, floats = zip(*rows, strict=True)
    columns = (
        FeatureWriter("b", "bytes").column(blobs),
        FeatureWriter("é/i", "int64").column(numbers),
        FeatureWriter("f", "float").column([struct.pack(f"<{len(f)}f", *f) for f in floats]),
    )
    records = [
        example_start(len(body)) + body for body in map(b"".join, zip(*columns, strict=True))
    ]
    types = {"b": tf.string, "é/i": tf.int64, "f": tf.float32}
    parsed = tf.io.parse_example(records, {k: tf.io.RaggedFeature(t) for k, t in types.items()})
    assert list(zip(*(parsed[key].to_list() for key in types), strict=True)) == rows
    for record, row in zip(records, rows, strict=True):
        ours = parse_example(tf.train.Example.FromString(record).SerializeToString())
        assert tuple(list(ours[key][1]) for key in types) == row


@given(st.text(min_size=1, max_size=150), ROW, st.integers(0, 40_000))
def test_our_bytes_are_those_that_protobuf_writes(key, row, size):
    blobs, numbers, floats = row
    lists = {"bytes": tf.train.BytesList, "int64": tf.train.Int64List, "float": tf.train.FloatList}
    for kind, ours, theirs in (
        ("bytes", blobs, blobs),
        ("bytes", bytes(size), [bytes(size)]),
        ("int64", numbers, numbers),
        *(("int64", number, [number]) for number in numbers[:3]),
        ("float", struct.pack(f"<{len(floats)}f", *floats), floats),
    ):
        feature = tf.train.Feature(**{f"{kind}_list": lists[kind](value=theirs)})
        example = tf.train.Example(features=tf.train.Features(feature={key: feature}))
        (body,) = FeatureWriter(key, kind).column([ours])
        assert example_start(len(body)) + body == example.SerializeToString()


def test_a_number_beyond_int64_is_never_wrapped():
    with pytest.raises(ValueError, match="int64"):
        FeatureWriter("n", "int64").column([2**63])


@pytest.mark.parametrize("compression", ["none", "gzip"])
def test_tensorflow_reads_our_files(tmp_path, compression):
    records = [b"", b"one", bytes(range(256)) * 999]
    with open(tmp_path / "f", "wb") as file:
        writer = RecordWriter(file.write, compression)
        writer.write(Records.of(records[:1]))
        writer.write(Records.of(records[1:]))
        writer.finish()
    kind = "GZIP" if compression == "gzip" else ""
    assert list(tf.data.TFRecordDataset(str(tmp_path / "f"), kind).as_numpy_iterator()) == records


@pytest.mark.parametrize("compression", ["none", "gzip", "zlib"])
def test_we_read_tensorflows_files(tmp_path, compression):
    records = [b"one", bytes(range(256)) * 9999]
    with tf.io.TFRecordWriter(str(tmp_path / "f"), compression.upper().replace("NONE", "")) as file:
        for record in records:
            file.write(record)
    data = (tmp_path / "f").read_bytes()
    assert find_compression(data[:4096]) == compression
    assert list(read_records(io.BytesIO(data), compression, "f")) == records
    with pytest.raises(DatasetError, match="f: record 1"):
        list(read_records(io.BytesIO(data[: len(data) // 2]), compression, "f"))
