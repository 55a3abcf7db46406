"""Record files that are read apart and merged give what reading them in order gives."""

import pickle

import pytest

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.foreign import ForeignRecords, MergeConflict
from beam_pipeline.sources.records.recovery import class_renames, merged
from tests.support.making import encoded, picture
from tests.support.records import example

PHOTO = encoded(picture(0))
BOX = {
    f"image/object/bbox/{side}": [value]
    for side, value in {"xmin": 0.1, "ymin": 0.2, "xmax": 0.5, "ymax": 0.6}.items()
}
POINT = {"image/object/keypoint/x": [0.2], "image/object/keypoint/y": [0.3]}


def record(features=(), **more):
    return example(**{"image": PHOTO, **dict(features), **more}).SerializeToString()


def named(number, text):
    return record({"image/class/label": number, "image/class/text": text})


def boxed(number, text, **fields):
    fields = {"class/label": number, "class/text": text, **fields}
    return record(BOX | {f"image/object/{name}": value for name, value in fields.items()})


def no_listed_names(key):
    return ()


def new_recovery(**options):
    return ForeignRecords(LabelOptions(**options), no_listed_names, keeps_all=False)


def read(recovery, records):
    lines = []
    for data in records:
        try:
            lines.append(recovery.recover(data).line)
        except Rejected as reason:
            lines.append(str(reason))
    return lines


def read_apart(files, is_primed, **options):
    start = new_recovery(**options)
    if is_primed:
        read(start, files[0][:1])
    copies = [pickle.loads(pickle.dumps(start)) for _ in files]
    lines_of_files = [read(copy, records) for copy, records in zip(copies, files, strict=True)]
    whole = merged(copies)
    for copy, lines in zip(copies, lines_of_files, strict=True):
        for line in lines:
            if not isinstance(line, str):
                class_renames(whole, copy).apply(line)
    return whole, [line for lines in lines_of_files for line in lines]


CASES = {
    "two classes of one name": (
        [[named(1, b"ant")], [named(4, b"crane")], [named(3, b"crane"), named(4, b"crane")]],
        {},
    ),
    "a class that is named late": ([[record({"image/class/label": 2})], [named(2, b"bee")]], {}),
    "no labels in the first file": ([[record()], [record(label=3)], [record(label=0)]], {}),
    "attributes": (
        [[record()], [record(label=[0, 1])], [record(label=[0, 1, 1])]],
        {"label_type": "attributes"},
    ),
    "boxes and their fields": (
        [
            [record()],
            [boxed(2, b"crane", area=1.0, difficult=0, truncated=1)],
            [boxed(0, b"crane", difficult=1, is_crowd=0, truncated=0)],
            [record(BOX | POINT, caption=b"a bird", **{"image/object/difficult": 0})],
        ],
        {},
    ),
    "columns": (
        [
            [record(age=1, mixed=1, blob=b"text")],
            [record(age=[1, 2], mixed=b"a", blob=b"\0", late=0.5)],
            [record(mixed=2, blob=b"text")],
        ],
        {"keep_columns": ["all"]},
    ),
    "unused features": ([[record(a=1)], [record(b=1, c=2)]], {"keep_columns": ["c"]}),
    "raw pixels and a bad record": (
        [[record()], [record(image=bytes(range(100))), b"\xff"], [record(image=bytes(range(81)))]],
        {},
    ),
}


@pytest.mark.parametrize("is_primed", [True, False])
@pytest.mark.parametrize(("files", "options"), CASES.values(), ids=CASES)
def test_merging_equals_reading_in_order(files, options, is_primed, warnings):
    in_order = new_recovery(**options)
    expected = read(in_order, [data for records in files for data in records])
    whole, lines = read_apart(files, is_primed, **options)
    outline = in_order.outline()
    assert whole.outline() == outline
    assert whole.summary_lines() == in_order.summary_lines()
    assert len(warnings) in (0, 2)
    for line in (*lines, *expected):
        if not isinstance(line, str):  # Nothing reads a column that the outline lacks.
            line.columns = {name: line.columns.get(name) for name in outline.columns}
    assert lines == expected


@pytest.mark.parametrize(
    ("files", "options", "error", "message"),
    [
        ([[record()], [named(1, b"a")], [named(1, b"b")]], {}, UsageError, "both 'a' and 'b'"),
        (
            [[record()], [record(x=1)], [record(x=b"a")]],
            {"keep_columns": ["x"]},
            UsageError,
            "not always numbers or text",
        ),
        ([[record()], [record(label=1)], [record(target=1)]], {}, MergeConflict, "--label-column"),
        ([[record(image=b"no"), record()], [record(image=b"no")]], {}, MergeConflict, "no image"),
    ],
)
def test_files_that_disagree_are_not_merged(files, options, error, message):
    with pytest.raises(error, match=message):
        read_apart(files, is_primed=True, **options)
