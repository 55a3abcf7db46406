"""Finds what a dataset's splits hold, and by which shares, so that new rows can be fitted in."""

from collections import Counter

import numpy as np

from beam_pipeline.core.manifest import Manifest, Split
from beam_pipeline.core.names import shard_count_in
from beam_pipeline.encode.row_digests import labels_digest
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.plan.fetching import fetched_rows
from beam_pipeline.plan.settings import REPLACED_SPLITS
from beam_pipeline.plan.shares import apportion, counts_as_shares
from beam_pipeline.plan.shuffling import RowNumbers
from beam_pipeline.plan.splitting import NO_CLASS, ExistingSplits, listed_splits
from beam_pipeline.plan.update.name_matching import filename_digests
from beam_pipeline.plan.update.record_index import RecordIndex
from beam_pipeline.records.digests import file_digest
from beam_pipeline.sources.listing.listing import Listing

_COMPARED_IMAGES = 16


def find_existing_splits(
    catalog: Catalog, index: RecordIndex, removed: RowNumbers
) -> ExistingSplits:
    """Returns the classes and attributes that each split holds without the `removed` records.

    The ledger shows the class of a removed record that has no further annotations. Any other is
    taken to be typical of its split, which spares reading it.
    """
    numbers = {name: number for number, name in enumerate(catalog.classes)}
    class_of_digest = {labels_digest(number, None): number for number in numbers.values()}
    attributes = catalog.names.get("attributes", ())
    class_counts, attribute_counts = {}, {}
    for code, (name, split) in enumerate(index.base_dataset.manifest.splits.items()):
        labels = split.label_counts
        counts = Counter({numbers[label]: labels[label] for label in labels if label in numbers})
        counts += Counter({NO_CLASS: split.num_records - counts.total()})
        digests = index.row_digests["labels"][removed[index.split_codes[removed] == code]].tolist()
        counts -= Counter(class_of_digest[one] for one in digests if one in class_of_digest)
        kept = split.num_records - len(digests)
        if index.base_dataset.manifest.has_regions:  # shares are of images, and not of records
            staying = np.setdiff1d(np.flatnonzero(index.split_codes == code), removed)
            kept = len(np.unique(index.first_of_image[staying]))
        scaled = apportion(kept, list(counts.values()))
        class_counts[name] = +Counter(dict(zip(counts, scaled, strict=True)))
        kept_share = kept / max(1, split.num_records)
        attribute_counts[name] = [round(labels.get(one, 0) * kept_share) for one in attributes]
    return ExistingSplits(class_counts, attribute_counts)


def split_as_shares(manifest: Manifest) -> str | None:
    """Returns the --split that a dataset was made with, in a form that fits any number of rows."""
    spec = manifest.settings.get("split")
    first_sizes = {name: _first_size(split) for name, split in manifest.splits.items()}
    return counts_as_shares(spec, first_sizes) if spec else None


def _first_size(split: Split) -> int:
    """Counts the records in a split's first shards, so that appends do not shift the shares."""
    first_shards = split.shards[: shard_count_in(split.shards[0].file)]
    return max(1, sum(shard.num_records for shard in first_shards))


def replaced_source_splits(listing: Listing, index: RecordIndex, share_names: list[str]) -> bool:
    """Returns whether a dataset's shares, of these splits, took the place of this source's splits.

    They did if the manifest says so. Older ones do not say, so it also suffices that the shares
    hold one of the source's images under another split than it gives, or that folds have taken the
    place of `train`. Any other source, such as a test set, keeps its own splits.
    """
    listed, manifest = listed_splits(listing), index.base_dataset.manifest
    if listed.keys() <= set(manifest.source_options.get(REPLACED_SPLITS, ())):
        return True
    if manifest.settings.get("folds") and "train" in listed.keys() - index.splits:
        return True
    names = filename_digests(listing)
    is_shared_out = np.isin(index.splits, share_names)[index.split_codes]
    for split, rows in listed.items():
        is_other_split = (np.array(index.splits) != split)[index.split_codes]
        elsewhere = index.row_digests[is_shared_out & is_other_split]
        here = index.row_digests["name"][~is_other_split]
        is_suspect = np.isin(names[rows], elsewhere["name"]) & ~np.isin(names[rows], here)
        suspects = rows[is_suspect & ~listing.is_rejected[rows]][:_COMPARED_IMAGES]
        # Another split may well have another image of the same name. 0 is a digest that is lost.
        for row, files, rejection, _ in fetched_rows(listing, suspects):
            stored = elsewhere["image"][elsewhere["name"] == names[row.id]].tolist()
            if not rejection and (0 in stored or file_digest(files[0].data) in stored):
                return True
    return False
