"""Blocks: some thousand rows of a typed table, such as Parquet or JSON Lines, kept by column.

A block holds values as their file gave them. A value becomes a text cell only when it is read,
and a value that many rows share is converted once.
"""

import pickle
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from itertools import chain, repeat
from types import NoneType
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.sources.formats.table.spec import may_start_skipped_line
from beam_pipeline.sources.text.sheets import Untyped, cell_of

Entry = tuple[int, dict[str, Any]]  # a line's number, and its values by key
CountedCells = Iterable[tuple[str, int]]  # cells, each with a number of rows that have it

_MOST_KEYS = 10_000
_MOST_SHARED_CELLS = 4096  # of one column, that are remembered while it is read


@dataclass(frozen=True)
class Block:
    """Consecutive rows of one table. None stands for a value that a row lacks."""

    lines: Sequence[int]  # each row's number, for messages
    columns: Mapping[str, Collection[Any]]  # in the order in which their keys first appear

    @classmethod
    def of_entries(cls, entries: Sequence[Entry]) -> "Block":
        """Returns a block of rows whose values are already `flattened`."""
        rows = [values for _, values in entries]
        keys = dict.fromkeys(chain.from_iterable(rows))
        check_key_count(keys)
        columns = {key: [row.get(key) for row in rows] for key in keys}
        return cls([line for line, _ in entries], columns)

    @classmethod
    def of_columns(cls, lines: Sequence[int], columns: Mapping[str, list[Any]]) -> "Block":
        """Returns a block of these columns, with any nested objects `flattened`."""
        if not any(map(_holds_objects, columns.values())):
            return cls(lines, columns)
        rows = (dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True))
        flat = cls.of_entries(list(zip(lines, map(flattened, rows), strict=True)))
        return cls(lines, flat.columns)

    def cells(self, key: str) -> Iterator[str]:
        """Yields a column's cells. They are empty if no row of this block has the key."""
        values = self.columns.get(key)
        if values is None:
            return repeat("", len(self.lines))
        if _is_countable(values):
            return map(lru_cache(_MOST_SHARED_CELLS)(cell_of), values)
        return map(cell_of, values)

    def texts(self, key: str) -> list[str]:
        """Returns a column's cells as bare text, perhaps with spaces around each."""
        values = list(self.columns.get(key, ()))
        return values if _types(values) == {str} else list(self.cells(key))

    def counted_cells(self, key: str) -> CountedCells:
        """Returns a column's cells in order of first appearance. A cell may come several times."""
        values = self.columns.get(key)
        if values is not None and _is_countable(values):
            return _as_cells(Counter(values))
        return zip(self.cells(key), repeat(1))


@dataclass(frozen=True)
class BlockSummary:
    """What opening a table needs to know of a block, so that it need not load the rows."""

    keys: Sequence[str]
    filled_keys: frozenset[str]  # those with a cell that is not empty
    # The block's first key, if its cells show that the parser would skip no row. See `TableSpec`.
    key_without_skips: str | None
    counts: Mapping[str, Mapping[Any, int]]  # of each value, in the columns that have few


@dataclass(frozen=True)
class StoredBlock:
    """A block's summary, and a function that loads its rows."""

    summary: BlockSummary
    load: Callable[[], Block]

    def __getstate__(self) -> dict[str, Any]:
        """Leaves out the counts, which may be large, and which only opening a table needs."""
        return {"summary": replace(self.summary, counts={}), "load": self.load}

    def counted_cells(self, keys: Iterable[str]) -> Iterator[CountedCells]:
        """Yields `Block.counted_cells` for each key. It loads the rows only if it has to."""
        load_once = cache(self.load)
        for key in keys:
            if key in self.summary.counts:
                yield _as_cells(self.summary.counts[key])
            else:
                yield load_once().counted_cells(key)


def summarize_block(block: Block, most_values: int = 0) -> BlockSummary:
    """Returns a summary, with counts for the columns that have up to `most_values` values."""
    counts = {}
    for key, values in block.columns.items():
        if most_values and isinstance(values, list) and _is_countable(values):
            counted = Counter(values)
            if len(counted) <= most_values:
                counts[key] = dict(counted)
    first_key = next(iter(block.columns), None)
    if first_key is not None and _may_skip_rows(block, first_key):
        first_key = None
    return BlockSummary(
        keys=list(block.columns),
        filled_keys=frozenset(key for key in block.columns if any(block.cells(key))),
        key_without_skips=first_key,
        counts=counts,
    )


def pickled(rows: object) -> bytes:
    """Returns rows as bytes, which are compact, and can be passed on without being parsed."""
    try:
        return pickle.dumps(rows, pickle.HIGHEST_PROTOCOL)
    except RecursionError:
        raise UsageError("A row holds lists that are nested too deeply to be read.") from None


def flattened(entry: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """Returns an object's values, with those of inner objects under keys such as `a.b`.

    A list of objects counts as an object of lists.
    """
    values: dict[str, Any] = {}
    for key, value in entry.items():
        if _is_list_of_objects(value):
            inner_keys = dict.fromkeys(chain.from_iterable(value))
            value = {inner: [item.get(inner) for item in value] for inner in inner_keys}
        if isinstance(value, dict):
            values |= flattened(value, f"{prefix}{key}.")
        else:
            values[prefix + key] = value
    return values


def check_key_count(keys: Collection[str]) -> None:
    if len(keys) > _MOST_KEYS:
        raise UsageError(f"The rows have over {_MOST_KEYS:,} different keys, so they are no table.")


def _is_list_of_objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(v, dict) for v in value)


def _holds_objects(values: Collection[Any]) -> bool:
    types = _types(values)
    return dict in types or (list in types and any(map(_is_list_of_objects, values)))


def _types(values: Iterable[Any]) -> set[type]:
    return set(map(type, values))


def _is_countable(values: Iterable[Any]) -> bool:
    """Returns whether equal values give equal cells, which 1 and True, or 0.0 and -0.0, do not."""
    types = _types(values) - {NoneType}
    return len(types) <= 1 and types <= {str, Untyped, int, bool}


def _as_cells(counts: Mapping[Any, int]) -> CountedCells:
    return ((cell_of(value), count) for value, count in counts.items())


def _may_skip_rows(block: Block, first_key: str) -> bool:
    """Returns whether a row may be empty, a comment, a total, or the header again."""
    cells = set(map(str.strip, block.texts(first_key)))
    if "" in cells or first_key in cells:
        return True
    return may_start_skipped_line(cells)
