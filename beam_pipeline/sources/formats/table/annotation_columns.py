"""Finds and reads what a row holds besides its label: a mask, captions, boxes and kept columns."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.mask_values import KEEP
from beam_pipeline.core.vocabulary import fold
from beam_pipeline.fields.declared_size import UNDIGESTED_SIZE
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.run_lengths import RUN_LENGTHS
from beam_pipeline.sources.annotations.selection import is_wanted, select_kinds
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.kept_columns import KeptColumnsReader
from beam_pipeline.sources.formats.table.mask_column import MaskColumn, locate_masks
from beam_pipeline.sources.formats.table.object_columns import ObjectColumns, find_objects
from beam_pipeline.sources.formats.table.run_length_columns import RunLengthColumns
from beam_pipeline.sources.formats.table.size_columns import SizeColumns, whole_number_size_columns
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.text.cells import is_missing
from beam_pipeline.sources.text.sheets import list_in

_CAPTION_NAME = re.compile(r"captions?[0-9]*")
_TEXT_NAME = re.compile(r"(text|description|sentence|prompt|comment)s?[0-9]*")


@dataclass
class AnnotationColumns:
    """The columns that are stored besides a table's images, labels and splits.

    It is false if there are none.
    """

    mask: MaskColumn | None = None
    run_lengths: RunLengthColumns | None = None
    captions: Sequence[int] = ()
    objects: ObjectColumns | None = None
    size: SizeColumns | None = None  # only beside boxes or run lengths, which it measures
    kept: KeptColumnsReader | None = None
    left_out: Sequence[str] = ()  # lines of the source summary, on annotations that are not stored
    passed_over: Sequence[int] = ()  # columns of annotations, which are no labels even if unused

    def __bool__(self) -> bool:
        return bool(self.annotated or self.kept)

    @property
    def annotated(self) -> list[int]:
        """Returns the columns of the mask, the captions, and the boxes with their classes."""
        roles = self._annotation_roles()
        return [column for columns in roles.values() for column in columns if column is not None]

    def roles(self) -> dict[str, Sequence[int | None]]:
        """Returns the columns by what they hold, in the words of the source summary."""
        roles = self._annotation_roles()
        roles["the images' sizes"] = self.size or ()
        if self.kept:
            roles.update(self.kept.roles())
        return roles

    def _annotation_roles(self) -> dict[str, Sequence[int | None]]:
        boxes, classes = self.objects or (None, None)
        runs = self.run_lengths
        return {
            "masks": [self.mask.column] if self.mask else [],
            "run-length masks": [runs.column] if runs else [],
            "the masks' classes": [runs.classes] if runs else [],
            "captions": self.captions,
            "boxes, as x, y, width and height in pixels,": [boxes],
            "their classes": [classes],
        }

    def described(self, info: SourceInfo) -> SourceInfo:
        """Returns a copy of a table's `info` that also declares these columns."""
        kept_summary = self.kept.summary_lines() if self.kept else ()
        if runs := self.run_lengths:
            summary = [*info.reading, runs.summary_line()]
            info = replace(
                info,
                mask_names=runs.names,
                mask_values=KEEP,
                first_mask_label=runs.first_label,
                reading=summary,
            )
        return replace(
            info,
            masks=bool(self.mask or runs),
            mask_folder=self.mask.folder if self.mask else "",
            captions=bool(self.captions),
            boxes=bool(self.objects),
            columns=self.kept.types if self.kept else {},
            reading=[*info.reading, *kept_summary, *self.left_out],
        )

    def read(self, cells: list[str]) -> Annotations:
        """Returns a row's annotations, or raises Rejected if one is missing or malformed."""
        if self.mask and is_missing(cells[self.mask.column]):
            raise Rejected("it has no mask")
        size = self.size.read(cells) if self.size else None
        values: dict[str, Any] | None = None
        if self.run_lengths:
            values = {RUN_LENGTHS: self.run_lengths.read(cells)}
        elif size:
            values, size = {UNDIGESTED_SIZE: size}, None
        return Annotations(
            self.objects.read(cells) if self.objects else (),
            size=size,
            values=values,
            mask=self.mask.read(cells) if self.mask else None,
            captions=[text for column in self.captions for text in _captions_in(cells[column])],
            columns=self.kept.read(cells) if self.kept else None,
        )


def _captions_in(cell: str) -> list[str]:
    """Returns the captions in a cell, which holds one text or a list of texts."""
    texts = list_in(cell)
    if texts is None or not all(isinstance(text, str) for text in texts):
        texts = [cell]
    return [text.strip() for text in texts if text.strip()]


def find_annotation_columns(
    columns: TableColumns,
    options: LabelOptions,
    image: int,
    free: Sequence[int],
    rivals: Sequence[int],
    run_lengths: int | None,
) -> AnnotationColumns:
    """Finds a table's columns of annotations, and selects those that are stored.

    Args:
        columns: The table's columns.
        options: The user's options.
        image: The column that names the images.
        free: The columns that have no role yet.
        rivals: Those of the free columns that could hold labels.
        run_lengths: The column of run-length masks, if there is one.
    """
    if run_lengths is not None and options.rle:
        return AnnotationColumns(
            run_lengths=RunLengthColumns.of(columns, options, run_lengths, image),
            size=whole_number_size_columns(columns),
        )
    requested = options.annotations or ()
    objects = find_objects(columns, is_requested="boxes" in requested)
    mask = _find_mask_column(columns, options, free)
    captions = _find_caption_columns(columns, options, free, is_requested="captions" in requested)
    columns_by_kind = {
        "boxes": [column for column in objects or () if column is not None],
        "masks": [] if mask is None else [mask],
        "captions": captions,
    }
    present = [kind for kind in columns_by_kind if columns_by_kind[kind]]

    may_have_labels = not set(rivals) <= set(captions)
    default = _default_kinds(columns, options, present, may_have_labels)
    kinds, not_stored_summary = select_kinds(options, present, default)

    extras = AnnotationColumns(
        captions=captions if "captions" in kinds else (),
        objects=objects if "boxes" in kinds else None,
    )
    if extras.objects:
        extras.size = whole_number_size_columns(columns)
    if mask is not None and ("masks" in kinds or options.mask_column or options.masks):
        extras.mask = locate_masks(columns, mask, image, options)
    elif mask is not None or columns.table.is_of_objects:
        extras.left_out = not_stored_summary
    if columns.table.is_of_objects:
        extras.passed_over = [column for kind in present for column in columns_by_kind[kind]]
    return extras


def _default_kinds(
    columns: TableColumns, options: LabelOptions, present: list[str], may_have_labels: bool
) -> list[str]:
    """Returns which of the `present` kinds of annotation are stored without --annotations.

    A table of objects, such as JSON Lines, gives them all. A text table gives them only if it has
    nothing that could be a label, and the options mention none.
    """
    if options.label_type == NONE:
        return []
    if columns.table.is_of_objects:
        return present
    mentions_labels = (
        options.classes or options.label_column or options.attributes or options.label_type
    )
    if mentions_labels or may_have_labels:
        return []
    if options.format:
        return [kind for kind in present if kind != "captions"]
    return present


def _find_mask_column(
    columns: TableColumns, options: LabelOptions, free: Sequence[int]
) -> int | None:
    """Returns the column that --mask-column names, or else the first that seems to hold masks."""
    if options.mask_column:
        return columns.find("--mask-column", options.mask_column)
    for column in free:
        # Without a header, any further column of images is taken for masks.
        if columns.holds_images(column) and (
            not columns.table.header or vocabulary.is_mask_column(fold(columns.names[column]))
        ):
            return column
    return None


def _find_caption_columns(
    columns: TableColumns, options: LabelOptions, free: Sequence[int], is_requested: bool
) -> list[int]:
    """Returns the columns of captions. Less evidence is needed if --annotations asks for them."""
    names = {column: fold(columns.names[column]) for column in free}
    named_captions = [column for column in free if _CAPTION_NAME.fullmatch(names[column])]
    if named_captions:
        return named_captions
    named_texts = [column for column in free if _TEXT_NAME.fullmatch(names[column])]
    if named_texts and is_wanted(options, "captions"):
        return named_texts
    if not is_requested:
        if columns.table.is_of_objects and not (options.label_column or options.classes):
            return [column for column in free if names[column] == "text"]
        return []
    if options.label_column:
        return [columns.find("--label-column", options.label_column)]
    return list(free) if len(free) == 1 else []
