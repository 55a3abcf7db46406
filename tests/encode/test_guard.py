import resource
from contextlib import closing

import numpy as np
import pytest

from beam_pipeline.core import limits
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.job import ImageOptions
from beam_pipeline.records.example import parse_example
from tests.encode.test_batches import SCHEMA, fetched
from tests.support import poison
from tests.support.making import encoded, picture

TEXT = [(b"tEXt", b"a\0b")]


@pytest.fixture(scope="module")
def children():
    with closing(SubprocessPool()) as children:
        yield children


def outcome(data, children, trusts=True, **image):
    """The stored image, or the reason why there is none."""
    encoder = Encoder(record_format(None, ImageOptions(**image), SCHEMA), SCHEMA, children, trusts)
    records, tally = encoder.encode_one(*fetched([data]))
    if tally.rejected:
        return tally.rejected[0]["reason"]
    features = parse_example(bytes(*records)).values()
    return max((values[0] for kind, values in features if kind == "bytes"), key=len)


@pytest.fixture
def no_children():
    """Any use of them raises."""
    (children := SubprocessPool()).close()
    return children


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize(
    "image",
    [
        {},
        {"encoding": "raw"},
        {"encoding": "raw", "bits": 16, "height": 9, "width": 30, "resize": "pad"},
        {"encoding": "jpeg", "color": "gray", "height": 9, "width": 9},
    ],
)
def test_a_plain_picture_needs_no_child_and_is_the_same_in_one(children, no_children, kind, image):
    data = encoded(picture(), kind)
    stored = outcome(data, no_children, **image)
    assert isinstance(stored, bytes) and stored == outcome(data, children, trusts=False, **image)


def test_scans_are_counted_before_any_is_decoded(no_children):
    assert outcome(most := poison.many_scans(500), no_children, color="gray") == most
    assert "over 500 scans" in outcome(poison.many_scans(501), no_children)
    assert "over 500 scans" in outcome(poison.many_scans(100_000, 4000), no_children)
    with_trailer = poison.many_scans(2) + b"\xff\xda" * 1000
    assert outcome(with_trailer, no_children, color="gray") == with_trailer


def test_a_tiff_that_declares_more_than_it_holds(children):
    assert "a side over 1,000,000" in outcome(poison.tiff_of(8, 16_000_000), children)
    assert "ends early" in outcome(poison.tiff_of(200, 1_000_000), children)
    assert "ends early" in outcome(poison.tiff_of(8, 8), children)


def test_a_picture_over_its_memory_is_rejected(children, monkeypatch):
    monkeypatch.setattr(limits, "DECODE_BYTES", 10 << 20)
    monkeypatch.setattr(limits, "DECODE_BYTES_PER_BYTE", 0)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    data = poison.flat_jpeg(16_000, 15_000 // 16 * 16)
    assert "runs out of memory" in outcome(data, children, encoding="png")
    assert resource.getrusage(resource.RUSAGE_SELF).ru_maxrss < before + 100_000


def test_a_jpeg_is_stored_only_up_to_the_size_that_tensorflow_decodes(children, no_children):
    import tensorflow as tf

    largest, larger = (poison.flat_jpeg(16384, height) for height in (10912, 10928))
    assert tf.io.decode_jpeg(outcome(largest, children), 3).shape == (10912, 16384, 3)
    with pytest.raises(tf.errors.InvalidArgumentError):
        tf.io.decode_jpeg(larger, 3)
    assert "shrink it with --height and --width" in outcome(larger, no_children)
    assert "resize it" in outcome(larger, no_children, encoding="raw")
    small = outcome(larger, children, height=32, width=48)
    assert np.array_equal(tf.io.decode_jpeg(small, 3), np.full((32, 48, 3), 128))


@pytest.mark.parametrize(
    "chunks", [{}, {"before": [(b"a1 c", b"")]}, {"first": TEXT}, {"amid": TEXT}, {"before": TEXT}]
)
def test_tensorflow_reads_every_png_that_is_stored(children, chunks):
    import tensorflow as tf

    data = poison.png_of(9, 7, **chunks)
    stored = outcome(data, children, color="gray")
    assert tf.io.decode_png(stored, 1).shape == (7, 9, 1)
    assert (stored == data) == (chunks in ({}, {"before": TEXT}))
