"""Fetched rows made by hand, for tests of the encoder."""

from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.media import MediaFile, MediaRef


def fetched_row(schema, *files, number=0, annotations=None, box_names=()):
    """`files` are the bytes of the image, and of its mask if it has one."""
    refs = [MediaRef("a")] * len(files)
    row = CheckedRow(number, "a", None, None, "train", None, annotations, box_names, schema, refs)
    return FetchedRow(row, [MediaFile("a", data, 1) for data in files])
