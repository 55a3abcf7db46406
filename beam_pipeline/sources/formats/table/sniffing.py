"""Detects how a text file is laid out as a table, from the lines at its top.

`sniff` takes three steps. It finds the delimiter (`sniff_delimiter.py`), then the first row, and
then the header among the lines above that row (both in `sniff_header.py`). A file without a
delimiter is a *list*: each line has a path and then values, separated by spaces.
"""

import re
from dataclasses import replace
from itertools import islice, takewhile

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.vocabulary import IMAGE_NAMES, LABEL_NAMES, fold
from beam_pipeline.sources.detect.image_cells import ImageTest
from beam_pipeline.sources.formats.table import sniff_delimiter, sniff_header
from beam_pipeline.sources.formats.table.sniff_header import is_comment_or_total
from beam_pipeline.sources.formats.table.spec import (
    RUN_LENGTH_NAMES,
    TableSpec,
    commonest_width,
    delimited_cells,
)
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.sheets import Cells
from beam_pipeline.sources.text.text_file import TextFile

_HEAD_LINES = 300  # how many lines are examined


def sniff(file: TextFile, options: LabelOptions) -> TableSpec:
    """Returns the layout of a table: its delimiter, its width, its header and its first row.

    Raises:
        UsageError: If the file has no rows, or its header does not fit them.
    """
    is_image = ImageTest(file.path, options.images)
    header_line = options.header_line  # None: detect the header; 0: there is none
    lines = list(islice(file.lines(), _HEAD_LINES + (header_line or 0)))
    body = _body_lines(file, lines, header_line, is_image)

    _, first_line = lines[0]
    delimiter = sniff_delimiter.detect_delimiter(file, first_line, body, options.format, is_image)
    head = _split_into_cells(file, delimiter, lines, body)

    if header_line:
        first_row = sum(number <= header_line for number, _ in head)
    else:
        first_row = sniff_header.find_first_row(
            head, _known_column_names(options), is_image, may_have_header=header_line is None
        )
    if first_row == len(head):
        raise UsageError(f"{file.name} lists no images.")

    rows = head[first_row:]
    if delimiter:
        above = head[:first_row]
    else:  # a list's header has no path, so each of its words is a cell
        above = [(number, line.split()) for number, line in lines[:first_row]]
    spec = _build_spec(file, delimiter, above, rows, header_line, is_image)

    is_list_of_pairs = delimiter is None and spec.width == 2
    if is_list_of_pairs and sniff_delimiter.labels_have_spaces(
        _data_rows(rows, is_image), is_image
    ):
        return replace(spec, short_paths=True)
    return spec


def _body_lines(
    file: TextFile, lines: list[tuple[int, str]], header_line: int | None, is_image: ImageTest
) -> list[tuple[int, str]]:
    """Returns the numbered lines that show the table's shape.

    These are the lines from --header-line on, without comments and totals if any others remain.
    """
    body = [(number, line) for number, line in lines if number >= (header_line or 0)]
    if not body:
        below = f" below line {header_line}, which --header-line names" if header_line else ""
        raise UsageError(f"{file.name} lists no images{below}.")
    ordinary = [(number, line) for number, line in body if not is_comment_or_total(line, is_image)]
    return ordinary or body


def _split_into_cells(
    file: TextFile, delimiter: str | None, lines: list[tuple[int, str]], body: list[tuple[int, str]]
) -> list[Cells]:
    """Returns the cells of each of the numbered `lines`. A list takes its width from `body`."""
    if delimiter:
        last_number, _ = lines[-1]
        rows = delimited_cells(file, delimiter, strict=False)
        return list(takewhile(lambda row: row[0] <= last_number, rows))
    width = sniff_delimiter.list_width([line for _, line in body])
    return [(number, sniff_delimiter.list_cells(line, width)) for number, line in lines]


def _known_column_names(options: LabelOptions) -> set[str]:
    """Returns the folded names that identify a header: the usual ones, and those in the options."""
    requested = [options.image_column or "", options.label_column or ""]
    requested_names = [fold(name) for name in requested if not name.isdigit()]
    return {*IMAGE_NAMES, *LABEL_NAMES, *RUN_LENGTH_NAMES, *requested_names} - {""}


def _data_rows(rows: list[Cells], is_image: ImageTest) -> list[list[str]]:
    """Returns the cells of the rows that are neither comments nor totals."""
    return [cells for _, cells in rows if not is_comment_or_total(" ".join(cells), is_image)]


def _build_spec(
    file: TextFile,
    delimiter: str | None,
    above: list[Cells],
    rows: list[Cells],
    header_line: int | None,
    is_image: ImageTest,
) -> TableSpec:
    """Returns the layout of a table whose first `rows`, and the lines `above` them, are known."""
    widths = [len(cells) for cells in _data_rows(rows, is_image)] or [1]
    usual_width = commonest_width(widths)
    # Rows may lack their last cells. But among a list's rows of values, a longer one is an error.
    width = max(widths) if delimiter or usual_width == 1 else usual_width

    skipped = {number: sniff_header.skip_reason(cells) for number, cells in above}
    row_counts = [
        (number, int(re.sub(r"\D", "", cells[0])))
        for number, cells in above
        if sniff_header.is_row_count(cells)
    ]

    header, header_number = None, 0
    if candidate := _header_candidate(file, above, header_line, width):
        number, _ = candidate
        header = sniff_header.column_names(
            file,
            candidate,
            delimiter,
            usual_width=usual_width,
            width=width,
            # Below a count, as in CelebA's lists, the file column need not have a name.
            names_every_column=bool(header_line) or not row_counts,
        )
        if header:
            header_number = number
            del skipped[number]

    start, _ = rows[0]
    return TableSpec(
        file=file,
        delimiter=delimiter,
        width=len(header) if header else width,
        header=header,
        header_line=header_number,
        start=start,
        count=row_counts[-1] if row_counts else None,
        is_image=is_image,
        skipped=skipped,
    )


def _header_candidate(
    file: TextFile, above: list[Cells], header_line: int | None, width: int
) -> Cells | None:
    """Returns the line that --header-line names, or else the last one that may be a header."""
    if header_line is None:
        candidates = [
            (number, cells) for number, cells in above if sniff_header.may_be_header(cells, width)
        ]
    else:
        candidates = [(number, cells) for number, cells in above if number == header_line]
    if header_line and not candidates:
        raise file.error(header_line, "the line is empty, but --header-line names it.")
    return candidates[-1] if candidates else None
