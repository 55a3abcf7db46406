"""Joins pairs of images into groups. This is union-find, done on whole arrays at once."""

import numpy as np

from beam_pipeline.audit.near_duplicates import Indexes


def connected_roots(count: int, left: Indexes, right: Indexes) -> Indexes:
    """Returns, for each of `count` images, the first image that a chain of pairs links it to.

    The pairs are `left[i]` with `right[i]`.
    """
    roots = np.arange(count)
    while (is_apart := roots[left] != roots[right]).any():
        left, right = left[is_apart], right[is_apart]
        lower_roots, higher_roots = np.sort([roots[left], roots[right]], axis=0)
        np.minimum.at(roots, higher_roots, lower_roots)
        # Shorten the chains, until every image points straight at its root.
        while (roots != roots[roots]).any():
            roots = roots[roots]
    return roots


def groups_by_root(roots: Indexes) -> list[Indexes]:
    """Returns each group of two or more images that have the same root, in the roots' order."""
    members = np.flatnonzero(np.bincount(roots)[roots] > 1)
    if not len(members):
        return []
    members = members[np.argsort(roots[members], kind="stable")]
    group_starts = np.flatnonzero(np.diff(roots[members])) + 1
    return np.split(members, group_starts)
