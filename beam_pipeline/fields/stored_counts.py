"""Finds what a stored record adds to its split's counts, so that it can be taken out again."""

from collections import Counter
from collections.abc import Iterator

from beam_pipeline.core.manifest import Manifest, Split
from beam_pipeline.fields.capabilities import HasNames, HasStatistics
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.stored import Values


def stored_counts(values: Values, manifest: Manifest, split: Split) -> dict[str, Counter[str]]:
    """Returns a record's counts by name, under keys such as "label_counts".

    A key is left out if the dataset lacks that kind of label, or its layout does not store it.
    Raises Rejected if the record's mask is damaged.

    Args:
        values: The record's values, by content.
        manifest: The dataset's manifest.
        split: The record's split. Nothing else shows whether a mask that is all ignored is a real
            one, or the placeholder of an unlabelled split.
    """
    if split.is_unlabelled:
        return {}
    return {key: kind.count_stored(values, manifest) for key, kind in _countable_kinds(manifest)}


def can_count_stored(manifest: Manifest) -> bool:
    """Returns whether the records hold everything that the manifest counts."""
    all_keys = {kind.counted.in_split for kind in _counting_kinds() if kind.counted}
    lacking = all_keys - {key for key, _ in _countable_kinds(manifest)}
    return not any(getattr(split, key) for split in manifest.splits.values() for key in lacking)


def _counting_kinds() -> list[type[HasStatistics]]:
    return [kind for kind in KINDS if issubclass(kind, HasStatistics) and kind.counted]


def _countable_kinds(manifest: Manifest) -> Iterator[tuple[str, type[HasStatistics]]]:
    """Yields each kind that the dataset has and stores, after the key of its counts in a Split."""
    stored = {spec.content for spec in manifest.features.values()}
    for kind in _counting_kinds():
        is_present = issubclass(kind, HasNames) and kind.names_in(manifest)
        if kind.counted and is_present and not stored.isdisjoint(kind.counted_from):
            yield kind.counted.in_split, kind
