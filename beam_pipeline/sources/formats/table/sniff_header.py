"""Finds a table's first row, and classifies the lines above it.

Such a line is the header, a title, a comment, the number of rows (as in CelebA's lists), or a
declaration of the delimiter.
"""

import re

from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.vocabulary import IMAGE_NAMES, fold
from beam_pipeline.sources.detect.image_cells import ImageTest
from beam_pipeline.sources.formats.table.sniff_delimiter import DELIMITER_DECLARATION
from beam_pipeline.sources.formats.table.spec import COMMENT_MARKS, TOTALS, commonest_width
from beam_pipeline.sources.text.cells import is_number, numbers_at_end, path_text
from beam_pipeline.sources.text.sheets import Cells
from beam_pipeline.sources.text.text_file import TextFile

# Why a line is skipped, in the words of the source summary.
_ROW_COUNT = "the number of rows"
_DECLARATION = "the name of the separator"
_COMMENT = "a comment"
_TITLE = "a title"

_COUNT = re.compile(r"[0-9]{1,12}([,.' \xa0\u202f][0-9]{3}){0,3}")
_COLUMN_NAME = re.compile(r"\w[\w .()/-]*")
_ENDS_IN_ID = re.compile(r"(?<=[a-z])I[dD]$|[\W_](?i:id)$")  # as `frameId` and `frame_id` do
_FILE_WORD = re.compile("file|image|img|path|photo")
_MAX_LINES_ABOVE = 30  # above the first row of a list whose names have no extension
_MAX_THREADS = 32


def is_comment_or_total(line: str, is_image: ImageTest) -> bool:
    """Returns whether a line is a comment or a total, which says nothing of the table's shape.

    A line that starts like a comment but names an image is a row.
    """
    if not line.startswith(COMMENT_MARKS):
        return line.lower() in TOTALS
    first, *others = re.split(r"""[\s,;|"']""", line)
    return not is_image(first) and not any(map(looks_like_image, others))


def is_row_count(cells: list[str]) -> bool:
    """Returns whether a line holds only a whole number, as the first of CelebA's lists does."""
    return len(cells) == 1 and _COUNT.fullmatch(cells[0]) is not None


def skip_reason(cells: list[str]) -> str:
    """Returns what a line above the first row is taken for, unless it is the header."""
    if is_row_count(cells):
        return _ROW_COUNT
    if DELIMITER_DECLARATION.fullmatch("".join(cells)):
        return _DECLARATION
    return _COMMENT if cells[0].startswith(COMMENT_MARKS) else _TITLE


def may_be_header(cells: list[str], width: int) -> bool:
    """Returns whether a line above the first row could be the header of `width` columns."""
    reason = skip_reason(cells)
    if reason != _COMMENT:
        return reason == _TITLE
    # NumPy writes its header as a comment.
    names = _without_comment_mark(cells)
    return (
        len(names) == width
        and all(map(_COLUMN_NAME.fullmatch, names))
        and any(fold(name) in IMAGE_NAMES for name in names[:2])
    )


def _without_comment_mark(names: list[str]) -> list[str]:
    first, *others = names
    if first == "#":
        return others
    return [first.lstrip("#").strip(), *others]


def find_first_row(
    head: list[Cells], known_names: set[str], is_image: ImageTest, may_have_header: bool
) -> int:
    """Returns the index in `head` of the table's first row.

    In order of preference, that is the line below a header with known names, the first line that
    looks like a row, the first with an image's extension, or the first that has the table's width.

    Args:
        head: The lines at the top of the file.
        known_names: The folded column names by which a header is recognized.
        is_image: Tests whether a cell names an image.
        may_have_header: False if the user said that there is no header.
    """
    lines = [[path_text(cell) for cell in cells] for _, cells in head]
    with_extension = (i for i, cells in enumerate(lines) if any(map(looks_like_image, cells)))
    first_with_extension = next(with_extension, None)
    has_extensions = first_with_extension is not None
    widths = [len(cells) for cells in lines if not is_comment_or_total(" ".join(cells), is_image)]
    width = commonest_width(widths or [1])

    headers: list[int] = []
    likely_rows: list[int] = []
    of_full_width: list[int] = []
    undecided = lines[: first_with_extension if has_extensions else _MAX_LINES_ABOVE]
    for index, cells in enumerate(undecided):
        recurs = _recurs_below(cells, lines[index + 1 :])
        known = _count_known_names(cells, recurs, known_names, width) if may_have_header else 0
        # Without extensions, a single known name such as `photo` could also be an image's name.
        is_surely_header = known > 1 or (known == 1 and has_extensions)
        is_surely_count = is_row_count(cells) and width > 1
        if not is_surely_header and not is_surely_count and _names_an_image(cells, is_image):
            likely_rows.append(index)
            break
        if known and len(likely_rows) < 2:
            headers.append(index)
        elif not has_extensions and numbers_at_end(cells) >= 4:  # it ends in a box
            likely_rows.append(index)
        elif len(cells) == width and skip_reason(cells) in (_TITLE, _ROW_COUNT):
            of_full_width.append(index)
            has_values = any(recurs[1:]) or (not has_extensions and is_number(cells[-1]))
            if has_values or not may_have_header:
                likely_rows.append(index)

    if headers:
        return headers[-1] + 1
    if likely_rows:
        return likely_rows[0]
    if first_with_extension is not None:
        return first_with_extension
    return of_full_width[0] if of_full_width else 0


def _recurs_below(cells: list[str], lines_below: list[list[str]]) -> list[bool]:
    """Returns for each cell whether it occurs again in its column, as a column's name would not.

    Copies of the whole line do not count, since a header may be repeated.
    """
    others = [line for line in lines_below if line != cells and len(line) == len(cells)]
    return [any(line[column] == cell for line in others) for column, cell in enumerate(cells)]


def _count_known_names(
    cells: list[str], recurs: list[bool], known_names: set[str], width: int
) -> int:
    """Returns how many of a line's cells are known names of columns, and not values."""
    count = sum(
        fold(cell) in known_names and not is_value
        for cell, is_value in zip(cells, recurs, strict=True)
    )
    if width > 1 and cells == [str(column) for column in range(width)]:
        count += 1  # pandas names columns 0, 1, 2 and so on
    return count


def _names_an_image(cells: list[str], is_image: ImageTest) -> bool:
    # In an object store, each name of a wide header costs requests, so threads overlap them.
    threads = min(len(cells) // 2, _MAX_THREADS)
    return any(ordered_map(is_image, cells, threads))


def column_names(
    file: TextFile,
    candidate: Cells,
    delimiter: str | None,
    *,
    usual_width: int,
    width: int,
    names_every_column: bool,
) -> list[str] | None:
    """Returns a name for each column, or None if the candidate for the header is only a title.

    Args:
        file: The table.
        candidate: The line that may be the header.
        delimiter: The table's delimiter, or None for a list.
        usual_width: How many cells most rows have.
        width: How many cells a row may have.
        names_every_column: Whether a header here is known to name the file column too.

    Raises:
        UsageError: If the line seems to be a header, but does not fit the rows.
    """
    line, names = candidate
    if names[0] != "#" or len(names) > width:  # otherwise `#` is the name of a column
        names = _without_comment_mark(names)
    if delimiter == "\t" and len(names) == 1 and width > 2:
        words = names[0].split()
        if len(words) in (width, width - 1):
            names = words  # it was typed by hand, with spaces, above pasted rows

    # A list has its files in the first column, and a table in any.
    has_file_column = any(map(_is_file_column, names[:1] if delimiter is None else names))
    if delimiter is not None and (has_file_column or len(names) >= width):
        if len(names) >= usual_width:
            return names
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, but the rows have {usual_width} cells. "
            f"Name every column, and put quotes around a value that holds {quoted(delimiter)}.",
        )
    if len(names) == width and (has_file_column or names_every_column or width <= 2):
        return names
    lacks_file_column = len(names) == width - 1 and fold(names[0]) not in IMAGE_NAMES
    if lacks_file_column and (width > 2 or delimiter is None):
        return ["", *names]  # as in CelebA's lists
    if width > 2 and len(names) > 1:
        if len(names) == width:
            suggestion = f"If {quoted(names[0])} names the files, give --header-line {line}."
        else:
            suggestion = "If it is a title, give --header-line 0."
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, "
            f"but the rows have a file name and {counted(width - 1, 'value')}. {suggestion}",
        )
    return None


def _is_file_column(name: str) -> bool:
    """Returns whether a column's name suggests that it holds the images' names."""
    folded = fold(name)
    return folded in IMAGE_NAMES or bool(_FILE_WORD.search(folded) or _ENDS_IN_ID.search(name))
