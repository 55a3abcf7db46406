"""Checks and numbers rows that come one by one, from a pipeline of the user's."""

from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import captured_log, quoted
from beam_pipeline.fields.catalog import Catalog, CheckedRow
from beam_pipeline.fields.media import MediaRef
from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.fields.schema import Schema
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.memory.spooled_rows import image_as_file
from beam_pipeline.sources.partitions import check_rows
from beam_pipeline.storage.archives.fetching import Location


class RowChecker:
    """Checks single rows. No step sees all of them, so only `info` can number their classes."""

    def __init__(self, info: SourceInfo) -> None:
        if info.boxes and not info.box_names:
            raise UsageError("Rows with boxes need their classes in SourceInfo's box_names.")
        if info.label_type == "tags" and not info.names:
            raise UsageError("Rows with tags need all of them in SourceInfo's names.")
        self._info, self._schema = info, Schema.of(info)
        self._labels: list[set[Any]] = [set() for _ in self._schema.fields]
        self._number()

    def _number(self) -> None:
        info = self._info
        _, names, self._numberings = self._schema.numbered(self._labels, info, None)
        images = info.images[0] if info.images else ""
        self._catalog = Catalog(info.description, images, self._schema, names, (), info.mask_folder)

    def check(self, row: Row, number: int | None = None) -> CheckedRow:
        """Returns the row with `number` as its id, or else with a digest of its name."""
        self._refuse_unknown_labels(row)
        rows = check_rows([row._replace(image=None)], self._info, self._schema)
        found = self._schema.class_labels(rows)
        if not all(map(set.issuperset, self._labels, found)):
            self._labels = list(map(set.union, self._labels, found))
            with captured_log():
                self._number()
        if number is None:
            number = int(digests(rows.image_names())[0]) >> 1
        rows = self._schema.renumbered(rows, self._numberings).with_ids([number])
        checked = next(self._catalog.checked_rows(rows))
        if row.image is None:
            return checked
        try:
            location = Location(data=image_as_file(row.image))
        except Rejected as fault:
            location = Location(problem=f"its image is {fault}")
        return checked._replace(media=(MediaRef(checked.path, location), *checked.media[1:]))

    def _refuse_unknown_labels(self, row: Row) -> None:
        info = self._info
        if row.label is not None and info.label_type is None:
            lacks = "a label, so give info=SourceInfo(label_type=..., names=...)"
        elif isinstance(row.label, str) and row.label and not info.names:
            lacks = f"the class {quoted(row.label)}, so list all classes in SourceInfo's names"
        else:
            return
        raise UsageError(f"EncodeExamples: {quoted(row.filename)} has {lacks}.")
