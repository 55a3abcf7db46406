"""OUTPUT/.work: all unfinished work. Only the launcher makes its folders.

jobs/TOKEN.json       the JobSpec; a step whose job file is gone has nothing left to do
rows/SHARD.json       each shard's rows
rows/SHARD.members    where its images and masks lie, if they are within larger files
rows/SHARD.edit       what --sync replaces and removes in the published shard of that name
rows/SHARD.marks      the ledger's section of a shard that stays, where the ledger lacks it
aside/                the spool: copies of images that cannot be read by range
data/UUID             records, under names that no two attempts share; with their .idx and .marks
runs/SHARD@A-B.json   receipts for parts of a shard
done/SHARD.json       receipts for whole shards
SHARD.begun           the mark of an attempt; the next one trusts no image of that shard
plan-TOKEN/           the source's partitions, while a cluster plans
commit.json           the journal of the steps that publish the new dataset
running.json          the marker of a live job, where a lock cannot be had

A sync that replaces shards publishes from OUTPUT/.commit, which has only data/ and commit.json.
"""

import json
import uuid
from dataclasses import dataclass, field
from functools import lru_cache

from beam_pipeline.core import names
from beam_pipeline.core.errors import Error
from beam_pipeline.core.messages import printable
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.system.files import is_link
from beam_pipeline.core.typed_json import to_json, typed
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.output.receipts import Receipt, dump_receipt, read_receipts
from beam_pipeline.plan.spec import JobSpec
from beam_pipeline.plan.update.shard_edits import ShardEdit
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.access import Access
from beam_pipeline.storage.archives.location_column import LocationColumn
from beam_pipeline.storage.base import Store

FOLDERS = ("jobs", "rows", "data", "runs", "done")
SPOOL = "aside"
BEGUN = ".begun"
ROW_DIGESTS = ".marks"
EDIT = ".edit"
MARKER = "running.json"
STORE_THREADS = 16


@dataclass(frozen=True)
class Workspace:
    """The paths and files of one output folder's unfinished work."""

    output: str
    folder: str = names.WORK

    @property
    def staging(self) -> "Workspace":
        """The place from which edited shards are published.

        Once one has replaced its old shard, the waiting files are the only way to a whole dataset.
        So they do not wait in .work, which anybody may delete.
        """
        return Workspace(self.output, names.COMMIT)

    def has_journal(self) -> bool:
        """Returns whether publishing has begun, and not ended."""
        return any(self.store.info(one.path(names.JOURNAL)) for one in (self, self.staging))

    @property
    def store(self) -> Store:
        return store_for(self.output)

    def final(self, name: str) -> str:
        """Returns the path that a file has in the finished dataset."""
        return f"{self.output}/{name}"

    def path(self, *parts: str) -> str:
        return "/".join((self.output, self.folder, *parts))

    def places(self, receipt: Receipt, has_index: bool) -> tuple[str, str | None]:
        """Returns the paths of a receipt's shard and of its index."""
        path, index = self.final(receipt.shard), self.final(names.index_name(receipt.shard))
        if receipt.file:
            path, index = self.path("data", receipt.file), self.path("data", f"{receipt.file}.idx")
        return path, index if has_index else None

    def refuse_links(self, error: type[Error], indexes: bool = False) -> None:
        """Raises `error` if a folder whose files are deleted or replaced leads out of OUTPUT."""
        folders = [self.path(), *map(self.path, (*FOLDERS, SPOOL))]
        folders += [self.staging.path(), self.staging.path("data")]
        if indexes:
            folders.append(self.final(names.INDEX_FOLDER))
        for folder in folders:
            if not self.store.remote and is_link(folder):
                raise error(
                    f"{printable(paths.shown(folder))} is a link, and img2tfrecord changes no "
                    "file outside OUTPUT. Remove the link, or choose another OUTPUT."
                )

    def remove_all(self) -> None:
        """Removes all unfinished work. The lock's marker goes last, with .work."""
        self.store.remove_tree(self.staging.path())
        self.store.remove_tree(self.path())

    def files(self, folder: str) -> list[str]:
        return self.store.children(self.path(folder))[1]

    def rows(self, shard: str, split: str) -> RowBatch:
        return RowBatch.from_json(self.store.read(self.path("rows", f"{shard}.json")), split)

    def edit(self, shard: str) -> ShardEdit:
        return ShardEdit.from_json(self.store.read(self.path("rows", shard + EDIT)))

    def locations(self, shard: str) -> LocationColumn:
        """Returns where a shard's files lie: all rows' for one media field after another's."""
        return LocationColumn.from_bytes(self.store.read(self.path("rows", f"{shard}.members")))

    def is_done(self, shard: str) -> bool:
        return self.store.info(self.path("done", f"{shard}.json")) is not None

    def done(self) -> set[str]:
        return {name.removesuffix(".json") for name in self.files("done") if name.endswith(".json")}

    def count_begun(self) -> int:
        """Returns how many shards have had their first attempt."""
        return sum(name.endswith(BEGUN) for name in self.store.children(self.path())[1])

    def keep(self, receipt: Receipt, whole: bool) -> None:
        """Writes the receipt of a whole shard, or of a run of its rows."""
        part = f"{receipt.shard}@{receipt.start}-{receipt.end}"
        path = self.path("done", receipt.shard) if whole else self.path("runs", part)
        self.store.write(f"{path}.json", dump_receipt(receipt))

    def committed_receipts(self) -> list[Receipt]:
        path = self.final(names.RECEIPTS)
        lines = self.store.read(path).splitlines() if self.store.info(path) else []
        return [receipt for receipt in read_receipts(lines) if receipt.file is None]

    def receipts(self, folder: str, prefix: str = "") -> list[Receipt]:
        files = [n for n in self.store.infos(self.path(folder), prefix) if n.endswith(".json")]
        texts = ordered_map(self.store.read, [self.path(folder, n) for n in files], STORE_THREADS)
        return list(read_receipts(list(texts)))


@dataclass(frozen=True)
class Job:
    """A handle on a job. It is all that the Beam graph holds, whatever the data's size."""

    work: Workspace
    token: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    access: Access = field(default_factory=Access, compare=False, repr=False)

    def submit(self, spec: JobSpec) -> "Job":
        self.work.store.write(self.file, to_json(spec))
        return self

    @property
    def file(self) -> str:
        return self.work.path("jobs", f"{self.token}.json")

    @property
    def spec(self) -> JobSpec:
        return _load_spec(self.file)

    def is_open(self) -> bool:
        """Returns False once the job has committed, or another has taken over its output."""
        return self.work.store.info(self.file) is not None


@lru_cache(maxsize=4)
def _load_spec(path: str) -> JobSpec:
    return typed(json.loads(store_for(path).read(path)), JobSpec)
