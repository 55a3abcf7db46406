"""Tells what a table's columns are for, from their names and their values."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from itertools import islice

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.names import looks_like_image, partition_name, split_name
from beam_pipeline.sources.formats.table.cells import integer, is_missing, path_text
from beam_pipeline.sources.formats.table.fast_columns import grid_of
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.options import NONE

# Folded names, likeliest first.
IMAGE_NAMES = (
    *("filepath", "filepaths", "imagepath", "imgpath", "path", "imageuri", "uri", "filename"),
    *("filenames", "fname", "file", "imagefile", "imagefilename", "imagename", "imgname", "image"),
    *("images", "img", "imageid", "imgid", "photo", "picture", "name", "id"),
)
LABEL_NAMES = (
    *("label", "labels", "class", "classes", "classname", "classid", "classlabel", "labelname"),
    *("labelid", "category", "categoryid", "target", "identity", "identityid"),
)
MASK_NAME = re.compile(r"mask|seg|annot|truth|depth|label|target|^gt|gt$")
_SPLIT_NAMES = ("split", "partition")
_CODED_SPLIT_NAMES = (*_SPLIT_NAMES, "subset")  # in which 0, 1 and 2 are CelebA's codes
_POSSIBLE_SPLIT_NAMES = ("subset", "usage", "set", "dataset", "phase", "stage", "mode", "fold")
_SPLIT = re.compile(
    r"(public|private)?(train(ing|val)?|val(id(ation)?)?|test(ing)?|dev|eval|holdout)(set)?"
)
_TRIED = 5  # values of a column that are looked for among the images


def fold(name: str) -> str:
    """A column's name without its letter case, spaces and punctuation."""
    return re.sub(r"[\W_]+", "", name.casefold())


def is_split(cell: str) -> bool:
    return _SPLIT.fullmatch(fold(cell)) is not None


def mostly(test: Callable[[str], bool], values: Counter[str]) -> bool:
    return 2 * sum(count for value, count in values.items() if test(value)) > values.total()


class TableColumns:
    def __init__(self, table: TableSpec) -> None:
        self.table, self.names, self.file = table, table.names, table.file.name
        self._sampled = [_present(Counter(cells)) for cells in zip(*table.sample, strict=True)]
        self._whole: dict[int, Counter[str]] = {}
        if not table.sample:
            raise UsageError(f"{self.file} lists no images.")

    def sampled(self, column: int) -> Counter[str]:
        """The values in the first rows, without the missing ones."""
        return self._sampled[column]

    def whole(self, column: int) -> Counter[str]:
        """The values in all rows. It costs a pass over the file."""
        if column not in self._whole:
            values: Counter[str] = Counter()
            for part in [*map(self.table.within, self.table.parts)] or [self.table]:
                if part.file.span and (grid := grid_of(part)):
                    for cell, count in Counter(grid.raw(column)).items():
                        values[cell.strip()] += count
                else:
                    values.update(cells[column] for _, cells in part.rows())
            self._whole[column] = _present(values)
        return self._whole[column]

    def keep_only(self, *columns: int | None) -> None:
        """Forgets the values of the others, which may be as many as the rows."""
        self._whole = {column: self._whole[column] for column in self._whole if column in columns}

    def named(self, *folded: str) -> list[int]:
        names = [fold(name) for name in self.names]
        return [i for wanted in folded for i, name in enumerate(names) if name == wanted]

    def find(self, option: str, wanted: str, among: Sequence[int] | None = None) -> int:
        """A column by its name, or by its number from 1 `among` some."""
        every = range(len(self.names))
        among = every if among is None else among
        found = [i for i in every if self.table.header and self.names[i] == wanted]
        found = found or (self.named(fold(wanted)) if self.table.header and fold(wanted) else [])
        if len(found) > 1:
            raise UsageError(
                f"{option}: {self.file} has {len(found)} columns named {quoted(wanted)}. "
                "Give the column's number."
            )
        if found:
            return found[0]
        if re.fullmatch("[0-9]{1,9}", wanted) and 1 <= int(wanted) <= len(among):
            return among[int(wanted) - 1]
        names = [self.names[i] for i in among if self.names[i]]
        raise UsageError(
            f"{option}: {self.file} has no column {quoted(wanted)}."
            + (suggestion(wanted, names) or f" It has {len(among)}: {listed(names, 50)}.")
        )

    def holds_images(self, column: int) -> bool:
        return mostly(looks_like_image, self.sampled(column))

    def image(self, wanted: str | None) -> int:
        if wanted:
            return self.find("--image-column", wanted)
        if self.table.delimiter is None:
            return 0
        every, by_name = range(len(self.names)), self.named(*IMAGE_NAMES)
        by_value = [i for i in every if self.holds_images(i)]
        if found := [i for i in by_name if i in by_value]:
            return found[0]
        plain = [i for i in by_value if not MASK_NAME.search(fold(self.names[i]))]
        if len(plain) == 1:  # unless a column that is named for the images names other ones
            rivals = [i for i in by_name if fold(self.names[i]) not in ("id", "name")]
            found = plain + [i for i in rivals if self._differ(i, *plain) and self._is_on_disk(i)]
        elif not plain:
            found = next(([i] for i in by_name if self._is_on_disk(i)), [])
            found = found or [i for i in every if i not in by_value and self._is_on_disk(i)]
            found = found or by_name[:1] or by_value
            if len(found) != 1 and (len(self.names) <= 2 or not self.names[0]):
                found = [0]
        if len(found) == 1:
            return found[0]
        raise UsageError(
            f"{self.file}: cannot tell which of {listed([self.names[i] for i in found or every])} "
            "names the images. Say so with --image-column."
        )

    def _is_on_disk(self, column: int) -> bool:
        """Labels such as 0 and 1 may be names of images too, but they repeat."""
        values = self.sampled(column)
        is_varied = len(values) >= max(map(len, self._sampled)) / 2 or fold(self.names[column]) in (
            IMAGE_NAMES
        )
        return is_varied and any(self.table.is_image(path_text(v)) for v in islice(values, _TRIED))

    def _differ(self, names: int, files: int) -> bool:
        return not all(row[names] in row[files] for row in self.table.sample)

    def split(self, wanted: str | None, taken: Sequence[int]) -> int | None:
        """A column that is not named for splits holds them only if its values say so."""
        if wanted == NONE:
            return None
        if wanted:
            if (column := self.find("--split-column", wanted)) in taken:
                raise UsageError(f"--split-column {quoted(wanted)} holds the images or the labels.")
            return column
        possible = self.named(*_SPLIT_NAMES, *_POSSIBLE_SPLIT_NAMES)
        if len(self.names) > 2:
            possible += [i for i in range(len(self.names)) if i not in self.named(*LABEL_NAMES)]
        return next((i for i in possible if i not in taken and self._holds_splits(i)), None)

    def _holds_splits(self, column: int) -> bool:
        if fold(self.names[column]) in _SPLIT_NAMES or self._has_codes(column, "subset"):
            return True
        # `train` alone among other words is a vehicle.
        splits = any(map(is_split, self.sampled(column))) and sum(map(is_split, self.whole(column)))
        return bool(splits) and 2 * splits > len(self.whole(column))

    def _has_codes(self, column: int, *names: str) -> bool:
        return fold(self.names[column]) in names and all(
            integer(value) in (0, 1, 2) or is_split(value) for value in self.whole(column)
        )

    def split_reader(self, column: int | None) -> Callable[[int, list[str]], str | None]:
        """Other numbers than CelebA's codes are folds, named after their column."""
        if column is None:
            return lambda line, cells: None
        name = fold(self.names[column])
        is_coded = self._has_codes(column, *_CODED_SPLIT_NAMES, str(column + 1))
        prefix = "fold" if "fold" in name or name.isdigit() else name
        known: dict[str, str] = {}

        def read(line: int, cells: list[str]) -> str:
            if (cell := cells[column]) not in known:
                if is_missing(cell):
                    raise Rejected("the split is empty")
                number, where = integer(cell), self.table.file.where(line)
                if number is None or is_coded:
                    known[cell] = partition_name(cell if number is None else str(number), where)
                else:
                    known[cell] = split_name(f"{prefix}{number}", where)
            return known[cell]

        return read

    def reading(self, roles: Mapping[str, Sequence[int | None]]) -> list[str]:
        """The columns of each role, and those without one."""

        def names(columns: Sequence[int]) -> str:
            shown = [self.names[i] or f"column {i + 1}" for i in columns]
            return listed(shown, 200 if columns is unused else 8)

        used = {role: [i for i in some if i is not None] for role, some in roles.items()}
        taken = {i for columns in used.values() for i in columns}
        unused = [i for i in range(len(self.names)) if i not in taken]
        parts = [f"{role} from {names(columns)}" for role, columns in used.items() if columns]
        lines = [*self.table.reading(), f"Columns: {'; '.join(parts)}."]
        return [*lines, f"Unused columns: {names(unused)}."] if unused else lines


def _present(values: Counter[str]) -> Counter[str]:
    return Counter({value: count for value, count in values.items() if not is_missing(value)})
