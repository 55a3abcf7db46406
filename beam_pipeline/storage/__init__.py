"""This package puts local files and object stores behind one interface, without Beam.

`store_for(path)` returns the `Store` that holds a path.
"""

import os
import threading
from functools import cache

from beam_pipeline.storage import access
from beam_pipeline.storage.base import Store
from beam_pipeline.storage.local import LocalStore
from beam_pipeline.storage.paths import scheme

_LOCAL = LocalStore()
_CONNECTING = threading.Lock()  # a client costs half a second, and 32 threads may ask at once


def store_for(path: str) -> Store:
    """Returns the store of a local path, or of a gs:// or s3:// URL."""
    if "://" in path and (url_scheme := scheme(path)):  # the first test is the cheaper one
        with _CONNECTING:
            return _remote(url_scheme, access.settings_key(url_scheme), os.getpid())
    return _LOCAL


@cache
def _remote(url_scheme: str, _settings: str, _process: int) -> Store:
    """Connects to an object store. The last two arguments serve only as keys of the cache.

    New settings need a new client, and a forked process must not use its parent's connections.
    """
    from beam_pipeline.storage.remote import RemoteStore

    return RemoteStore(url_scheme)
