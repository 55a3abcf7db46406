"""Hands a process's mounts to others, through a job's scratch space."""

import hashlib
from collections.abc import Container, Iterable
from functools import partial

from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.archives.store import ArchiveStore
from beam_pipeline.storage.scratch import Scratch


def save_mounts(mounts: Mounts, scratch: Scratch, saved: Container[str] = ()) -> list[str]:
    """Saves the index of each mounted container but the `saved` ones, and returns their paths."""
    new = [path for path in mounts.stores if path not in saved]
    for path in new:
        scratch.put(_name(path), mounts.stores[path].index)
    return new


def saved_stores(paths: Iterable[str], scratch: Scratch) -> list[ArchiveStore]:
    """Returns stores for `Mounts.attach`. Each loads its index only when it is first used."""
    return [ArchiveStore(path, partial(scratch.get, _name(path))) for path in paths]


def _name(path: str) -> str:
    return f"mount-{hashlib.sha256(path.encode(errors='surrogatepass')).hexdigest()[:32]}"
