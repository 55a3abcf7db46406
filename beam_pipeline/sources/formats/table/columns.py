"""Infers what a table's columns are for, from their names and their values.

A "folded" name is in lower case, without spaces and punctuation. A BlockSheet is a typed table,
such as Parquet or JSON Lines, that is stored by column in blocks of rows.
"""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice, repeat
from operator import itemgetter

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import looks_like_image, partition_name, split_name
from beam_pipeline.core.vocabulary import IMAGE_NAMES, LABEL_NAMES, fold
from beam_pipeline.sources.formats.table.block_sheet import BlockSheet
from beam_pipeline.sources.formats.table.blocks import CountedCells
from beam_pipeline.sources.formats.table.fast_columns import grid_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.text.cells import integer, is_missing, path_text
from beam_pipeline.sources.text.sheets import Sheet

_SPLIT_NAMES = ("split", "partition")
_CODED_SPLIT_NAMES = (*_SPLIT_NAMES, "subset")  # in which 0, 1 and 2 are CelebA's codes
_POSSIBLE_SPLIT_NAMES = ("subset", "usage", "set", "dataset", "phase", "stage", "mode", "fold")
_TRIED_VALUES = 5  # how many of a column's values are looked for among the image files
_CHUNK_ROWS = 1000


def is_split(cell: str) -> bool:
    return vocabulary.is_split_cell(fold(cell))


def mostly(test: Callable[[str], bool], values: Counter[str]) -> bool:
    """Returns whether more than half of the counted cells pass the test."""
    return 2 * sum(count for value, count in values.items() if test(value)) > values.total()


class TableColumns:
    """Answers questions about a table's columns, each of which is known by its position."""

    def __init__(self, table: TableSpec) -> None:
        self.table, self.names = table, table.names
        self.file = table.file.name  # for messages
        columns = zip(*table.sample, strict=True)
        self._sampled = [_without_missing(Counter(cells)) for cells in columns]
        self._whole: dict[int, Counter[str]] = {}
        if not table.sample:
            raise UsageError(f"{self.file} lists no images.")

    def sampled(self, column: int) -> Counter[str]:
        """Returns the counts of a column's cells in the first rows, without the missing ones."""
        return self._sampled[column]

    def whole(self, column: int) -> Counter[str]:
        """Returns the counts of a column's cells in all rows, without the missing ones.

        In a text file, the first call for each column costs a pass over the file.
        """
        if column not in self._whole:
            self._whole[column] = _without_missing(self._count_all(column))
        return self._whole[column]

    def _count_all(self, column: int) -> Counter[str]:
        counts: Counter[str] = Counter()
        if isinstance(self.table.file, BlockSheet):
            for _, counted_cells in self.all_cells([column]):
                for cell, count in counted_cells:
                    counts[cell] += count
            return counts
        parts = [self.table.within(part) for part in self.table.parts]
        for part in parts or [self.table]:
            if part.file.span and (grid := grid_of(part)):  # the fast way, by whole columns
                for cell, count in Counter(grid.raw(column)).items():
                    counts[cell.strip()] += count
            else:
                counts.update(cells[column] for _, cells in part.rows())
        return counts

    def all_cells(self, columns: Collection[int]) -> Iterator[tuple[int, CountedCells]]:
        """Yields all cells of these columns in one pass, in batches.

        Each item is a column and a batch of its (cell, count) pairs, so a column comes many times.
        In a table of blocks, a column with few values is answered from the blocks' summaries.
        """
        sheet = self.table.file
        if not isinstance(sheet, BlockSheet):
            yield from _cells_by_column(self.table, columns)
            return
        for stored in sheet.blocks:
            if sheet.keeps_all_rows(stored):
                keys = [self.names[column] for column in columns]
                yield from zip(columns, stored.counted_cells(keys), strict=True)
            else:
                part = self.table.within(sheet.with_only(stored, stored.load()))
                yield from _cells_by_column(part, columns)

    def keep_only(self, *columns: int | None) -> None:
        """Forgets what `whole` counted in other columns, which may have a value for each row."""
        self._whole = {column: self._whole[column] for column in self._whole if column in columns}

    def named(self, *folded: str) -> list[int]:
        """Returns the columns that have one of these folded names, in the order of the names."""
        names = [fold(name) for name in self.names]
        return [i for wanted in folded for i, name in enumerate(names) if name == wanted]

    def find(self, option: str, wanted: str, among: Sequence[int] | None = None) -> int:
        """Returns the column that an option names, or raises UsageError.

        `wanted` is a name, or a number that counts from 1 `among` some columns, or among all.
        """
        among = range(len(self.names)) if among is None else among
        matches = []
        if self.table.header:
            matches = [i for i, name in enumerate(self.names) if name == wanted]
            if not matches and fold(wanted):
                matches = self.named(fold(wanted))
        if len(matches) > 1:
            numbers = [str(among.index(column) + 1) for column in matches if column in among]
            raise UsageError(
                f"{option}: {self.file} has {len(matches)} columns named {quoted(wanted)}. "
                f"Give the column's number: {' or '.join(numbers)}."
            )
        if matches:
            return matches[0]
        if re.fullmatch("[0-9]{1,9}", wanted) and 1 <= int(wanted) <= len(among):
            return among[int(wanted) - 1]
        names = [self.names[i] for i in among if self.names[i]]
        raise UsageError(
            f"{option}: {self.file} has no column {quoted(wanted)}."
            + (suggestion(wanted, names) or f" It has {len(among)}: {listed(names, 50)}.")
        )

    def holds_images(self, column: int) -> bool:
        """Returns whether most of a column's first cells end in an image's extension."""
        return mostly(looks_like_image, self.sampled(column))

    def image(self, wanted: str | None) -> int:
        """Returns the column of the images: the `wanted` one, or else the only one that fits."""
        if wanted:
            return self.find("--image-column", wanted)
        if self.table.delimiter is None:  # in a list separated by spaces, the path comes first
            return 0
        candidates = self._image_candidates()
        if len(candidates) == 1:
            return candidates[0]
        names = [self.names[i] for i in candidates] or self.names
        raise UsageError(
            f"{self.file}: cannot tell which of {listed(names)} "
            "names the images. Say so with --image-column."
        )

    def _image_candidates(self) -> list[int]:
        """Returns the columns that may name the images. None, or several, means it is unclear."""
        every = range(len(self.names))
        by_name = self.named(*IMAGE_NAMES)
        by_value = [i for i in every if self.holds_images(i)]
        for column in by_name:
            if column in by_value:
                return [column]

        unlike_masks = [
            i for i in by_value if not vocabulary.is_mask_or_depth_column(fold(self.names[i]))
        ]
        if len(unlike_masks) > 1:
            return []
        if unlike_masks:
            # One column holds image files. It wins, unless a column with a name such as `image`
            # refers to other files that exist.
            (files,) = unlike_masks
            rivals = [i for i in by_name if fold(self.names[i]) not in ("id", "name")]
            return [files, *(i for i in rivals if self._differ(i, files) and self._is_on_disk(i))]

        # The names of the images have no extensions, so the images' folders must decide.
        for column in by_name:
            if self._is_on_disk(column):
                return [column]
        on_disk = [i for i in every if i not in by_value and self._is_on_disk(i)]
        candidates = on_disk or by_name[:1] or by_value
        if len(candidates) != 1 and (len(self.names) <= 2 or not self.names[0]):
            return [0]  # the best guess in a narrow table, or where the first column has no name
        return candidates

    def _is_on_disk(self, column: int) -> bool:
        """Returns whether a column's cells name image files that exist."""
        values = self.sampled(column)
        # Labels such as 0 and 1 may be the names of images too, but they repeat.
        is_varied = len(values) >= max(map(len, self._sampled)) / 2
        if not is_varied and fold(self.names[column]) not in IMAGE_NAMES:
            return False
        return any(self.table.is_image(path_text(cell)) for cell in islice(values, _TRIED_VALUES))

    def _differ(self, column: int, path_column: int) -> bool:
        """Returns whether any sampled cell of `column` is not part of the path in its row."""
        return not all(row[column] in row[path_column] for row in self.table.sample)

    def split(self, wanted: str | None, taken: Sequence[int]) -> int | None:
        """Returns the column of the splits, if there is one among those that are not `taken`.

        A column that is not named for splits holds them only if its values say so.
        """
        if wanted == NONE:
            return None
        if wanted:
            column = self.find("--split-column", wanted)
            if column in taken:
                raise UsageError(f"--split-column {quoted(wanted)} holds the images or the labels.")
            return column
        possible = self.named(*_SPLIT_NAMES, *_POSSIBLE_SPLIT_NAMES)
        if len(self.names) > 2:
            labels = self.named(*LABEL_NAMES)
            possible += [i for i in range(len(self.names)) if i not in labels]
        return next((i for i in possible if i not in taken and self._holds_splits(i)), None)

    def _holds_splits(self, column: int) -> bool:
        if fold(self.names[column]) in _SPLIT_NAMES or self._has_split_codes(column, "subset"):
            return True
        if not any(map(is_split, self.sampled(column))):
            return False
        # Most of the values must be splits: `train` alone among other words is a vehicle.
        values = self.whole(column)
        return 2 * sum(map(is_split, values)) > len(values)

    def _has_split_codes(self, column: int, *names: str) -> bool:
        """Returns whether a column has one of these names, and only 0, 1, 2 and splits' names."""
        return fold(self.names[column]) in names and all(
            integer(value) in (0, 1, 2) or is_split(value) for value in self.whole(column)
        )

    def split_reader(self, column: int | None) -> Callable[[int, list[str]], str | None]:
        """Returns a function that gives the split of a row, from its line number and its cells.

        Numbers other than CelebA's codes are folds, which are named after their column.
        """
        if column is None:
            file = self.table.file
            return lambda line, cells: file.split_of(line) if isinstance(file, Sheet) else None
        name = fold(self.names[column])
        # In a table without a header, a column's name is its number.
        is_coded = self._has_split_codes(column, *_CODED_SPLIT_NAMES, str(column + 1))
        prefix = "fold" if "fold" in name or name.isdigit() else name
        splits: dict[str, str] = {}  # by cell

        def read(line: int, cells: list[str]) -> str:
            cell = cells[column]
            if cell not in splits:
                if is_missing(cell):
                    raise Rejected("the split is empty")
                number, where = integer(cell), self.table.file.where(line)
                if number is None:
                    splits[cell] = partition_name(cell, where)
                elif is_coded:
                    splits[cell] = partition_name(str(number), where)
                else:
                    splits[cell] = split_name(f"{prefix}{number}", where)
            return splits[cell]

        return read

    def summary_lines(self, roles: Mapping[str, Sequence[int | None]]) -> list[str]:
        """Returns lines for the source summary: the columns of each role, and the unused ones."""
        used: set[int] = set()
        descriptions = []
        for role, role_columns in roles.items():
            if columns := [column for column in role_columns if column is not None]:
                used.update(columns)
                descriptions.append(f"{role} from {self._listed(columns, 8)}")
        lines = [*self.table.summary_lines(), f"Columns: {'; '.join(descriptions)}."]
        if unused := [i for i in range(len(self.names)) if i not in used]:
            lines.append(f"Unused columns: {self._listed(unused, 200)}.")
        return lines

    def _listed(self, columns: Sequence[int], most: int) -> str:
        return listed([self.names[i] or f"column {i + 1}" for i in columns], most)


def _cells_by_column(
    table: TableSpec, columns: Collection[int]
) -> Iterator[tuple[int, CountedCells]]:
    rows = (cells for _, cells in table.rows())
    while chunk := list(islice(rows, _CHUNK_ROWS)):
        for column in columns:
            yield column, zip(map(itemgetter(column), chunk), repeat(1))


def _without_missing(values: Counter[str]) -> Counter[str]:
    return Counter({value: count for value, count in values.items() if not is_missing(value)})
