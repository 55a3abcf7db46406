"""What holds for all rows of a source once they are checked, and the rows as workers get them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import starmap, zip_longest
from typing import Any, NamedTuple

from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.capabilities import HasNames
from beam_pipeline.fields.layouts import Layout
from beam_pipeline.fields.media import MediaRef
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.fields.schema import Schema
from beam_pipeline.storage.archives.fetching import Locations
from beam_pipeline.storage.archives.location_column import LocationColumn

_FIRST_NAMES = ("classes", "box_classes", "attributes")


class CheckedRow(NamedTuple):
    """A view of one row of a RowBatch, with references to its files. ReadLabels yields these.

    Classes are numbers from 0, with their names beside them.
    """

    id: int
    filename: str
    label: Any
    class_name: str | None
    split: str
    problem: str | None
    annotations: Annotations | None
    box_names: Sequence[str]
    schema: Schema
    media: Sequence[MediaRef | None]  # for each of the schema's media fields
    group: int = 0  # a digest

    @property
    def path(self) -> str:
        """The path of the main image."""
        image = self.media[0]
        assert image is not None
        return image.path


@dataclass(frozen=True)
class Catalog:
    """What holds for all rows of a source: its schema, its names, and where its files are."""

    description: str
    images: str  # their folder
    schema: Schema
    names: dict[str, Names]  # by each field's `names_key`
    source_summary: tuple[str, ...] = ()  # how the source was read, and what of it was not used
    masks: str = ""  # their folder, if it is not that of the images
    spread_folders: tuple[str, ...] = ()  # all folders of images, if there are several
    # The label that means the first of --classes, if the source's labels are positions in that.
    labels_count_from: int | None = None
    is_count_guessed: bool = False  # whether the base dataset may have counted from another label
    resolved_options: tuple[tuple[str, Any], ...] = ()  # as in SourceInfo
    custom_layout: Layout | None = None  # likewise

    def names_of(self, field: Field) -> Names:
        """Returns the names of a field's classes or attributes, if it has any."""
        return self.names.get(field.names_key, ()) if isinstance(field, HasNames) else ()

    @property
    def classes(self) -> Names:
        """The classes of the images themselves. Splits are stratified by them."""
        return self.names.get("classes", ())

    def all_names(self) -> list[Names]:
        """Returns all fields' names, in an order that must never change: fingerprints hold it."""
        return list((dict.fromkeys(_FIRST_NAMES, ()) | self.names).values())

    def media_paths(self, rows: RowBatch) -> list[Sequence[str | None]]:
        """Returns a column of paths for each media field."""
        return [
            field.paths(rows, getattr(self, field.folder_key) or self.images)
            for field in self.schema.media_fields
        ]

    def locate(self, rows: RowBatch) -> list[LocationColumn]:
        """Returns, for each media field, where the rows' files lie in the mounted containers."""
        columns = []
        for field, paths in zip(self.schema.media_fields, self.media_paths(rows), strict=True):
            if rows.problems:
                paths = [None if i in rows.problems else path for i, path in enumerate(paths)]
            columns.append(LocationColumn.of_paths(paths, field.may_substitute))
        return columns

    def checked_rows(
        self, rows: RowBatch, locations: Sequence[Locations] = ()
    ) -> Iterator[CheckedRow]:
        """Yields a view of each row. The rows must have their ids.

        With `locations`, a list for each media field, any process can read the rows' files.
        """
        classes, box_classes = self.classes, self.names.get("box_classes", ())
        refs_by_field = starmap(_refs, zip_longest(self.media_paths(rows), locations))
        media = zip(*refs_by_field, strict=True)
        columns = zip(rows.ids, rows.filenames, rows.labels, rows.splits, media, strict=True)
        for i, (number, filename, label, split, refs) in enumerate(columns):
            annotations = rows.annotations.get(i)
            yield CheckedRow(
                number,
                filename,
                label,
                classes[label] if classes and label is not None else None,
                split or "train",
                rows.problems.get(i),
                annotations,
                [box_classes[int(box.label)] for box in annotations.boxes] if annotations else (),
                self.schema,
                refs,
                rows.groups.get(i, 0),
            )


def _refs(paths: Sequence[str | None], locations: Locations | None) -> list[MediaRef | None]:
    """Returns each row's reference for one media field."""
    if locations is None:
        return [None if path is None else MediaRef(path) for path in paths]
    pairs = zip(paths, locations, strict=True)
    return [None if path is None else MediaRef(path, location) for path, location in pairs]
