"""A table whose rows are JSON objects. Their keys are its columns, and inner ones are `a.b`."""

import json
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.detect.image_folder import ImageTest
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.sheets import Cells, Sheet
from beam_pipeline.sources.text.sheets import cell_of as typed_cell
from beam_pipeline.sources.text.text_file import TextFile

Entries = Iterator[tuple[int, dict[str, str]]]  # each line's number, and its cells by key
_MOST_KEYS = 10_000


def json_lines(file: TextFile) -> Entries:
    for line, text in file.lines():
        try:
            value = json.loads(text)
            cells = cells_of(value) if isinstance(value, dict) else None
        except (ValueError, RecursionError) as error:
            raise file.error(line, f"the JSON is cut short or malformed: {error}.") from None
        if cells is None:
            raise file.error(line, f"{quoted(text)} is not a JSON object.")
        yield line, cells


def cells_of(entry: dict[str, Any], prefix: str = "") -> dict[str, str]:
    """A list of objects counts as an object of lists."""
    cells: dict[str, str] = {}
    for key, value in entry.items():
        if isinstance(value, list) and value and all(isinstance(one, dict) for one in value):
            keys = dict.fromkeys(inner for one in value for inner in one)
            value = {inner: [one.get(inner) for one in value] for inner in keys}
        if isinstance(value, dict):
            cells |= cells_of(value, f"{prefix}{key}.")
        else:
            cells[prefix + key] = typed_cell(value)
    return cells


def table_of_entries(
    path: str,
    entries: Callable[[], Entries],
    options: LabelOptions,
    kind: str,
    members: Sequence[str] = (),
    unit: str = "line",
) -> TableSpec:
    """`entries` is called for every pass. With `members`, `path` is their folder."""
    if options.header_line is not None:
        raise UsageError(f"--header-line does not apply to {kind}.")
    keys: dict[str, None] = {}
    for _, cells in entries():
        keys |= dict.fromkeys(cells)
        if len(keys) > _MOST_KEYS:
            raise UsageError(
                f"The rows have over {_MOST_KEYS:,} different keys, so they are no table."
            )
    # Where some rows have `objects: []`, the others show what that would hold.
    parents = {key.rpartition(".")[0] for key in keys}
    header = [key for key in keys if key not in parents or not key]

    def every() -> Iterator[Cells]:
        return ((line, [cells.get(key, "") for key in header]) for line, cells in entries())

    return TableSpec(
        file=Sheet(path, "utf-8", every=every, kind=kind, members=members, unit=unit),
        delimiter="\t",
        width=len(header),
        header=header,
        header_line=0,
        start=0,
        count=None,
        is_image=ImageTest(f"{path}/." if members else path, options.images),
        skipped={},
    )
