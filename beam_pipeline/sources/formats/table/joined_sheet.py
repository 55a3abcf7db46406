"""Presents the tables of several splits as one, so that its columns get their roles only once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.text.sheets import LINES_OF_A_FILE, Cells, Sheet


@dataclass(frozen=True, kw_only=True)
class _JoinedSheet(Sheet):
    tables: Sequence[TableSpec]
    header: Sequence[str] | None
    absent: str  # the cell in a column that a table lacks

    def all_rows(self) -> Iterator[Cells]:
        names = _in_any_case(self.header or ())
        for member, table in enumerate(self.tables):
            is_in_order, own_names = table.header == self.header, _in_any_case(table.names)
            for line, cells in table.rows():
                if not is_in_order:
                    by_name = dict(zip(own_names, cells, strict=True))
                    cells = [by_name.get(name, self.absent) for name in names]
                yield member * LINES_OF_A_FILE + line, cells


def _in_any_case(names: Sequence[str]) -> list[str]:
    return [name.casefold() for name in names]


def join_tables(
    top: str, tables: Sequence[TableSpec], splits: Sequence[str], absent: str | None
) -> TableSpec:
    """Returns one table with the rows of all, each of which is in its own table's split.

    Args:
        top: The folder that holds the tables.
        tables: The tables. Their columns are matched by name, or without headers by position.
        splits: The split of each.
        absent: The cell for a column that a table lacks. If it is None, that raises UsageError.
    """
    first = tables[0]
    header = first.header
    for table in tables[1:]:
        if header is None or table.header is None:
            if table.header != header:
                raise _differ(first, table)
        elif table.header != header:
            names, own_names = set(_in_any_case(header)), set(_in_any_case(table.header))
            has_twins = len(names) < len(header) or len(own_names) < table.width
            if has_twins or (absent is None and own_names != names):
                raise _differ(first, table)
            header = [*header, *(name for name in table.header if name.casefold() not in names)]
    members = [table.file.path.removeprefix(f"{top}/") for table in tables]
    sheet = _JoinedSheet(
        top,
        "utf-8",
        kind=listed(members),
        members=members,
        splits=splits,
        tables=tables,
        header=header,
        absent=absent or "",
    )
    return replace(
        first,
        file=sheet,
        delimiter=first.delimiter or "\t",
        width=len(header) if header else max(table.width for table in tables),
        header=header,
        start=0,
        count=None,
        skipped={},
    )


def _differ(first: TableSpec, other: TableSpec) -> UsageError:
    first_names, other_names = (listed(table.header or ["none"], 12) for table in (first, other))
    return UsageError(
        f"The splits' tables need the same columns, but {first.file.name} names {first_names}, "
        f"and {other.file.name} names {other_names}."
    )
