"""Reads the `_classes.csv` of Roboflow's mask export, which names the masks' values."""

import csv
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.mask_values import rules_text
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.text_file import TextFile

# A file of the same name without this header has a row of tags for each image.
_HEADER = re.compile(r'^\W*pixel[ _]?value"? *(?P<delimiter>[,;\t|])', re.IGNORECASE | re.MULTILINE)


class MaskClasses(NamedTuple):
    """The classes of a source's masks, in the form that `SourceInfo` takes."""

    names: Sequence[str] = ()
    mask_values: str | None = None  # needed only if the values do not count up from 0


def class_tables_of(probe: Probe) -> list[str]:
    """Returns the files that name the masks' values. For `Probe.once`."""
    tree = probe.once(tree_of)
    return [name for name in tree.named("_classes.csv") if _HEADER.search(tree.head(name))]


def read_mask_classes(probe: Probe) -> MaskClasses:
    """Returns the classes of all of a folder's tables. Raises UsageError if those disagree."""
    tree, tables = probe.once(tree_of), probe.once(class_tables_of)
    name_of: dict[int, str] = {}
    for table in tables:
        file = probe.open_text(tree.path(table))
        for line, value, name in _rows(file):
            if name_of.setdefault(value, name) != name:
                raise file.error(
                    line,
                    f"the value {value} is {quoted(name)} here, and {quoted(name_of[value])} "
                    "before. Masks whose values differ in meaning cannot be converted together.",
                )
    if tables and not name_of:
        raise UsageError(f"In {probe.name}, no value is named in {listed(tables, 3)}.")
    values = sorted(name_of)
    numbers = {name: number for number, name in enumerate(dict.fromkeys(map(name_of.get, values)))}
    names = [str(name) for name in numbers]
    if values == list(range(len(names))):
        return MaskClasses(names)
    rules = [(value, value, numbers[name_of[value]]) for value in values]
    return MaskClasses(names, rules_text(rules, by_colour=False))


def _rows(file: TextFile) -> Iterator[tuple[int, int, str]]:
    """Yields the line number, the value and the name of each row below the header."""
    delimiter = None
    for number, line in file.lines():
        if header := _HEADER.match(line):
            delimiter = header["delimiter"]
        elif delimiter:
            row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
            cells = [cell.strip() for cell in row if cell.strip()]
            if not cells:
                continue
            if len(cells) != 2 or not re.fullmatch("[0-9]{1,5}", cells[0]):
                raise file.error(number, f"{quoted(line)} is not a pixel value and its class.")
            yield number, int(cells[0]), cells[1]
