"""Applies --group-column, which names the column whose equal values keep rows in one split.

A source delivers the groups as a kept column. Unless the user also asked to keep that column, it
has the reserved name GROUP, and is removed here once each row's group has been noted.
"""

import hashlib
import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.options import GROUP, LabelOptions, split_column_type
from beam_pipeline.sources.text.cells import is_missing

_MOST_DIGITS = 20
_WHOLE_NUMBER = re.compile(rf"\+?([0-9]{{1,{_MOST_DIGITS}}})(?:\.0)?")


def group_column(info: SourceInfo, options: LabelOptions) -> str | None:
    """Returns the name under which the source delivers the groups, or None without the option.

    Raises:
        UsageError: If the source has no such column.
    """
    wanted = options.group_column
    if wanted is None:
        return None
    candidates = []
    for item in options.keep_columns or ():  # --keep-columns old=new may have renamed it
        old_name, _, new_name = split_column_type(item)[0].partition("=")
        if new_name and fold(old_name) == fold(wanted):
            candidates.append(new_name)
    candidates += [GROUP, wanted]
    candidates += [name for name in info.columns if fold(name) == fold(wanted)]
    if found := next((name for name in candidates if name in info.columns), None):
        return found
    advice = f"It has {listed(info.columns)}." if info.columns else "List its images in a table."
    raise UsageError(
        f"--group-column: the source is {info.description}, with no column {quoted(wanted)}. "
        + advice
    )


def without_group(info: SourceInfo) -> SourceInfo:
    """Returns `info` without the reserved column, which is not stored."""
    if GROUP not in info.columns:
        return info
    columns = {name: kind for name, kind in info.columns.items() if name != GROUP}
    return replace(info, columns=columns)


def noting_groups(
    rows: Iterable[Row], name: str, groups: dict[int, int], numbers: dict[int, int]
) -> Iterator[Row]:
    """Yields the rows without the reserved column, and notes their groups on the way.

    Args:
        rows: The source's rows.
        name: The column that holds the groups.
        groups: Receives a 64-bit digest of the group of each row that has one, by its position.
        numbers: Receives the whole number that a group spells, by its digest.
    """
    for position, row in enumerate(rows):
        columns = dict(row.annotations.columns or ()) if row.annotations else {}
        if text := group_text(columns.get(name)):
            groups[position] = group_digest(text)
            if (number := group_number(text)) is not None:
                numbers[groups[position]] = number
        if row.annotations and name == GROUP:
            columns.pop(GROUP, None)
            annotations = row.annotations._replace(columns=columns or None)
            row = row._replace(annotations=None if annotations == Annotations() else annotations)
        yield row


def group_digest(text: str) -> int:
    """Returns the key by which ledgers and fingerprints know a group. It must never change."""
    digest = hashlib.blake2b(text.encode(errors="surrogatepass"), digest_size=8).digest()
    return int.from_bytes(digest)


def group_digests(texts: Iterable[str]) -> list[int]:
    """Returns the `group_digest` of each text, in half the time."""
    start, digests = hashlib.blake2b(digest_size=8).copy, []
    for text in texts:
        hasher = start()
        hasher.update(text.encode("utf-8", "surrogatepass"))
        digests.append(hasher.digest())
    keys: list[int] = np.frombuffer(b"".join(digests), ">u8").tolist()
    return keys


def group_number(text: str) -> int | None:
    """Returns the whole number that a group spells, as `007`, `+7` and `7.0` all spell 7."""
    match = _WHOLE_NUMBER.fullmatch(text)
    return int(match[1]) if match else None


def spellings_of(number: int) -> list[str]:
    """Returns the texts for which `group_number` gives this number, the plain one first."""
    plain = str(number)
    padded = [plain.zfill(width) for width in range(len(plain), _MOST_DIGITS + 1)]
    return [*padded, f"+{plain}", f"{plain}.0"]


def group_text(value: Any) -> str:
    """Returns a group as text, or "" for a missing one.

    A column's type is inferred from all its cells, so a group may be "7" today and 7.0 after more
    rows are added. Both give the same text.
    """
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    is_nan = value != value
    if value is None or is_nan or (isinstance(value, str) and is_missing(value)):
        return ""
    return str(value).strip()
