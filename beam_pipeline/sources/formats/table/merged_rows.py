"""Merges the rows of one image, in a table that has a row for each caption or each mask."""

from collections.abc import Callable, Iterable, Iterator

from beam_pipeline.fields.filtering import is_filtered
from beam_pipeline.fields.rows import Annotations, Row

# It returns the annotations of both rows together, or None if they contradict each other.
Merge = Callable[[Annotations, Annotations], Annotations | None]


def merged_by_image(rows: Iterable[Row], merge: Merge, kind: str) -> Iterator[Row]:
    """Returns one row for each image within a split, in the order of their first rows.

    It has a problem if any of them has one, or if they differ in more than their `kind` of value.
    It is filtered out only if all of them are.
    """
    merged: dict[tuple[str, str | None], Row] = {}
    for row in rows:
        key = (row.filename, row.split)
        first = merged.setdefault(key, row)
        if first is row or is_filtered(row.problem):
            continue
        if is_filtered(first.problem):
            merged[key] = row
            continue
        if first.problem:
            continue
        if row.problem or not (first.annotations and row.annotations):
            merged[key] = row
            continue
        annotations = merge(first.annotations, row.annotations)
        if annotations is None or row.label != first.label:
            merged[key] = first._replace(problem=f"its rows differ in more than their {kind}")
        else:
            merged[key] = first._replace(annotations=annotations)
    return iter(merged.values())


def with_captions_merged(rows: Iterable[Row]) -> Iterator[Row]:
    """Merges the rows of each image into one row that has all their captions."""
    return merged_by_image(rows, _with_both_captions, "captions")


def _with_both_captions(first: Annotations, second: Annotations) -> Annotations | None:
    if second._replace(captions=first.captions) != first:
        return None
    return first._replace(captions=[*first.captions, *second.captions])
