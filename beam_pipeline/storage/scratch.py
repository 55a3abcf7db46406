"""Keeps the named values that the steps of one job hand to each other, in memory or in files."""

import os
import pickle
import struct
import tempfile
import uuid
from collections.abc import Sequence
from itertools import accumulate
from pathlib import Path
from typing import Any

from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.access import Access
from beam_pipeline.storage.base import failure

_OFFSET = struct.Struct("<Q")


class Scratch:
    """A job's temporary key-value store.

    Without a folder, the values stay in memory. With one, each name is a file of pickles, which
    any process that sees the folder can read. Pickling a Scratch takes along the values in memory,
    but only the name of a folder.
    """

    def __init__(self, folder: str | None = None) -> None:
        self.folder = folder
        self._in_memory: dict[str, Sequence[Any]] = {}  # the pieces of each name
        self._temporary: tempfile.TemporaryDirectory[str] | None = None

    def __getstate__(self) -> dict[str, Any]:
        # Only the original may delete its temporary folder. `_access` is never read: unpickling it
        # gives a worker the launcher's settings for the bucket.
        return vars(self) | {"_temporary": None, "_access": Access() if self.is_remote else None}

    @property
    def is_remote(self) -> bool:
        """Returns whether the folder is in an object store."""
        return bool(self.folder and paths.scheme(self.folder))

    def spill(self, folder: str | None = None) -> None:
        """Moves the values to `folder`, or to a temporary one, unless they are in files already."""
        if self.folder is not None:
            return
        if folder is None:
            self._temporary = tempfile.TemporaryDirectory(prefix="img2tfrecord-")
            folder = paths.absolute(self._temporary.name)
        store_for(folder).make_folder(folder)
        self.folder = folder
        while self._in_memory:
            name, pieces = self._in_memory.popitem()
            self.put_pieces(name, pieces)

    def close(self) -> None:
        """Deletes all values, and the folder."""
        self._in_memory.clear()
        if self._temporary:
            self._temporary.cleanup()
        elif self.folder:
            store_for(self.folder).remove_tree(self.folder)
        self.folder = self._temporary = None

    def put(self, name: str, value: Any) -> None:
        """Stores a value, in place of any other of this name."""
        self.put_pieces(name, [value])

    def put_pieces(self, name: str, pieces: Sequence[Any]) -> None:
        """Stores several values under one name, such that `get` can load each alone.

        Their file starts with the offset of each piece and of its own end. The pickles follow.
        """
        if self.folder is None:
            self._in_memory[name] = pieces
            return
        pickles = [pickle.dumps(piece, pickle.HIGHEST_PROTOCOL) for piece in pieces]
        header_size = _OFFSET.size * (len(pickles) + 1)
        offsets = accumulate(map(len, pickles), initial=header_size)
        data = b"".join([*map(_OFFSET.pack, offsets), *pickles])
        path = paths.join(self.folder, name)
        if self.is_remote:
            store_for(path).write(path, data)
        else:
            _write_without_syncing(path, data)

    def get(self, name: str, piece: int = 0) -> Any:
        """Returns a stored value, or one of its pieces. A value in memory is not copied."""
        if self.folder is None:
            return self._in_memory[name][piece]
        store, path = store_for(self.folder), paths.join(self.folder, name)
        two_offsets = store.read(path, limit=2 * _OFFSET.size, start=piece * _OFFSET.size)
        (start,), (end,) = _OFFSET.iter_unpack(two_offsets)
        return pickle.loads(store.read(path, limit=end - start, start=start))


def _write_without_syncing(path: str, data: bytes) -> None:
    """Replaces a local file atomically. The store's own `write` would also wait for the disk."""
    draft = Path(f"{path}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(data)
        os.replace(draft, path)
    except OSError as error:
        raise failure("write", path, error) from error
