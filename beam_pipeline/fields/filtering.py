"""Marks the rows that an option filters out.

Such a row stays in its source's listing, with a problem that starts with a fixed prefix. So no
step reads its image, while planning counts it by its cause and gives it to no shard.
A row that a transform filters out is in a shard already, and its tally lists it with that prefix.
"""

from collections.abc import Mapping

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import filtered_text

OTHER_CLASSES = "--only-classes"  # the cause for a row that has none of the chosen classes
NO_BOX = "having no box"  # the cause for a row that gives no tile or crop
TRANSFORM = "transform"  # the cause for a row for which the user's function returns None
ONLY_CLASSES_ADVICE = "To keep only some classes, name them with --only-classes."
_PREFIX = "filtered out: "


def filtered(cause: str) -> str:
    """Returns the problem that marks a row as filtered out."""
    return _PREFIX + cause


def is_filtered(problem: str | None) -> bool:
    """Returns whether a row's problem says that it is filtered out, and not rejected."""
    return problem is not None and problem.startswith(_PREFIX)


def rows_by_cause(problems: Mapping[int, str]) -> dict[str, list[int]]:
    """Returns the rows that are filtered out, given the problems of a RowBatch."""
    by_cause: dict[str, list[int]] = {}
    for row, problem in problems.items():
        if is_filtered(problem):
            by_cause.setdefault(problem.removeprefix(_PREFIX), []).append(row)
    return by_cause


def no_row_left(counts: Mapping[str, int]) -> UsageError:
    """Returns the error for a source of which every row is left out."""
    return UsageError(f"No row is left. Filtered out: {filtered_text(counts)}.")
