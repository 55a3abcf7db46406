"""Stops a job that would lose labels which lie in the source folder, whatever the format.

It judges by the outcome. If most images of a split have labels in the listing, other files about
them are a second export or further detail, and the source summary names them as unused. Only for
images that end up without labels, or are left out, are the unused files searched.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property
from typing import NamedTuple

import numpy as np

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.vocabulary import TRAIN, split_purpose_of_path
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.detect.file_tree import LISTS, STRUCTURED, stem_of
from beam_pipeline.sources.detect.folder_evidence import name_files
from beam_pipeline.sources.detect.label_advice import ADVICE_FOR_SIDECARS, advice_for_file
from beam_pipeline.sources.detect.label_entries import has_labels, is_label_column, label_entries
from beam_pipeline.sources.detect.label_files import MOST_OPENED, image_stems_for
from beam_pipeline.sources.detect.name_samples import evenly_spaced, sample_of
from beam_pipeline.sources.detect.unused_files import SAMPLE_SIZE, UnusedFiles
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import paths

_OPENED_SIDECARS = 9
_AGREEMENT = 0.9  # a table that repeats the classes may still correct a few of them


class _Sample(NamedTuple):
    """Some images of a split of which most would have no labels."""

    split: str | None
    total: int  # how many images the sample stands for
    size: int
    unlabelled: set[str]  # their stems
    are_rows: bool  # or else they would be left out


def check_unused_labels(
    unused: UnusedFiles | None, listing: Listing, info: SourceInfo, detected_format: str
) -> None:
    """Raises UsageError if unused files label most images of a split, which would lose that."""
    if unused is None:
        return
    search = _Search(unused, listing)
    samples = sorted(_samples(unused, listing, info), key=lambda s: s.split != TRAIN)
    loss = next(filter(None, map(search.find_loss, samples)), None)
    if loss is None and detected_format == "folders" and info.label_type:
        loss = search.find_other_classes()
    if loss is None:
        return
    if detected_format == "folders" and not info.label_type:
        anyway = "To convert the images without labels, give --label-type none."
    elif detected_format:
        anyway = f"To go without those labels, give --format {detected_format}."
    else:
        anyway = "To go without those labels, move their files out of the folder."
    source = paths.shown(unused.top)
    raise UsageError(printable(f"{source} would be read as {info.description}, {loss} {anyway}"))


def _samples(unused: UnusedFiles, listing: Listing, info: SourceInfo) -> Iterator[_Sample]:
    """Yields a sample of each split of which most images would have no labels, or be left out."""
    row_counts = Counter[str | None]()
    for code, split in enumerate(listing.split_names):
        numbers = np.flatnonzero(listing.split_codes == code)
        purpose = split_purpose_of_path(split or "")
        row_counts[purpose] += len(numbers)
        if info.label_type or info.masks:  # then a row that lacks its label is rejected
            continue
        rows = listing.take(numbers[evenly_spaced(len(numbers), SAMPLE_SIZE)].tolist())
        stems = _stems(rows, labelled=False)
        if 2 * len(stems) > len(rows):
            yield _Sample(purpose, len(numbers), len(rows), set(stems), are_rows=True)
    for images in unused.images:
        # A list or a table may give splits to images whose folders do not.
        is_split_by_folders = images.split is not None and None not in row_counts
        row_count = row_counts[images.split] if is_split_by_folders else len(listing)
        # It takes a third of the images at least, so a few strays cost no search.
        if images.total > 2 * row_count or (images.lack_files and 2 * images.total >= row_count):
            size, unlabelled = len(images.stems), set(images.stems)
            yield _Sample(images.split, images.total, size, unlabelled, are_rows=False)


def _stems(rows: RowBatch, labelled: bool) -> list[str]:
    """Returns the stems of the rows with labels or of those without. A rejected row has labels."""
    return [stem_of(name) for i, name in enumerate(rows.filenames) if _has_any(rows, i) == labelled]


def _has_any(rows: RowBatch, index: int) -> bool:
    if rows.labels[index] is not None or index in rows.problems:
        return True
    found = rows.annotations.get(index)
    if found is None:
        return False
    kinds = (found.boxes, found.landmarks, found.mask, found.captions, found.values, found.columns)
    return any(kinds) or found.identity is not None


class _Search:
    """Searches the unused files. Its results continue "SOURCE would be read as FORMAT, "."""

    def __init__(self, unused: UnusedFiles, listing: Listing) -> None:
        self._unused, self._listing = unused, listing

    def find_loss(self, sample: _Sample) -> str | None:
        """Describes the files that label most of a sample's images, if there are such."""
        which = " ".join(
            filter(None, ("most" if sample.are_rows else "many", sample.split, "images"))
        )
        fate = "would have no labels" if sample.are_rows else "would be left out"
        names = self._unused.names
        if sample.split:
            names = [name for name in names if split_purpose_of_path(name) in (None, sample.split)]
        if files := self._sidecars(sample, names):
            return (
                f"and {which} {fate}, though they have annotation files, such as "
                f"{quoted(files[0])}. {ADVICE_FOR_SIDECARS}"
            )
        if files := self._lists(sample, names):
            return (
                f"and {which} {fate}, though their labels are in {name_files(files)}. "
                f"{advice_for_file(self._path(files[0]))}"
            )
        return None

    def find_other_classes(self) -> str | None:
        """Describes a table whose labels have nothing to do with the class folders, if any."""
        names = [name for name in self._unused.names if name.lower().endswith(LISTS)]
        if not names:
            return None
        rows = self._listing.take(evenly_spaced(len(self._listing), SAMPLE_SIZE))
        stems = list(map(stem_of, rows.filenames))
        classes = dict(zip(stems, rows.labels, strict=True))
        if 2 * len(classes) <= len(stems):  # the classes number their images alike
            return None
        for name in names[:MOST_OPENED]:
            labels, share_read = label_entries(self._path(name), classes, is_glance=True)
            if 2 * len(labels) > share_read * len(stems) and _contradicts(labels, classes):
                advice = advice_for_file(self._path(name))
                return f"but {name} gives most images other labels. {advice}"
        return None

    def _sidecars(self, sample: _Sample, names: Iterable[str]) -> list[str]:
        """Returns the annotation files of the sample's images, if most have one with labels."""
        files = {
            stem: name
            for name in names
            for stem in image_stems_for(name)
            if stem in sample.unlabelled
        }
        if 2 * len(files) <= sample.size:
            return []
        lost = sorted(name for stem, name in files.items() if self._is_lost(stem, name, sample))
        opened = sample_of(lost, _OPENED_SIDECARS)
        with_labels = [name for name in opened if has_labels(self._path(name))]
        return with_labels if 2 * len(lost) * len(with_labels) > sample.size * len(opened) else []

    def _lists(self, sample: _Sample, names: Iterable[str]) -> list[str]:
        """Returns the files that between them label most of the sample, the fullest first."""
        candidates = [name for name in names if name.lower().endswith((*LISTS, *STRUCTURED))]
        counts = Counter[str]()
        weights: dict[str, float] = {}  # how many images each one that was found stands for
        for name in candidates[:MOST_OPENED]:
            labels, share_read = label_entries(self._path(name), sample.unlabelled)
            if labels and name.lower().endswith(STRUCTURED) and self._is_export(name, sample):
                continue
            for stem in sample.unlabelled & labels.keys():
                if self._is_lost(stem, name, sample):
                    counts[name] += 1
                    weights[stem] = 1 / share_read
        if 2 * sum(weights.values()) <= sample.size:
            return []
        return [name for name, _ in counts.most_common()]

    def _is_export(self, name: str, sample: _Sample) -> bool:
        """Returns whether JSON or XML also lists many labelled rows, and so is a second export.

        Such a file lists the images without objects too, which says nothing of lost labels.
        """
        labels, share_read = label_entries(self._path(name), self._labelled_stems)
        return 10 * len(labels) >= share_read * sample.total

    def _is_lost(self, stem: str, file: str, sample: _Sample) -> bool:
        """Returns False if the file may mean a labelled row: a copy, or an image of that name."""
        if sample.are_rows and sample.split and split_purpose_of_path(file) == sample.split:
            return True
        return stem not in self._labelled_stems

    @cached_property
    def _labelled_stems(self) -> set[str]:
        return {stem for rows in self._listing.partitions for stem in _stems(rows, labelled=True)}

    def _path(self, name: str) -> str:
        return f"{self._unused.top}/{name}"


def _contradicts(labels: Mapping[str, Mapping[str, str]], classes: Mapping[str, object]) -> bool:
    """Returns whether a table has a column of labels, and none that goes with the classes."""
    pairs_by_column = defaultdict(list)
    for stem, cells in labels.items():
        for column, cell in cells.items():
            pairs_by_column[column].append((cell, classes[stem]))
    is_plain_list = pairs_by_column.keys() == {"1"}  # lines of a name and a label
    if not is_plain_list and not any(map(is_label_column, pairs_by_column)):
        return False
    for column, pairs in pairs_by_column.items():
        is_finer, is_coarser = _determines(pairs), _determines([pair[::-1] for pair in pairs])
        if is_finer and is_coarser:
            return False
        if (is_finer or is_coarser) and (is_plain_list or is_label_column(column)):
            return False
    return True


def _determines(pairs: Collection[tuple[object, object]]) -> bool:
    """Returns whether the first of a pair nearly always comes with the same second."""
    most_common: dict[object, int] = defaultdict(int)
    for (first, _), count in Counter(pairs).items():
        most_common[first] = max(most_common[first], count)
    return sum(most_common.values()) >= _AGREEMENT * len(pairs)
