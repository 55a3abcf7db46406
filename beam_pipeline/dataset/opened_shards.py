"""Checks that the shards that a reader opened are still in place, while their dataset changes.

Publishing removes the manifest before it replaces or removes a shard, so the shards are always as
the manifest lists them. While there is none, the journal of the publishing job says which files
it moves, and holds the manifest to come.
"""

import json
from collections.abc import Iterable
from contextlib import suppress

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError
from beam_pipeline.core.manifest import Shard
from beam_pipeline.core.messages import printable
from beam_pipeline.core.typed_json import typed
from beam_pipeline.storage import paths, store_for

# The files that can say which shards are in place. The first that exists decides. The manifest
# comes again at the end, since publishing may finish while the others are tried.
_LISTINGS = (
    names.MANIFEST,
    f"{names.COMMIT}/{names.JOURNAL}",
    f"{names.WORK}/{names.JOURNAL}",
    names.MANIFEST,
)


class OpenedShards:
    """The shards that a reader uses, as the manifest listed them when it was opened."""

    def __init__(self, folder: str, shards: Iterable[Shard]) -> None:
        self.shards = frozenset(shards)
        self.listing_paths = [paths.join(folder, name) for name in _LISTINGS]
        self.message = (
            f"A shard of {printable(paths.shown(folder))} was replaced or removed while it was "
            "being read, as by --overwrite or --sync. Open the dataset again."
        )
        self._accepted: bytes | None = None  # spares parsing the same listing for every shard

    def check(self) -> bytes:
        """Returns the listing which shows that all the shards are in place. Raises DatasetError.

        Call it after a shard was opened or read, to be sure of what that gave.
        """
        listing = self._read_listing()
        if listing != self._accepted:
            if not self.shards <= _shards_in_place(listing):
                raise DatasetError(self.message)
            self._accepted = listing
        return listing

    def _read_listing(self) -> bytes:
        for path in self.listing_paths:
            with suppress(FileNotFoundError):
                return store_for(path).read(path)
        raise DatasetError(self.message)


def _shards_in_place(listing: bytes) -> set[Shard]:
    """Returns the shards that a manifest lists, or those that a journal leaves as they are."""
    try:
        manifest, moved = json.loads(listing), {}
        if "moves" in manifest:
            manifest, moved = json.loads(manifest["manifest"]), manifest["moves"]
        entries = [entry for split in manifest["splits"].values() for entry in split["shards"]]
        return {shard for shard in typed(entries, list[Shard]) if shard.file not in moved}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return set()  # it is damaged, or another program's
