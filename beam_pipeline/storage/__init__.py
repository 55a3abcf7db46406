"""Local files and object stores behind one interface, without Beam."""

from functools import cache

from beam_pipeline.storage.base import Store
from beam_pipeline.storage.local import LocalStore
from beam_pipeline.storage.paths import scheme

_LOCAL = LocalStore()


def store_for(path: str) -> Store:
    return _remote(scheme(path)) if "://" in path and scheme(path) else _LOCAL


@cache
def _remote(name: str) -> Store:
    from beam_pipeline.storage.remote import RemoteStore

    return RemoteStore(name)
