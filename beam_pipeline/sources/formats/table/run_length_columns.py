"""Finds and reads a column of run-length masks, as Kaggle's competitions have them.

An image may have a row for each class or each instance. All are painted into one mask of classes.
"""

import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.system import shell
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.fields.numbering import BACKGROUNDS
from beam_pipeline.fields.rows import Annotations, Row
from beam_pipeline.fields.run_lengths import RUN_LENGTHS, RunLengths
from beam_pipeline.sources.formats.table.columns import TableColumns, mostly
from beam_pipeline.sources.formats.table.merged_rows import merged_by_image
from beam_pipeline.sources.formats.table.spec import is_run_length_name
from beam_pipeline.sources.options import ALL, NONE, LabelOptions, kept_column_names
from beam_pipeline.sources.text.cells import integer, is_missing
from beam_pipeline.sources.text.sheets import list_in

_MASK_NAME = re.compile("mask|seg|annot|encod")  # a part of a folded name
_EMPTY_MASKS = frozenset(("", "-1", "-1.0", "-", "nan", "na", "null", "<na>"))
_PAIRS = re.compile(r"[0-9]+\s+[0-9]+(\s+[0-9]+\s+[0-9]+)*")
_RUNS_TO_BE_SURE = 4  # in one cell, where the column's name says nothing
_ONLY_CLASS = "foreground"
_MOST_CLASSES = 65_535  # a 16-bit mask keeps its last value for ignored pixels
_ORDERS = {
    "columns": "starts and lengths, down the columns",
    "rows": "starts and lengths, along the rows",
    "relative": "gaps and lengths, down the columns",
}


def _runs_text(cell: str) -> str:
    """Returns a cell's numbers with spaces between them, or "" for an empty mask."""
    if (numbers := list_in(cell)) is not None:
        cell = " ".join(map(str, numbers))
    return "" if cell.lower() in _EMPTY_MASKS else str(cell)


def find_run_lengths(columns: TableColumns, options: LabelOptions) -> int | None:
    """Returns the column that holds run lengths by its name and its values, if there is one.

    Raises UsageError if --rle is given, but no single column fits.
    """
    if options.mask_column:
        column = columns.find("--mask-column", options.mask_column)
        return column if options.rle or _holds_pairs(columns, column) else None
    every = range(len(columns.names))
    found = [column for column in every if _is_named_and_fits(columns, column)]
    if not found and options.rle:
        found = [column for column in every if _holds_pairs(columns, column)]
    elif not found and options.label_type != "tags":
        found = [column for column in every if _can_only_be_runs(columns, column)]
    if options.rle and len(found) != 1:
        names = listed([columns.names[column] for column in found or every], 20)
        raise UsageError(
            f"--rle: cannot tell which of {names} holds the run lengths in {columns.file}. "
            "Name it with --mask-column."
        )
    return found[0] if found else None


def _masks_in(cells: Iterable[str]) -> list[str]:
    return list(filter(None, map(_runs_text, cells)))


def _is_named_and_fits(columns: TableColumns, column: int) -> bool:
    name = columns.names[column]
    if is_run_length_name(name):
        masks = _masks_in(columns.sampled(column))
        return not masks or any(map(_PAIRS.match, masks))
    return bool(_MASK_NAME.search(fold(name))) and _holds_pairs(columns, column)


def _holds_pairs(columns: TableColumns, column: int) -> bool:
    """Returns whether most of a column's masks are pairs of whole numbers."""
    # The first thousand masks of a scan's slices may well be empty.
    masks = _masks_in(columns.sampled(column)) or _masks_in(columns.whole(column))
    return 2 * sum(_PAIRS.fullmatch(mask) is not None for mask in masks) > len(masks)


def _can_only_be_runs(columns: TableColumns, column: int) -> bool:
    """Returns whether a column's values are rising runs, as tags, boxes and polygons are not."""
    has_long_mask = False
    for text in filter(None, map(_runs_text, columns.sampled(column))):
        if not _PAIRS.fullmatch(text):
            return False
        numbers = [int(word[:18]) for word in text.split()]
        runs = list(zip(numbers[::2], numbers[1::2], strict=True))
        if any(start + length > next_start for (start, length), (next_start, _) in pairwise(runs)):
            return False
        has_long_mask |= len(runs) >= _RUNS_TO_BE_SURE and numbers != sorted(numbers)
    return has_long_mask


def check_left_out_on_purpose(columns: TableColumns, column: int, options: LabelOptions) -> None:
    """Raises UsageError for run lengths without --rle, unless the options ask for other things."""
    wants_other_labels = bool(options.attributes)
    if options.label_column and options.label_column != NONE:
        wants_other_labels = columns.find("--label-column", options.label_column) != column
    kept = set(kept_column_names(options))
    is_kept = ALL in kept or columns.names[column] in kept
    wants_masks = options.mask_column or "masks" in (options.annotations or ())
    wants_others = wants_other_labels or is_kept or options.annotations or options.masks
    if wants_masks or not (wants_others or options.label_type == NONE):
        raise UsageError(
            f"{columns.file}: the column {quoted(columns.names[column])} holds run-length masks, "
            "whose order the file does not say. Give --rle columns if each run is a start and a "
            "length down the columns, as in most of Kaggle's tables; --rle rows if along the rows; "
            "or --rle relative if each starts with the gap since the last. A wrong order may raise "
            "no error, so look at the result with `img2tfrecord preview`."
        )
    if options.label_type != NONE and not is_kept and not options.masks:
        log.warning(
            f"The run-length masks in {quoted(columns.names[column])} are not stored. To store "
            "them, give their order with --rle."
        )


def _name_and_class(cell: str) -> tuple[str, str]:
    """Splits a cell such as `0002cc93b.jpg_1`. The class is "" if the cell has none."""
    for underscore in re.finditer("_", cell):
        if looks_like_image(cell[: underscore.start()]):
            return cell[: underscore.start()], cell[underscore.end() :]
    return cell, ""


def find_names_with_classes(columns: TableColumns) -> int | None:
    """Returns the column that joins an image's name and a class, if there is one."""
    for column in range(len(columns.names)):
        has_classes = mostly(lambda cell: bool(_name_and_class(cell)[1]), columns.sampled(column))
        if has_classes and not columns.holds_images(column):
            return column
    return None


@dataclass(frozen=True)
class RunLengthColumns:
    """The column of run lengths, and where each row's class is."""

    column: int
    order: str
    classes: int | None  # None if all masks are of one class
    is_class_in_name: bool  # then `classes` is the column of the images
    names: Sequence[str]  # of the mask's classes by number, with the background
    numbers: dict[str, int]  # by the class as the table spells it
    repeats_images: bool  # whether an image may have several rows
    first_label: int | None  # the integer that is class 1, unless the classes go by name

    @classmethod
    def of(
        cls, columns: TableColumns, options: LabelOptions, column: int, image: int
    ) -> "RunLengthColumns":
        """Finds the classes of the run lengths in `column`, and numbers them."""
        assert options.rle is not None
        if options.masks or options.mask_values:
            raise UsageError("--rle cannot go with --masks or --mask-values, which are for files.")
        if options.label_type not in (None, "class", NONE):
            raise UsageError(f"--rle cannot go with --label-type {options.label_type}.")
        classes: int | None
        if is_class_in_name := find_names_with_classes(columns) == image:
            classes = image
            labels = {_name_and_class(cell)[1] for cell in columns.whole(image)} - {""}
        else:
            classes = _find_class_column(columns, options, taken=(column, image))
            labels = {_ONLY_CLASS} if classes is None else set(map(str, columns.whole(classes)))
        names, numbers, first_label = _number_classes(labels, options.classes)
        if classes is None and len(names) == 2:  # --classes may name the only class
            numbers = {_ONLY_CLASS: 1}
        repeats = is_class_in_name or max(columns.whole(image).values(), default=0) > 1
        return cls(
            column, options.rle, classes, is_class_in_name, names, numbers, repeats, first_label
        )

    def filename(self, cell: str) -> str:
        """Returns the image's name, given its cell."""
        return _name_and_class(cell)[0] if self.is_class_in_name else cell

    def read(self, cells: list[str]) -> RunLengths:
        """Returns the mask of one row, or raises Rejected."""
        from beam_pipeline.images.run_lengths import parse_runs  # it imports Pillow

        text = _runs_text(cells[self.column])
        layers = []
        if text:
            parse_runs(text, self.order)
            layers.append((self._class_number(cells), text))
        return RunLengths(order=self.order, layers=layers)

    def _class_number(self, cells: list[str]) -> int:
        label = _ONLY_CLASS if self.classes is None else cells[self.classes]
        if self.is_class_in_name:
            _, label = _name_and_class(label)
        if is_missing(label):
            raise Rejected("its mask has no class")
        if label not in self.numbers:
            raise Rejected(f"the class {quoted(label)} is not one of {listed(self.names, 4)}")
        return self.numbers[label]

    def summary_line(self) -> str:
        """Returns the line of the source summary that says how the masks are painted."""
        return (
            f"Run lengths are {_ORDERS[self.order]}; check that with `img2tfrecord preview`. An "
            "image's rows make one mask of classes, which does not keep instances apart."
        )


def _find_class_column(
    columns: TableColumns, options: LabelOptions, taken: Collection[int]
) -> int | None:
    if options.label_column == NONE:
        return None
    if options.label_column:
        column = columns.find("--label-column", options.label_column)
        return None if column in taken else column
    if columns.table.header:
        candidates = [column for column in columns.named(*LABEL_NAMES) if column not in taken]
    else:
        candidates = [column for column in range(len(columns.names)) if column not in taken]
    if len(candidates) > 1:
        raise UsageError(
            f"{columns.file}: cannot tell which column holds each mask's class: "
            f"{listed([columns.names[column] for column in candidates])}. Name it with "
            "--label-column, or give --label-column none for a single class."
        )
    return candidates[0] if candidates else None


def _number_classes(
    labels: Collection[str], chosen: Sequence[str] | None
) -> tuple[list[str], dict[str, int], int | None]:
    """Returns the mask's class names, each label's number, and any integer that is class 1.

    The background is class 0. Integers from 1 up keep their values, and with --classes they are
    positions in it, unless it names them.
    """
    integers = {label: number for label in labels if (number := integer(label)) is not None}
    are_integers = len(integers) == len(labels)
    # The table's own 0 is a class, since the background has no runs.
    first_label = 0 if 0 in integers.values() else 1
    shifted = {label: number - first_label + 1 for label, number in integers.items()}
    if chosen:
        _check_starts_with_background(chosen)
        names = list(chosen)
    elif are_integers and all(0 <= number < _MOST_CLASSES for number in integers.values()):
        highest = max(integers.values(), default=0)
        names = [BACKGROUNDS[0], *map(str, range(first_label, highest + 1))]
    else:
        names = [BACKGROUNDS[0], *sorted(set(labels) - {BACKGROUNDS[0]})]
    if len(names) > _MOST_CLASSES:
        raise UsageError(f"A mask holds {_MOST_CLASSES:,} classes at most, not {len(names):,}.")

    positions = {name: number for number, name in enumerate(names)}
    spellings = {label: str(integers.get(label, label)) for label in labels}  # 1.0 is 1
    spellings |= {label: label for label in labels if label in positions}
    numbers = {label: positions[name] for label, name in spellings.items() if name in positions}
    if are_integers and not numbers:  # none is a name, so they are positions among the names
        numbers = {label: number for label, number in shifted.items() if 0 < number < len(names)}
        return names, numbers, first_label
    is_by_value = are_integers and not chosen and names[1:2] == [str(first_label)]
    if is_by_value and all(shifted[label] == number for label, number in numbers.items()):
        return names, numbers, first_label
    return names, numbers, None


def _check_starts_with_background(chosen: Sequence[str]) -> None:
    if chosen[0] not in BACKGROUNDS:
        raise UsageError(
            "In a run-length mask, class 0 is the background, so --classes starts with it: "
            f"give --classes {shell.quote(','.join([BACKGROUNDS[0], *chosen]))}."
        )


def with_run_lengths_merged(rows: Iterable[Row]) -> Iterator[Row]:
    """Merges the rows of each image, and warns of images in which classes cover each other."""
    overlapping = []
    for row in merged_by_image(rows, _merged, "masks"):
        if not row.problem and row.annotations and _classes_overlap(_runs_of(row.annotations)):
            overlapping.append(row.filename)
        yield row
    if overlapping:
        log.warning(
            f"Masks of different classes overlap in {counted(len(overlapping), 'image')}: "
            f"{listed(overlapping, 3)}. A pixel has one class, so the later row wins."
        )


def _runs_of(annotations: Annotations) -> RunLengths:
    assert annotations.values is not None
    runs: RunLengths = annotations.values[RUN_LENGTHS]
    return runs


def _merged(first: Annotations, second: Annotations) -> Annotations | None:
    if first._replace(values=None) != second._replace(values=None):
        return None
    runs = _runs_of(first).copy()
    runs["layers"] = [*runs["layers"], *_runs_of(second)["layers"]]
    return first._replace(values={RUN_LENGTHS: runs})


def _classes_overlap(runs: RunLengths) -> bool:
    from beam_pipeline.images.run_lengths import overlap, parse_runs

    if len({number for number, _ in runs["layers"]}) < 2:
        return False
    layers = [(number, parse_runs(text, runs["order"])) for number, text in runs["layers"]]
    return any(
        number != other_number and overlap(mask, other_mask)
        for (number, mask), (other_number, other_mask) in combinations(layers, 2)
    )
