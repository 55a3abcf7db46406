"""--group-column. A source gives it as a further column, which is taken off its rows here."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.formats.table.cells import is_missing
from beam_pipeline.sources.formats.table.columns import fold
from beam_pipeline.sources.options import GROUP, LabelOptions


def group_column(info: SourceInfo, options: LabelOptions) -> str | None:
    """Its name among the source's columns."""
    if (wanted := options.group_column) is None:
        return None
    renamed = (item.partition("=")[::2] for item in options.keep_columns or ())
    names = [new for old, new in renamed if new and fold(old) == fold(wanted)]
    names += [GROUP, wanted, *(name for name in info.columns if fold(name) == fold(wanted))]
    if name := next((name for name in names if name in info.columns), None):
        return name
    raise UsageError(
        f"--group-column: the source is {info.description}, with no column {quoted(wanted)}. "
        + (f"It has {listed(info.columns)}." if info.columns else "List its images in a table.")
    )


def without_group(info: SourceInfo) -> SourceInfo:
    if GROUP not in info.columns:
        return info
    return replace(
        info, columns={name: kind for name, kind in info.columns.items() if name != GROUP}
    )


def noting_groups(rows: Iterable[Row], name: str, groups: dict[int, int]) -> Iterator[Row]:
    """Puts a digest into `groups` for each row that has one."""
    for number, row in enumerate(rows):
        columns = dict(row.annotations.columns or ()) if row.annotations else {}
        if text := _text(columns.get(name)):
            digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
            groups[number] = int.from_bytes(digest)
        if row.annotations and name == GROUP:
            columns.pop(GROUP, None)
            found = row.annotations._replace(columns=columns or None)
            row = row._replace(annotations=None if found == Annotations() else found)
        yield row


def _text(value: Any) -> str:
    """A column's type follows from all its cells, so 7 may come as text or as 7.0 another day."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_absent = value is None or value != value or (isinstance(value, str) and is_missing(value))
    return "" if is_absent else str(value).strip()
