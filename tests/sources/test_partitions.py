"""A list gives the same rows, lines and errors in parts as in one piece."""

import csv
import io

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from beam_pipeline import UsageError
from beam_pipeline.job import LabelOptions
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.formats.table.source import TableSource
from beam_pipeline.sources.text import byte_ranges
from tests.support.making import listing_of, open_labels, write_images


@pytest.fixture
def read(tmp_path, monkeypatch):
    """What comes of a file in parts of so many bytes; for None, row by row from its start."""
    write_images(tmp_path, ["0.jpg"])
    path = tmp_path / "labels.txt"

    def outcome(data, part_bytes, **options):
        path.write_bytes(data)
        options["images"] = tmp_path
        with monkeypatch.context() as patch:
            if part_bytes:
                patch.setattr(byte_ranges, "PART_BYTES", part_bytes)
            else:
                patch.setattr(TableSource, "parts", lambda self: [])
            try:
                parts = open_labels(path, LabelOptions(**options), Context()).partitions
                assert len(parts) > 1 or not part_bytes or len(data) < 4 * part_bytes
                rows = listing_of(path, **options)
            except UsageError as error:
                return str(error)
        labels = [label if label is None else repr(label) for label in rows.labels]
        return rows.filenames, labels, rows.splits, rows.problems, rows.catalog

    return outcome


_NOTES = st.text(st.sampled_from('a é😀"\n\r\u2028\u0a0d'), max_size=6)


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    notes=st.lists(_NOTES, min_size=12, max_size=30),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    delimiter=st.sampled_from(",;\t"),
    part_bytes=st.integers(20, 120),
)
def test_quoted_line_breaks_encodings_and_a_header(
    read, notes, encoding, ending, delimiter, part_bytes
):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=delimiter, lineterminator=ending, quoting=csv.QUOTE_ALL)
    writer.writerow(["file", "note", "label"])
    writer.writerows([f"{i}.jpg", note, ["ñu", "cat"][i % 2]] for i, note in enumerate(notes))
    data = ("\ufeff" * (encoding == "utf-16-be") + text.getvalue()).encode(encoding)
    whole = read(data, None)
    assert whole[0] == [f"{i}.jpg" for i in range(len(notes))]
    assert whole[-1].classes == ("cat", "ñu")
    assert read(data, part_bytes) == whole


def _with(lines, odd, at=31):
    return "\n".join([*lines[:at], odd, *lines[at:]]).encode()


_TABLE = ["file,label,split", *(f"{i}.jpg,c{i % 3},{['train', 'val'][i % 2]}" for i in range(40))]
_LIST = ["41", "A B C", *(f"{i}.jpg {i % 2 or -1}  1 {i % 3 // 2 or -1}" for i in range(40))]


@pytest.mark.parametrize("part_bytes", [16, 50, 333])
@pytest.mark.parametrize(
    ("data", "says"),
    [
        (_with(_TABLE, "# a remark"), "a comment: line 32"),
        (_with(_TABLE, _TABLE[0]), "the header again: line 32"),
        (_with(_TABLE, "Total,40,"), "a total: line 32"),
        (_with(_TABLE, "\n,,\n \n"), "39.jpg"),
        (_with(_TABLE, "x.jpg,,train"), "line 32: 'label' is empty"),
        (_with(_TABLE, ",c1,train"), "line 32: the file name is empty"),
        (_with(_TABLE, "x.jpg,late,test"), "late"),
        (_with(_TABLE, "x.jpg,c1,train,more"), "line 32: the row has 4 cells"),
        (_with(_TABLE, "3.jpg,c1,train"), "3.jpg"),
        (_with(_LIST, "my photo.jpg 1 1 1"), "my photo.jpg"),
        (_with(_LIST, "x.jpg 1 1"), "line 32: 'x.jpg' has 2 values"),
        (_with(_LIST, "x.jpg 1 7 1"), "line 32"),
        (_with(_LIST, "A B C"), "the header again: line 32"),
    ],
)
def test_an_odd_line_far_down_keeps_its_number(read, data, says, part_bytes):
    whole = read(data, None)
    assert says in str(whole)
    assert read(data, part_bytes) == whole


def test_of_two_errors_the_first_is_raised(read):
    lines = [*_TABLE, *(f"a{i}.jpg,c0,train" for i in range(2000))]
    lines[1500] += ",more"
    lines[1900] += ",more,still"
    assert "line 1501:" in read("\n".join(lines).encode(), 500)


_CELLS = st.sampled_from(["0", "-1", "11", "-", "1-1", "--1", "-0", "", "1 1", "1.0", "NA", "é"])
_NAMES = st.sampled_from(
    ["x.jpg", "a b.jpg", "a\tb.jpg", "#x.jpg", "#", "total", " x.jpg", "'x'", ""]
)


@pytest.mark.slow
@settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=300)
@given(st.sampled_from([" ", "  ", ",", "\t"]), st.sampled_from(["0", "-1"]), _NAMES, st.data())
def test_flags_read_at_once_are_those_read_one_by_one(read, gap, absent, name, data):
    rows = [[f"{i}.jpg", *(["1", absent][i >> bit & 1] for bit in range(3))] for i in range(40)]
    odd = data.draw(st.lists(st.just("1") | st.just(absent) | _CELLS, min_size=2, max_size=4))
    rows.insert(30, [name, *odd])
    text = "\n".join(map(gap.join, [["file", "A", "B", "C"], *rows])).encode()
    assert read(text, 100, attributes=["C", "A"]) == read(text, None, attributes=["C", "A"])
