"""What a table's row holds besides its label: a mask, captions, boxes and kept columns."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.core.errors import Rejected
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.annotations.selection import take
from beam_pipeline.sources.formats.table.cells import is_missing
from beam_pipeline.sources.formats.table.columns import MASK_NAME, TableColumns, fold
from beam_pipeline.sources.formats.table.kept_columns import Kept
from beam_pipeline.sources.formats.table.mask_column import MaskColumn, locate_masks
from beam_pipeline.sources.formats.table.object_columns import Objects, find_objects
from beam_pipeline.sources.options import NONE, LabelOptions
from beam_pipeline.sources.text.sheets import list_in

_CAPTION = re.compile(r"captions?[0-9]*")
_TEXT = re.compile(r"(text|description|sentence|prompt|comment)s?[0-9]*")


@dataclass
class Extras:
    mask: MaskColumn | None = None
    captions: Sequence[int] = ()
    objects: Objects | None = None
    kept: Kept | None = None
    left_out: Sequence[str] = ()  # for the reading
    passed_over: Sequence[int] = ()  # columns of annotations that were not asked for

    def __bool__(self) -> bool:
        return bool(self.annotated or self.kept)

    @property
    def annotated(self) -> list[int]:
        """The columns of all but the kept ones."""
        roles = self.roles()
        return [
            i
            for role in roles
            if role not in ("groups", "kept values")
            for i in roles[role]
            if i is not None
        ]

    def roles(self) -> dict[str, Sequence[int | None]]:
        boxes, classes = self.objects or (None, None)
        return {
            "masks": [self.mask.column] if self.mask else [],
            "captions": self.captions,
            "boxes, as x, y, width and height in pixels,": [boxes],
            "their classes": [classes],
            **(self.kept.roles() if self.kept else {}),
        }

    def described(self, info: SourceInfo) -> SourceInfo:
        return replace(
            info,
            masks=bool(self.mask),
            mask_folder=self.mask.folder if self.mask else "",
            captions=bool(self.captions),
            boxes=bool(self.objects),
            columns=self.kept.types if self.kept else {},
            reading=[*info.reading, *(self.kept.reading() if self.kept else ()), *self.left_out],
        )

    def read(self, cells: list[str]) -> Annotations:
        """Raises Rejected."""
        if self.mask and is_missing(cells[self.mask.column]):
            raise Rejected("it has no mask")
        return Annotations(
            self.objects.read(cells) if self.objects else (),
            mask=self.mask.read(cells) if self.mask else None,
            captions=[text for column in self.captions for text in _texts(cells[column])],
            columns=self.kept.read(cells) if self.kept else None,
        )


def _texts(cell: str) -> list[str]:
    values = list_in(cell)
    is_list = values is not None and all(isinstance(value, str) for value in values)
    return [text.strip() for text in (values or [] if is_list else [cell]) if text.strip()]


def find_extras(
    columns: TableColumns,
    options: LabelOptions,
    image: int,
    free: Sequence[int],
    rivals: Sequence[int],
) -> Extras:
    """Among the `free` columns. A text table yields them unasked only if it has no `rivals`.

    Those are the columns that could hold labels.
    """
    asked, is_loose = options.annotations or (), columns.table.is_of_objects
    objects = find_objects(columns, "boxes" in asked)
    masks = [i for i in free if columns.holds_images(i) and _names_masks(columns, i)][:1]
    if options.mask_column:
        masks = [columns.find("--mask-column", options.mask_column)]
    captions = _captions(columns, options, free, "captions" in asked)
    found = {"boxes": [*(objects or ())], "masks": masks, "captions": captions}
    present = [kind for kind in found if found[kind]]
    is_stated = options.classes or options.label_column or options.attributes or options.label_type
    usual = present
    if not is_loose:
        is_alone = not is_stated and set(rivals) <= set(captions)
        usual = [k for k in present if is_alone and not (options.format and k == "captions")]
    kinds, left_out = take(options, present, () if options.label_type == NONE else usual)
    has_masks = masks and ("masks" in kinds or options.mask_column or options.masks)
    return Extras(
        mask=locate_masks(columns, masks[0], image, options) if has_masks else None,
        captions=captions if "captions" in kinds else (),
        objects=objects if "boxes" in kinds else None,
        left_out=left_out if (is_loose or masks) and not has_masks else (),
        passed_over=[i for some in found.values() for i in some if i is not None and is_loose],
    )


def _names_masks(columns: TableColumns, column: int) -> bool:
    name = fold(columns.names[column])
    return not columns.table.header or bool(MASK_NAME.search(name) and "depth" not in name)


def _captions(
    columns: TableColumns, options: LabelOptions, free: Sequence[int], is_asked: bool
) -> list[int]:
    names = {column: fold(columns.names[column]) for column in free}
    if found := [column for column, name in names.items() if _CAPTION.fullmatch(name)]:
        return found
    if not is_asked:
        is_usual = columns.table.is_of_objects and not (options.label_column or options.classes)
        return [column for column, name in names.items() if name == "text" and is_usual]
    found = [column for column, name in names.items() if _TEXT.fullmatch(name)]
    if not found and options.label_column:
        return [columns.find("--label-column", options.label_column)]
    return found or (list(free) if len(free) == 1 else [])


def with_captions_merged(rows: Iterable[Row]) -> Iterator[Row]:
    """The rows of one image become one, if they agree in all else."""
    merged: dict[tuple[str, str | None], Row] = {}
    for row in rows:
        first = merged.setdefault(key := (row.filename, row.split), row)
        if first is row or first.problem:
            continue
        if row.problem or not (first.annotations and row.annotations):
            merged[key] = row
        elif (
            row._replace(annotations=row.annotations._replace(captions=first.annotations.captions))
            != first
        ):
            merged[key] = first._replace(problem="its rows differ in more than their captions")
        else:
            captions = [*first.annotations.captions, *row.annotations.captions]
            merged[key] = first._replace(annotations=first.annotations._replace(captions=captions))
    return iter(merged.values())
