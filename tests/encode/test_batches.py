import tracemalloc

import numpy as np
import pytest

from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.schema import Schema
from beam_pipeline.job import ImageOptions, SourceInfo
from tests.support.making import encoded, picture
from tests.support.rows import fetched_row

SCHEMA = Schema.of(SourceInfo())


def fetched(files):
    return [fetched_row(SCHEMA, data, number=number) for number, data in enumerate(files)]


def encoder(layout=None, **image):
    return Encoder(record_format(layout, ImageOptions(**image), SCHEMA), SCHEMA)


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "TIFF"])
def test_a_small_file_of_many_pixels_ends_its_batch(kind):
    small, blank = encoded(picture()), encoded(np.zeros((1400, 1400, 3), np.uint8), kind)
    rows = fetched([small] * 70 + [blank] * 2 + [small])
    assert list(map(len, encoder(encoding="raw").batches(rows))) == [64, 7, 1, 1]


@pytest.mark.parametrize("resize", ["stretch", "crop", "pad", "fit"])
@pytest.mark.parametrize("color", ["rgb", "gray"])
@pytest.mark.parametrize(("layout", "encoding"), [(None, "raw"), (None, "auto"), ("float", "raw")])
def test_a_record_does_not_depend_on_its_batch(resize, color, layout, encoding):
    files = [encoded(picture(i, 9 + 11 * i, 50 - 7 * i), ["JPEG", "PNG"][i % 2]) for i in range(6)]
    rows = fetched([files[0][:-99], *files[:3], b"no picture", *files[3:]])
    one = encoder(layout, height=20, width=43, resize=resize, color=color, encoding=encoding)
    (batch,) = one.batches(rows)
    records, tally = one.encode(batch)
    assert [row["id"] for row in tally.rejected] == [0, 4]
    assert list(records) == [record for row in rows for record in one.encode_one(row)[0]]


def test_a_batch_of_resized_images_holds_none_of_their_other_pixels():
    rows = fetched([encoded(np.zeros((20_000, 32, 3), np.uint8), "PNG")] * 20)
    one = encoder(encoding="raw", height=32, width=32, resize="crop")
    (batch,) = one.batches(rows)
    tracemalloc.start()
    try:
        records, _ = one.encode(batch)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert len(records.spans) == 20 and peak < 5 * 20_000 * 32 * 3
