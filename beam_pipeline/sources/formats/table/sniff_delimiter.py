"""Detects how a table's lines divide into cells: at a delimiter, or at the spaces of a list.

In a list, a path and a class name may both hold spaces, so it takes more to find the cells.
"""

import re
from itertools import takewhile
from typing import NamedTuple

from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.vocabulary import IMAGE_NAMES, fold
from beam_pipeline.sources.detect.image_cells import ImageTest
from beam_pipeline.sources.formats.table.columns import is_split
from beam_pipeline.sources.formats.table.spec import (
    DELIMITERS,
    PATH_THEN_VALUES,
    RUN_LENGTH_NAMES,
    commonest_width,
    delimited_cells,
    split_line,
)
from beam_pipeline.sources.text.cells import is_number, numbers_at_end
from beam_pipeline.sources.text.sheets import Sheet
from beam_pipeline.sources.text.text_file import TextFile

DELIMITER_DECLARATION = re.compile(r'"?sep=(.?)"?')  # a first line such as `sep=;`, as in Excel
_LIST_FORMATS = ("list", "box-list")
_NAMES_TRIED = 5  # how many names are looked for among the images
_BOX_NUMBERS = 4


class _Score(NamedTuple):
    """How well a delimiter fits. Scores compare by their first field, and then by the second."""

    rows_with_image: int  # rows in which it sets an image's name apart
    rows_split: int  # rows that it splits at all


def detect_delimiter(
    file: TextFile,
    first_line: str,
    body: list[tuple[int, str]],
    format_name: str | None,
    is_image: ImageTest,
) -> str | None:
    """Returns a table's delimiter, or None if the file is a list.

    Args:
        file: The table.
        first_line: Its first line that is not empty, which may declare the delimiter.
        body: The numbered lines at its top that show its shape.
        format_name: The value of --format, which may say whether there is a delimiter.
        is_image: Tests whether a cell names an image.
    """
    if isinstance(file, Sheet):
        return "\t"
    if format_name not in _LIST_FORMATS:
        if declaration := DELIMITER_DECLARATION.fullmatch(first_line):
            return declaration[1] or "\t"
        if delimiter := _best_delimiter(file, body):
            return delimiter
        if format_name == "csv":
            return ","
    # A list starts with its paths. With other cells before them, it is a table of spaces.
    return " " if _has_cells_before_paths(body, is_image) else None


def _best_delimiter(file: TextFile, body: list[tuple[int, str]]) -> str | None:
    """Returns the delimiter with the best score, unless spaces set more image names apart."""
    best, best_score = None, _Score(0, 0)
    for delimiter in DELIMITERS:
        score = _score(file, delimiter, body)
        if score is not None and score > best_score:
            best, best_score = delimiter, score
    if best and any(fold(cell) in RUN_LENGTH_NAMES for cell in body[0][1].split(best)):
        return best  # the spaces within a mask set nothing apart
    list_rows = sum(bool(values) for _, values in _paths_and_values([line for _, line in body]))
    return best if best_score.rows_with_image >= list_rows else None


def _score(file: TextFile, delimiter: str, body: list[tuple[int, str]]) -> _Score | None:
    """Returns how well a delimiter fits the lines of `body`, or None if it cannot be theirs."""
    line_numbers = {number for number, _ in body}
    last_number, _ = body[-1]
    every_row = delimited_cells(file, delimiter, strict=False)
    head = takewhile(lambda row: row[0] <= last_number, every_row)
    rows = [cells for number, cells in head if number in line_numbers]
    split_rows = [cells for cells in rows if len(cells) > 1]

    later_cells = (cell for cells in split_rows for cell in cells[1:])
    first_cells = [cell for cells in split_rows[:10] for cell in cells]
    has_run_lengths = any(fold(cell) in RUN_LENGTH_NAMES for cell in first_cells)
    if delimiter == "\t" and not has_run_lengths and any(map(_holds_several_numbers, later_cells)):
        return None  # it is a list that mixes tabs and spaces
    has_header = has_run_lengths or any(fold(cell) in IMAGE_NAMES for cell in first_cells)
    if not has_header and 2 * len(split_rows) < len(rows):
        return None
    rows_with_image = sum(any(map(looks_like_image, cells)) for cells in split_rows)
    return _Score(rows_with_image, len(split_rows))


def _holds_several_numbers(cell: str) -> bool:
    """Returns whether a cell is like `1 -1`. It is not if it may be one number, like `1 000`."""
    words = cell.split()
    return len(words) > 1 and all(is_number(word) and len(word) != 3 for word in words)


def _paths_and_values(lines: list[str]) -> list[tuple[str, str]]:
    """Splits each line after its image's extension, and leaves out the lines that have none."""
    matches = filter(None, map(PATH_THEN_VALUES.fullmatch, lines))
    return [(match[1], match[2] or "") for match in matches]


def _has_cells_before_paths(body: list[tuple[int, str]], is_image: ImageTest) -> bool:
    """Returns whether a line such as `7 a.jpg` has two cells, and not one name with a space.

    The files that exist decide. Names are tried without their extension, since `is_image` accepts
    any name that has one.
    """
    paths = [path for path, _ in _paths_and_values([line for _, line in body])]
    stems = [path.rpartition(".")[0].strip() for path in paths[:_NAMES_TRIED]]
    if any(" " not in stem or is_image(stem) for stem in stems):
        return False
    return any(is_image(stem.split()[-1]) for stem in stems)


def labels_have_spaces(rows: list[list[str]], is_image: ImageTest) -> bool:
    """Returns whether the spare words in a list's rows belong to the label, and not to the path.

    In `1026127 Cessna 172`, no extension shows where the path ends. `rows` were split at their
    last space, and the files that exist show whether that was right.
    """
    spaced_paths = [cells[0] for cells in rows if " " in cells[0]][:_NAMES_TRIED]
    if any(map(is_image, spaced_paths)):
        return False
    return any(is_image(path.split()[0]) for path in spaced_paths)


def list_width(lines: list[str]) -> int:
    """Returns how many cells most lines of a list have, counting the path."""
    words_after_paths = [values.split() for _, values in _paths_and_values(lines)]
    if not words_after_paths:
        return commonest_width(
            [1 + _count_values_without_extension(line.split()) for line in lines]
        )
    if _are_labels_and_splits(words_after_paths):
        return 3
    return commonest_width([1 + _count_values(words) for words in words_after_paths])


def _count_values_without_extension(words: list[str]) -> int:
    """Returns how many of a line's words are values: the numbers at its end, or else one word."""
    if len(words) <= 1:
        return 0
    return max(numbers_at_end(words[1:]), 1)


def _are_labels_and_splits(words_after_paths: list[list[str]]) -> bool:
    """Returns whether each path is followed by a label and a split, and the splits differ."""
    if not all(len(words) == 2 and is_split(words[1]) for words in words_after_paths):
        return False
    return len({split for _, split in words_after_paths}) > 1


def _count_values(words: list[str]) -> int:
    """Returns how many values the words after a path are.

    They are one class name, unless they start with a number or end in a box.
    """
    if not words:
        return 0
    ends_in_box = numbers_at_end(words[-_BOX_NUMBERS:]) == _BOX_NUMBERS
    return len(words) if is_number(words[0]) or ends_in_box else 1


def list_cells(line: str, width: int) -> list[str]:
    """Splits a line of a list, most of whose lines have `width` cells."""
    numbers = numbers_at_end(line.split()[1:])
    if numbers >= _BOX_NUMBERS:
        # A line of boxes may be longer than most, and its path is still only its first cell.
        width = max(width, 1 + numbers)
    return split_line(line, width)
