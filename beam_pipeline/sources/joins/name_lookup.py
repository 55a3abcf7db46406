"""Looks up an image's row in a side list, even where the two spell its file name differently."""

import posixpath
from collections.abc import Callable
from functools import cached_property
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, printable, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.sources.formats.table.spec import TableSpec
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths


class NameLookup:
    """Holds one list's value for each file name.

    Args:
        table: The list, whose first column has the file names.
        parse: Returns a row's value, given its line number and its cells.
    """

    def __init__(self, table: TableSpec, parse: Callable[[int, list[str]], Any]) -> None:
        self.name = paths.basename(table.file.path)
        self._values: dict[str, Any] = {}
        self._matched_images: dict[str, str] = {}  # the image that each listed name was taken for
        row_count = 0
        for line, cells in table.rows():
            row_count += 1
            value = parse(line, cells)
            if self._values.setdefault(path_text(cells[0]), value) != value:
                raise table.file.error(line, f"{quoted(cells[0])} was listed above, differently.")
        table.check_count(row_count)
        self._skipped_lines = table.skipped_lines()

    def summary(self) -> list[str]:
        """Returns the list's lines of the source summary, once every image has been looked up."""
        lines = list(self._skipped_lines)
        unused = [name for name in self._values if name not in self._matched_images]
        if unused:
            lines.append(f"{counted(len(unused), 'row')} for no listed image: {listed(unused, 3)}.")
        return [f"{self.name}: {line}" for line in lines]

    def get(self, filename: str) -> Any:
        """Returns an image's value, or None if the list has no row for it.

        The row is found by the whole name, or else without the extension, or else without the
        folders too. Raises UsageError if a row fits several images, or an image several rows.
        """
        listed_name = filename if filename in self._values else self._match_by_stem(filename)
        if listed_name is None:
            return None
        first_image = self._matched_images.setdefault(listed_name, filename)
        if first_image != filename:
            raise UsageError(
                f"{printable(self.name)} lists {quoted(listed_name)}, which could be "
                f"{quoted(first_image)} or {quoted(filename)}. List each image by its whole name."
            )
        return self._values[listed_name]

    def _match_by_stem(self, filename: str) -> str | None:
        stem = _without_extension(filename)
        names = self._by_stem.get(stem) or self._by_stem.get(posixpath.basename(stem), [])
        if len(names) > 1:
            raise UsageError(
                f"{printable(self.name)} has no row for {quoted(filename)}, which could be any of "
                f"{listed(names)}. List each image by its whole name."
            )
        return names[0] if names else None

    @cached_property
    def _by_stem(self) -> dict[str, list[str]]:
        """The listed names, by their path without an extension."""
        by_stem: dict[str, list[str]] = {}
        for name in self._values:
            by_stem.setdefault(_without_extension(name), []).append(name)
        return by_stem


def _without_extension(name: str) -> str:
    return posixpath.splitext(name)[0] if looks_like_image(name) else name
