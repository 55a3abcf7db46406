"""The width and height in a table that lists each image's boxes in one row."""

import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from beam_pipeline.fields.declared_size import declared_size, digested_json
from tests.support.making import cli, encoded, examples, listing_of, picture, write_images

OBJECTS = {"bbox": [[9, 6, 9, 6]], "category": ["cat"]}


def json_lines(path, rows):
    write_images(path.parent, [row["image"] for row in rows])
    path.write_text("\n".join(map(json.dumps, rows)))
    return path


def test_a_size_that_does_not_fit_rejects_its_row_in_parquet(tmp_path):
    rows = [
        {"image": {"bytes": encoded(picture()), "path": name}, "width": width, "height": height}
        | {"objects": OBJECTS}
        for name, width, height in [("fits.jpg", 36, 24), ("twice.jpg", 72, 48)]
    ]
    pq.write_table(pa.Table.from_pylist(rows), tmp_path / "train.parquet")
    out = tmp_path / "out"
    cli("convert", tmp_path / "train.parquet", out, "--max-bad", 1, "--workers", 1)
    assert [record["image/object/bbox/xmin"] for record in examples(out)] == [[0.25]]
    reason = json.loads((out / "rejected.jsonl").read_text())["reason"]
    assert reason == "the labels declare 72×48 (width×height), but the image is 36×24"


@pytest.mark.parametrize(
    ("labels", "width", "size"),
    [
        ({"objects": OBJECTS}, 72, [72, 48]),
        ({"objects": OBJECTS}, 72.0, [72, 48]),
        ({"objects": OBJECTS}, 0, None),
        ({"objects": OBJECTS}, None, None),
        ({"caption": "The size of the original, which measures nothing here."}, 72, None),
    ],
)
def test_a_size_counts_only_beside_coordinates(tmp_path, labels, width, size):
    row = {"image": "a.jpg", "width": width, "height": 48, **labels}
    listing = listing_of(json_lines(tmp_path / "rows.jsonl", [row]))
    assert declared_size(listing.annotations[0]) == size


def test_the_size_is_in_no_fingerprint(tmp_path):
    row = {"image": "a.jpg", "objects": OBJECTS}
    plain = listing_of(json_lines(tmp_path / "plain.jsonl", [row]))
    sized = listing_of(json_lines(tmp_path / "sized.jsonl", [row | {"width": 36, "height": 24}]))
    assert digested_json(sized, sized.to_json()) == plain.to_json() != sized.to_json()


@pytest.mark.slow
@pytest.mark.parametrize("is_finished", [False, True])
def test_a_rerun_takes_a_corrected_size(tmp_path, is_finished):
    def convert(width, *options, status=0):
        rows = [
            {"image": name, "width": declared, "height": 24, "objects": OBJECTS}
            for name, declared in [("a.jpg", 36), ("b.jpg", width)]
        ]
        source = json_lines(tmp_path / "rows.jsonl", rows)
        cli("convert", source, tmp_path / "out", "--workers", 1, *options, status=status)

    if is_finished:
        convert(72, "--max-bad", 1)
        convert(36, "--overwrite")
    else:
        convert(72, status=1)
        convert(36)
    assert len(examples(tmp_path / "out")) == 2
