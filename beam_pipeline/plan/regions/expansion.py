"""Turns a source's listing into one that has a row for each tile or crop."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.memory import without_collector
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.fields.cutting import Cut, Cutter, count_tiles, has_boxes
from beam_pipeline.fields.filtering import NO_BOX, filtered, rows_by_cause
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations
from beam_pipeline.images.measure import Measured
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.regions.measuring import Unmeasured
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.records.digests import digests
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.listing.numbered_partitions import NumberedPartitions
from beam_pipeline.sources.reading import MOST_HELD_ROWS, PART_ROWS

ImageSizes = Mapping[int, Measured | Unmeasured]  # by the source's rows
_PREFIX = "cut-"  # of the new partitions' names in scratch space
_NAMED_IMAGES = 3


@dataclass(frozen=True)
class Expansion:
    """The rows that become records, beside the source that they come from."""

    source: Listing
    listing: Listing  # the source itself, if it is not cut
    # For each row of `listing`, its row in the source. A source's row that gives no record has
    # one row there too, with a problem.
    source_rows: RowNumbers | None = None


def filter_rows_without_boxes(listing: Listing, config: Config) -> None:
    """Filters out the rows that can give no tile or crop, before their images are measured."""
    if not config.image.cuts:
        return
    if listing.has_regions:
        raise UsageError("--tile and --crop-boxes cannot go with rows that have a `crop`.")
    keeps_empty = config.labels.keep_empty and not config.image.crop_boxes
    if keeps_empty or not has_boxes(listing.catalog):
        return
    is_empty = ~listing.is_rejected
    for start, rows in zip(listing.partitions.starts, listing.partitions, strict=False):
        is_empty[[start + row for row, own in rows.annotations.items() if own.boxes]] = False
    if is_empty.any():
        listing.filtered[NO_BOX] = np.flatnonzero(is_empty)


def rows_to_measure(listing: Listing, rows: RowNumbers) -> RowNumbers:
    """Returns those of the rows that are neither rejected nor filtered out."""
    return rows[~(listing.is_rejected | listing.is_filtered)[rows]]


def expand(source: Listing, rows: RowNumbers, sizes: ImageSizes, config: Config) -> Expansion:
    """Cuts the rising `rows` of a source. `sizes` has those that `rows_to_measure` gives.

    Raises UsageError if the options would give an absurd number of records.
    """
    if config.image.tile:
        _check_tile_counts(source, sizes, config)
    expander = _Expander(source, sizes, config)
    with without_collector():
        return expander.expand(rows)


def _check_tile_counts(source: Listing, sizes: ImageSizes, config: Config) -> None:
    rows_by_size = Counter(one.size for one in sizes.values() if isinstance(one, Measured))
    tiles_by_size = {size: count_tiles(size, config.image) for size in rows_by_size}
    advice = "Give a larger --tile, or less --overlap."
    for row, one in sizes.items():
        if isinstance(one, Measured) and tiles_by_size[one.size] > limits.MAX_TILES_OF_AN_IMAGE:
            raise UsageError(
                f"{quoted(source.image_name(row))}, of {one.size[0]}×{one.size[1]}, would give "
                f"{tiles_by_size[one.size]:,} tiles, but the limit for one image is "
                f"{limits.MAX_TILES_OF_AN_IMAGE:,}. {advice}"
            )
    total = sum(tiles_by_size[size] * count for size, count in rows_by_size.items())
    if total > limits.MAX_TILES:
        raise UsageError(
            f"The images would give {total:,} tiles, but the limit for one job is "
            f"{limits.MAX_TILES:,}. {advice}"
        )


@dataclass
class _Partition:
    """The new rows that are being gathered from one of the source's partitions."""

    positions: list[int] = field(default_factory=list)  # each one's row in that partition
    labels: list[object] = field(default_factory=list)
    annotations: dict[int, Annotations] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)

    def add_problem(self, position: int, problem: str) -> None:
        self.problems[len(self.positions)] = problem
        self.positions.append(position)
        self.labels.append(None)

    def add_cut(self, position: int, cut: Cut) -> None:
        for label, annotations in cut.pieces:
            self.annotations[len(self.positions)] = annotations
            self.positions.append(position)
            self.labels.append(label)


class _Expander:
    """Saves the new rows in partitions, and gathers the few bytes of each that a Listing holds."""

    def __init__(self, source: Listing, sizes: ImageSizes, config: Config) -> None:
        self._source, self._sizes, self._options = source, sizes, config.image
        keeps_empty = bool(config.labels.keep_empty)
        self._cutter = Cutter(source.catalog, config.image, keeps_empty, config.layout)
        self._schema = self._cutter.catalog.schema
        self._starts = [0]
        self._source_rows: list[RowNumbers] = []
        self._classes: list[RowNumbers] = []
        self._with_problems: list[int] = []
        self._filtered: dict[str, list[int]] = {}
        self._cut_images = self._empty_tiles = self._lost_boxes = 0
        self._images_with_lost_boxes: list[str] = []

    def expand(self, rows: RowNumbers) -> Expansion:
        source, partitions = self._source, self._source.partitions
        for index, own in enumerate(np.split(rows, np.searchsorted(rows, partitions.starts[1:-1]))):
            if len(own):
                start, batch = partitions.starts[index], partitions.get(index)
                for partition in self._cut_partition(batch, start, (own - start).tolist()):
                    self._save(partition, batch, start)
        self._warn_of_lost_boxes()

        source_rows = np.concatenate(self._source_rows)
        is_rejected = np.zeros(len(source_rows), bool)
        is_rejected[self._with_problems] = True
        unreadable = [
            row
            for row, size in self._sizes.items()
            if isinstance(size, Unmeasured) and size.is_unreadable
        ]
        listing = Listing(
            NumberedPartitions(partitions.scratch, self._starts, self._schema, (), _PREFIX),
            is_rejected,
            np.concatenate(self._classes) if self._classes else None,
            source.split_names,
            source.split_codes[source_rows],
            None if source.groups is None else source.groups[source_rows],
            filtered={cause: np.array(own) for cause, own in self._filtered.items()},
            has_regions=True,
            has_region_names=source.has_region_names,
            unreadable=np.flatnonzero(np.isin(source_rows, unreadable)),
        )
        catalog = self._cutter.catalog
        summary = (*catalog.source_summary, self._summary_line(listing.usable))
        listing.catalog = replace(catalog, source_summary=summary)
        return Expansion(source, listing, source_rows)

    def _cut_partition(
        self, rows: RowBatch, start: int, positions: list[int]
    ) -> Iterator[_Partition]:
        most_rows = PART_ROWS // self._schema.row_weight
        partition = _Partition()
        for position in positions:
            try:
                partition.add_cut(position, self._cut_row(rows, position, start + position))
            except Rejected as problem:
                partition.add_problem(position, str(problem))
            if len(partition.positions) >= most_rows:
                yield partition
                partition = _Partition()
        if partition.positions:
            yield partition

    def _cut_row(self, rows: RowBatch, position: int, number: int) -> Cut:
        """Returns a row's pieces. Raises Rejected with its problem if it has none."""
        size = self._sizes.get(number)
        if size is None:
            raise Rejected(rows.problems.get(position, filtered(NO_BOX)))
        if isinstance(size, Unmeasured):
            raise Rejected(size.reason)
        annotations = rows.annotations.get(position) or Annotations()
        cut = self._cutter.cut(rows.labels[position], annotations, *size)
        self._empty_tiles += cut.empty_tiles
        if cut.lost_boxes:
            self._lost_boxes += cut.lost_boxes
            self._images_with_lost_boxes.append(rows.filenames[position])
        if not cut.pieces:
            raise Rejected(filtered(NO_BOX))
        self._cut_images += 1
        return cut

    def _save(self, partition: _Partition, source_rows: RowBatch, source_start: int) -> None:
        scratch = self._source.partitions.scratch
        index, start = len(self._starts) - 1, self._starts[-1]
        rows = replace(
            replace(source_rows, annotations={}, problems={}).take(partition.positions),
            labels=partition.labels,
            annotations=partition.annotations,
            problems=partition.problems,
            group_numbers=source_rows.group_numbers,
        )
        scratch.put(f"{_PREFIX}part-{index}", rows)
        scratch.put(f"{_PREFIX}names-{index}", digests(rows.image_names()))
        self._starts.append(start + len(rows))
        if self._starts[-1] * self._schema.row_weight > MOST_HELD_ROWS:
            scratch.spill()

        self._source_rows.append(source_start + np.array(partition.positions))
        self._with_problems += [start + row for row in rows.problems]
        for cause, own in rows_by_cause(rows.problems).items():
            self._filtered.setdefault(cause, []).extend(start + row for row in own)
        if "classes" in self._schema.names_keys:
            labels = [-1 if label is None else label for label in rows.labels]
            self._classes.append(np.array(labels, np.int32))

    def _summary_line(self, records: int) -> str:
        images = counted(self._cut_images, "image")
        if self._options.crop_boxes:
            return f"--crop-boxes cuts {counted(records, 'crop')} from {images}."
        height, width = self._options.tile_sides
        line = f"--tile cuts {counted(records, 'tile')} of {height}×{width} from {images}."
        if self._empty_tiles:
            line += f" It leaves out {self._empty_tiles:,} without a box; --keep-empty keeps those."
        return line

    def _warn_of_lost_boxes(self) -> None:
        if not self._lost_boxes:
            return
        boxes = counted(self._lost_boxes, "box")
        images = listed(self._images_with_lost_boxes, _NAMED_IMAGES)
        if self._options.crop_boxes:
            log.warning(f"No crop is made of {boxes} with no area in the image, in {images}.")
        else:
            log.warning(
                f"No tile holds {self._options.min_visible} of {boxes}, in {images}, so no record "
                "has those. A larger --tile or --overlap, or a lower --min-visible, keeps any that "
                "has an area."
            )
