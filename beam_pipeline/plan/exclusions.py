"""--exclude: a list of file names whose rows stay out of the dataset.

A dataset remembers its list, so that a later --append or --sync does not bring the rows back. It
keeps only a digest of each name, since people ask for their names to be removed too. Where a name
has removed a record, it also keeps the digest of that image, which could return under another name.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.regions import original_name, split_region
from beam_pipeline.fields.regions import record_names
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.fetching import batches_of_names
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import listed_splits
from beam_pipeline.plan.update.name_spellings import spellings
from beam_pipeline.records.digests import name_digests
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import first_undecodable_line, open_text_file
from beam_pipeline.storage import paths

Digests = NDArray[np.uint64]
Flags = NDArray[np.bool_]

ANY_SPLIT = ""


class ExcludedName(NamedTuple):
    """One line of the list: a file name, and after a tab perhaps the split that it is meant in."""

    name: str
    split: str = ANY_SPLIT


def read_exclude_file(config: Config) -> list[ExcludedName] | None:
    """Returns the lines of --exclude's file, or None without that option."""
    if config.exclude is None:
        return None
    file = open_text_file(paths.absolute(config.exclude), None, may_be_empty=True)
    if config.labels.text_encoding and first_undecodable_line(file.path, file.encoding):
        file = open_text_file(file.path, config.labels.text_encoding)
    names = []
    for number, line in file.lines():
        name, _, split = line.partition("\t")
        names.append(ExcludedName(name.strip(), split and split_name(split, file.where(number))))
    return names


class RowNames:
    """The digests of the names by which a list may refer to each row of a source."""

    def __init__(self, listing: Listing) -> None:
        stored, with_folder = [], []
        for rows in listing.partitions:
            stored.append(name_digests(rows.filenames))
            with_folder.append(name_digests(rows.image_names()) if rows.folders else stored[-1])
        self.stored: Digests = np.concatenate(stored)
        self.with_folder: Digests = np.concatenate(with_folder)
        self.with_region = self.stored  # which names a single tile or crop
        if listing.has_regions:
            by_partition = (name_digests(record_names(rows)) for rows in listing.partitions)
            self.with_region = np.concatenate([*by_partition])
        self.original = self.stored  # which names the image that a dataset's tile was cut from
        if listing.has_region_names:
            names = (original_name(name) for rows in listing.partitions for name in rows.filenames)
            self.original = name_digests(list(names))

    @property
    def all(self) -> list[Digests]:
        """An array for each way of naming a row."""
        further = (names for names in (self.with_region, self.original) if names is not self.stored)
        return [self.stored, self.with_folder, *further]


@dataclass(frozen=True)
class Exclusions:
    """The digests of the excluded names, by the split that they are confined to."""

    by_split: dict[str, list[int]]
    images: dict[int, set[int]] = field(default_factory=dict)  # those removed under each name

    @classmethod
    def from_manifest(cls, entries: Sequence[str]) -> "Exclusions":
        """Parses what `for_manifest` gave."""
        exclusions = cls({})
        for entry in entries:
            digests, _, split = entry.partition(" ")
            name, *images = (int(digest, 16) for digest in digests.split("="))
            exclusions.by_split.setdefault(split, []).append(name)
            exclusions.images.setdefault(name, set()).update(images)
        return exclusions

    def for_manifest(self) -> tuple[str, ...]:
        """Returns `NAME[=IMAGE…][ SPLIT]` for each name, with the digests in hexadecimal."""
        entries = set()
        for split, names in self.by_split.items():
            for name in names:
                digests = (name, *sorted(self.images.get(name, ())))
                entries.add(f"{'='.join(f'{digest:016x}' for digest in digests)} {split}".strip())
        return tuple(sorted(entries))

    def __bool__(self) -> bool:
        return bool(self.by_split)

    @property
    def digests(self) -> Digests:
        """All the digests, whatever their split."""
        return np.array([one for many in self.by_split.values() for one in many], np.uint64)

    @property
    def image_digests(self) -> set[int]:
        """The digests of the images that were removed under one of the names."""
        return {image for name in self.digests.tolist() for image in self.images.get(name, ())}

    def covers(self, names: Digests, splits: Sequence[str], codes: NDArray[np.integer]) -> Flags:
        """Returns which names are excluded. `codes` are positions in `splits`, or -1 for any."""
        is_covered = np.zeros(len(names), bool)
        for split, digests in self.by_split.items():
            is_named = np.isin(names, np.array(digests, np.uint64))
            if split != ANY_SPLIT:
                own_code = splits.index(split) if split in splits else len(splits)
                is_named &= (codes == own_code) | (codes < 0)
            is_covered |= is_named
        return is_covered

    def covers_rows(self, listing: Listing, names: RowNames, follows_source: bool) -> Flags:
        """Returns which rows are excluded, going by the source's own splits if it is followed."""
        splits, codes = _source_splits(listing, follows_source)
        return np.logical_or.reduce([self.covers(own, splits, codes) for own in names.all])

    def with_excluded_spelling(
        self, listing: Listing, rows: RowNumbers, follows_source: bool
    ) -> list[int]:
        """Returns those of the rising `rows` whose name is excluded in another spelling."""
        splits, codes = _source_splits(listing, follows_source)
        found = set()
        for numbers, names in batches_of_names(listing, rows):
            named = zip(numbers, names, strict=True)
            spelled = [(row, other) for row, name in named for other in spellings(name)]
            owners = np.array([row for row, _ in spelled])
            digests = name_digests([other for _, other in spelled])
            found.update(owners[self.covers(digests, splits, codes[owners])].tolist())
        return sorted(found)


def _source_splits(listing: Listing, follows_source: bool) -> tuple[list[str], RowNumbers]:
    """Returns the source's splits and each row's position there, or -1 if they do not count."""
    splits = listed_splits(listing) if follows_source else {}
    codes = np.full(len(listing), -1)
    for code, rows in enumerate(splits.values()):
        codes[rows] = code
    return list(splits), codes


def resolve_exclusions(
    lines: Sequence[ExcludedName],
    listing: Listing,
    rows: RowNames,
    stored: Digests,
    remembered: Exclusions,
    will_be_cut: bool = False,
) -> Exclusions:
    """Returns the digests for a list's lines, and warns of lines that name nothing.

    Raises UsageError if no line names anything.

    Args:
        lines: The list.
        listing: The source, for an example of its names.
        rows: The names of its rows.
        stored: The names that a dataset has.
        remembered: That dataset's list, whose names may have left the source since.
        will_be_cut: Whether a line may name a tile or a crop that the rows have yet to give.
    """
    in_source, old = np.concatenate(rows.all), remembered.digests
    digests = name_digests([line.name for line in lines])
    is_old = np.isin(digests, old)
    is_used = is_old | np.isin(digests, in_source) | np.isin(digests, stored)
    if will_be_cut:
        is_used |= np.isin(name_digests([split_region(line.name)[0] for line in lines]), in_source)
    by_split: dict[str, list[int]] = {}
    for line, digest in zip(lines, digests.tolist(), strict=True):
        by_split.setdefault(line.split, []).append(digest)

    # A name that no row has may be spelled another way. An old line keeps the meaning that it had.
    unlisted = np.flatnonzero(~np.isin(digests, in_source)).tolist()
    others = [(at, other) for at in unlisted for other in spellings(path_text(lines[at].name))]
    of_line = np.array([at for at, _ in others], int)
    other_digests = name_digests([other for _, other in others])
    is_known = np.isin(other_digests, in_source) | np.isin(other_digests, stored)
    fits = np.where(is_old[of_line], np.isin(other_digests, old), is_known)
    for at, digest in zip(of_line[fits].tolist(), other_digests[fits].tolist(), strict=True):
        by_split[lines[at].split].append(digest)
        is_used[at] = True

    unused = [lines[at].name for at in np.flatnonzero(~is_used).tolist()]
    if unused and not is_used.any():
        raise UsageError(
            f"--exclude names no row: there is no {listed(unused, 3)}. Write each name as the "
            f"source does, such as {quoted(listing.take([0]).filenames[0])}."
        )
    if unused:
        log.warning(f"--exclude has {counted(len(unused), 'name')} of no row: {listed(unused, 5)}.")
    return Exclusions(by_split, remembered.images)
