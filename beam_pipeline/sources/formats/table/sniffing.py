"""Tells a table's separator, its header and its first row from the top of its file."""

import re
from dataclasses import replace
from itertools import islice, takewhile

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.sources.detect.image_folder import ImageTest
from beam_pipeline.sources.formats.table.cells import is_number, numbers_at_end, path_text
from beam_pipeline.sources.formats.table.columns import IMAGE_NAMES, LABEL_NAMES, fold, is_split
from beam_pipeline.sources.formats.table.spec import (
    COMMENT_MARKS,
    DELIMITERS,
    PATH_THEN_VALUES,
    TOTALS,
    TableSpec,
    delimited_cells,
    split_line,
    usual,
)
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.sheets import Cells, Sheet
from beam_pipeline.sources.text.text_file import TextFile

_COUNT = re.compile(r"[0-9]{1,12}([,.' \xa0\u202f][0-9]{3}){0,3}")
_DECLARED = re.compile(r'"?sep=(.?)"?')  # as Excel reads it
_IS_DELIMITED = {"csv": True, "list": False, "box-list": False}
_HEAD_LINES = 300
_TRIED = 5  # names that are looked for among the images
_MOST_ABOVE = 30  # lines above the first row of a list whose names have no extension


def sniff(file: TextFile, options: LabelOptions) -> TableSpec:
    is_image, given = ImageTest(file.path, options.images), options.header_line
    lines = list(islice(file.lines(), _HEAD_LINES + (given or 0)))
    body = [(number, line) for number, line in lines if number >= (given or 0)]
    body = [(number, line) for number, line in body if not _is_aside(line, is_image)] or body
    if not body:
        below = f" below line {given}, which --header-line names" if given else ""
        raise UsageError(f"{file.name} lists no images{below}.")
    delimiter = _delimiter(file, lines[0][1], body, _IS_DELIMITED.get(options.format or ""))
    delimiter = delimiter or (" " if _paths_come_later(body, is_image) else None)
    if delimiter:
        every = delimited_cells(file, delimiter, strict=False)
        head = list(takewhile(lambda row: row[0] <= lines[-1][0], every))
    else:
        width = _list_width([line for _, line in body])
        head = [(number, _list_cells(line, width)) for number, line in lines]
    if given:
        first = sum(number <= given for number, _ in head)
    else:
        asked = [options.image_column or "", options.label_column or ""]
        names = {*IMAGE_NAMES, *LABEL_NAMES, *(fold(name) for name in asked if not name.isdigit())}
        first = _first_row(head, names - {""}, is_image, headless=given == 0)
    if first == len(head):
        raise UsageError(f"{file.name} lists no images.")
    above = head[:first] if delimiter else [(n, line.split()) for n, line in lines[:first]]
    spec = _spec(file, delimiter, above, head[first:], given, is_image)
    is_pairs = delimiter is None and spec.width == 2
    return replace(spec, short_paths=is_pairs and _labels_have_spaces(head[first:], is_image))


def _paths_come_later(body: list[tuple[int, str]], is_image: ImageTest) -> bool:
    """`7 a.jpg` is two cells or one name. Asked without an extension, the images tell which."""
    paths = [match[1] for _, line in body if (match := PATH_THEN_VALUES.fullmatch(line))]
    stems = [path.rpartition(".")[0].strip() for path in paths[:_TRIED]]
    return all(" " in stem and not is_image(stem) for stem in stems) and any(
        is_image(stem.split()[-1]) for stem in stems
    )


def _labels_have_spaces(rows: list[Cells], is_image: ImageTest) -> bool:
    """As in `1026127 Cessna 172`, where no extension shows the end of the path."""
    paths = [cells[0] for _, cells in rows if not _is_aside(" ".join(cells), is_image)]
    spaced = [path for path in paths if " " in path][:_TRIED]
    return not any(map(is_image, spaced)) and any(is_image(path.split()[0]) for path in spaced)


def _spec(
    file: TextFile,
    delimiter: str | None,
    above: list[Cells],
    rows: list[Cells],
    given: int | None,
    is_image: ImageTest,
) -> TableSpec:
    widths = [len(cells) for _, cells in rows if not _is_aside(" ".join(cells), is_image)] or [1]
    width = max(widths) if delimiter or usual(widths) == 1 else usual(widths)
    skipped = {number: _taken_for(cells) for number, cells in above}
    counts = [(n, int(re.sub(r"\D", "", cells[0]))) for n, cells in above if _is_count(cells)]
    if given is None:
        candidates = [row for row in above if _may_be_header(row[1], width)]
    else:
        candidates = [row for row in above if row[0] == given]
    if given and not candidates:
        raise file.error(given, "the line is empty, but --header-line names it.")
    header = None
    if candidates:
        line, names = candidates[-1]
        # Below a count, as in CelebA's lists, the file column need not have a name.
        is_sure = bool(given) or not counts
        header = _header(file, line, names, (usual(widths), width), delimiter, is_sure)
    if header:
        del skipped[line]
    return TableSpec(
        file=file,
        delimiter=delimiter,
        width=len(header or ()) or width,
        header=header,
        header_line=line if header else 0,
        start=rows[0][0],
        count=counts[-1] if counts else None,
        is_image=is_image,
        skipped=skipped,
    )


def _is_aside(line: str, is_image: ImageTest) -> bool:
    """Such a line says nothing of the table's shape."""
    if not line.startswith(COMMENT_MARKS):
        return line.lower() in TOTALS
    first, *others = re.split(r"""[\s,;|"']""", line)
    return not is_image(first) and not any(map(looks_like_image, others))


def _is_count(cells: list[str]) -> bool:
    return len(cells) == 1 and _COUNT.fullmatch(cells[0]) is not None


def _taken_for(cells: list[str]) -> str:
    if _is_count(cells):
        return "the number of rows"
    if _DECLARED.fullmatch("".join(cells)):
        return "the name of the separator"
    return "a comment" if cells[0].startswith(COMMENT_MARKS) else "a title"


def _may_be_header(cells: list[str], width: int) -> bool:
    """NumPy writes its header as a comment."""
    if _taken_for(cells) != "a comment":
        return _taken_for(cells) == "a title"
    names = _uncommented(cells)
    are_names = all(re.fullmatch(r"\w[\w .()/-]*", name) for name in names)
    return (
        are_names and len(names) == width and any(fold(name) in IMAGE_NAMES for name in names[:2])
    )


def _uncommented(names: list[str]) -> list[str]:
    first = names[0].lstrip("#").strip()
    return [first, *names[1:]] if first or names[0] != "#" else names[1:]


def _delimiter(
    file: TextFile, first_line: str, body: list[tuple[int, str]], is_delimited: bool | None
) -> str | None:
    """The one that sets the most image names apart, and of those the one that splits most lines."""
    if isinstance(file, Sheet):
        return "\t"
    if is_delimited is False:
        return None
    if declared := _DECLARED.fullmatch(first_line):
        return declared[1] or "\t"
    best, best_score, lines = None, (0, 0), dict(body)
    for delimiter in DELIMITERS:
        head = takewhile(lambda row: row[0] <= body[-1][0], delimited_cells(file, delimiter, False))
        rows = [cells for number, cells in head if number in lines]
        split = [cells for cells in rows if len(cells) > 1]
        if delimiter == "\t" and any(_holds_numbers(cell) for row in split for cell in row[1:]):
            continue  # tabs and spaces mixed
        named = sum(any(map(looks_like_image, cells)) for cells in split)
        headed = any(fold(cell) in IMAGE_NAMES for cells in split[:10] for cell in cells)
        if (score := (named, len(split))) > best_score and (headed or 2 * len(split) >= len(rows)):
            best, best_score = delimiter, score
    spaced = sum(bool((m := PATH_THEN_VALUES.fullmatch(line)) and m[2]) for _, line in body)
    return (best if best_score[0] >= spaced else None) or ("," if is_delimited else None)


def _holds_numbers(cell: str) -> bool:
    parts = cell.split()
    return len(parts) > 1 and all(is_number(part) and len(part) != 3 for part in parts)


def _list_width(lines: list[str]) -> int:
    """How many cells most lines of a space-separated list have."""
    matches = [match for line in lines if (match := PATH_THEN_VALUES.fullmatch(line))]
    if not matches:
        rows = [line.split() for line in lines]
        return usual([1 + max(numbers_at_end(row[1:]), len(row) > 1) for row in rows])
    tails = [(match[2] or "").split() for match in matches]
    if all(len(tail) == 2 and is_split(tail[1]) for tail in tails) and (
        len({tail[1] for tail in tails}) > 1
    ):
        return 3
    # The words after a path are one class name, unless they start with a number or end in a box.
    apart = [any(map(is_number, tail[:1])) or numbers_at_end(tail[-4:]) == 4 for tail in tails]
    return usual([1 + (len(t) if a else min(len(t), 1)) for t, a in zip(tails, apart, strict=True)])


def _list_cells(line: str, width: int) -> list[str]:
    """A line of boxes may be longer than most, and its path is still its first cell."""
    numbers = numbers_at_end(line.split()[1:])
    return split_line(line, max(width, 1 + numbers) if numbers >= 4 else width)


def _first_row(head: list[Cells], names: set[str], is_image: ImageTest, headless: bool) -> int:
    """The index of the line below a header with known `names`, else of the first likely row."""
    rows = [[path_text(cell) for cell in cells] for _, cells in head]
    named = next((i for i, cells in enumerate(rows) if any(map(looks_like_image, cells))), None)
    width = usual([len(row) for row in rows if not _is_aside(" ".join(row), is_image)] or [1])
    headers, likely, fitting = [], [], []
    for i, cells in enumerate(rows[: _MOST_ABOVE if named is None else named]):
        # A column's name is not among its values, though the whole header may come again.
        others = [row for row in rows[i + 1 :] if row != cells and len(row) == len(cells)]
        recurs = [any(row[at] == cell for row in others) for at, cell in enumerate(cells)]
        known = sum(fold(c) in names and not again for c, again in zip(cells, recurs, strict=True))
        known += width > 1 and cells == list(map(str, range(width)))  # as pandas names them
        is_header = not headless and known and (known > 1 or named is not None)
        if not is_header and not (_is_count(cells) and width > 1) and _names_image(cells, is_image):
            likely.append(i)
            break
        if known and not headless and len(likely) < 2:
            headers.append(i)
        elif named is None and numbers_at_end(cells) >= 4:
            likely.append(i)
        elif len(cells) == width and _taken_for(cells) in ("a title", "the number of rows"):
            fitting.append(i)
            if headless or any(recurs[1:]) or (named is None and is_number(cells[-1])):
                likely.append(i)
    if headers:
        return headers[-1] + 1
    return next(i for i in (*likely, named, *fitting, 0) if i is not None)


def _names_image(cells: list[str], is_image: ImageTest) -> bool:
    """In a store, each name of a wide header costs requests, so they overlap."""
    return any(ordered_map(is_image, cells, min(len(cells) // 2, 32)))


def _header(
    file: TextFile,
    line: int,
    names: list[str],
    widths: tuple[int, int],
    delimiter: str | None,
    is_sure: bool,
) -> list[str] | None:
    """A name for each column, or None for a title. `widths` are the rows' usual and greatest."""
    commonest, width = widths
    names = _uncommented(names) if len(names) > width or names[0] != "#" else names
    if delimiter == "\t" and len(names) == 1 and len(names[0].split()) in (width, width - 1):
        names = names[0].split() if width > 2 else names  # typed by hand above pasted rows
    has_file_column = any(map(_names_files, names[:1] if delimiter is None else names))
    if delimiter is not None and (has_file_column or len(names) >= width):
        if len(names) >= commonest:
            return names
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, but the rows have {commonest} cells. "
            f"Name every column, and put quotes around a value that holds {quoted(delimiter)}.",
        )
    if len(names) == width and (has_file_column or is_sure or width <= 2):
        return names
    lacks_file_column = len(names) == width - 1 and fold(names[0]) not in IMAGE_NAMES
    if lacks_file_column and (width > 2 or delimiter is None):
        return ["", *names]  # as in CelebA's lists
    if width > 2 and len(names) > 1:
        cure = "If it is a title, give --header-line 0."
        if len(names) == width:
            cure = f"If {quoted(names[0])} names the files, give --header-line {line}."
        raise file.error(
            line,
            f"the header has {counted(len(names), 'name')}, "
            f"but the rows have a file name and {counted(width - 1, 'value')}. {cure}",
        )
    return None


def _names_files(name: str) -> bool:
    is_id = re.search(r"(?<=[a-z])I[dD]$|[\W_](?i:id)$", name)
    return bool(is_id or re.search("file|image|img|path|photo", fold(name))) or (
        fold(name) in IMAGE_NAMES
    )
