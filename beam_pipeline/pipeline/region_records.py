"""Encodes a shard's tiles or crops image by image, and gives their records in the shard's order.

The shard mixes the regions of many images. In order to decode each only once, the records wait in
a temporary file on the worker, which has no name and so cannot be left behind.
"""

import base64
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from tempfile import SpooledTemporaryFile, gettempdir
from typing import Any, NamedTuple

import numpy as np

from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.encode.fetch import FetchedRow, sharing_files
from beam_pipeline.encode.tally import Tally
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.records.framing import Records, frame_of
from beam_pipeline.records.ledger import ROW_DIGEST
from beam_pipeline.storage.base import failure

_BYTES_IN_MEMORY = 32 << 20  # a larger shard waits on the disk
_TASK_BYTES, _TASK_ROWS = 1 << 20, 64  # of the images that one thread takes at a time
_BATCH_BYTES, _BATCH_ROWS = 4 << 20, 1024


class _Waiting(NamedTuple):
    """A record in the temporary file."""

    start: int
    size: int  # with its frame
    digest: bytes  # its entry in the ledger


class ImageRows(NamedTuple):
    """An image's files, with the positions of its rows in the shard."""

    fetched: FetchedRow
    positions: list[int]


class RegionRecords:
    """Holds the records of a shard's rows. Call `encode` for every task, and then `take`.

    Args:
        rows: The shard's rows, in the order of its records.
        folder: Where the temporary file lies, or None for the system's own folder.
    """

    def __init__(self, rows: Sequence[CheckedRow], encoder: Encoder, folder: str | None) -> None:
        self._rows, self._encoder, self._folder = rows, encoder, folder
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY, dir=folder)  # noqa: SIM115
        self._lock = threading.Lock()
        self._outcomes: list[Any] = [None] * len(rows)  # a _Waiting, or the row's rejection
        self._totals = Tally()  # all that a tally holds, but for what it holds of each row
        self._next_row = 0

    def close(self) -> None:
        self._file.close()

    def tasks(
        self, fetch_all: Callable[[list[CheckedRow]], Iterable[FetchedRow]]
    ) -> Iterator[list[ImageRows]]:
        """Reads each image once, and yields a few at a time."""
        by_image: dict[Any, list[int]] = {}
        for position, row in enumerate(self._rows):
            key = position if row.problem else tuple(ref and ref.path for ref in row.media)
            by_image.setdefault(key, []).append(position)
        files = fetch_all([self._rows[positions[0]] for positions in by_image.values()])
        task: list[ImageRows] = []
        size = count = 0
        for image in map(ImageRows, files, by_image.values()):
            task.append(image)
            size += sum(len(file.data) for file in image.fetched.files)
            count += len(image.positions)
            if size >= _TASK_BYTES or count >= _TASK_ROWS:
                yield task
                task, size, count = [], 0, 0
        if task:
            yield task

    def encode(self, task: list[ImageRows]) -> Tally:
        """Encodes the rows of some images, and returns their tally. Threads may share the work."""
        rows = (
            one
            for fetched, positions in task
            for one in sharing_files(fetched, (self._rows[position] for position in positions))
        )
        waiting = deque(position for image in task for position in image.positions)
        total = Tally()
        for batch in self._encoder.batches(rows):
            records, tally = self._encoder.encode(batch)
            self._keep([waiting.popleft() for _ in batch], records, tally)
            total.add(tally)
        return total

    def add_to_totals(self, tally: Tally) -> None:
        """Takes the result of `encode`. The tasks' order decides which images a warning names."""
        tally.records, tally.rejected, tally.row_digests = 0, [], []
        self._totals.add(tally)

    def _keep(self, positions: list[int], records: Records, tally: Tally) -> None:
        with self._lock:
            try:
                offset = self._file.seek(0, 2)
                self._file.write(records.data)
            except OSError as error:
                raise failure("write", self._folder or gettempdir(), error) from error
        digests = np.frombuffer(b"".join(map(base64.b64decode, tally.row_digests)), ROW_DIGEST)
        stored = zip(map(frame_of, records.spans), digests, strict=True)
        rejected = deque(tally.rejected)
        for position in positions:
            if rejected and rejected[0]["id"] == self._rows[position].id:
                self._outcomes[position] = rejected.popleft()
            else:
                (start, end), digest = next(stored)
                self._outcomes[position] = _Waiting(offset + start, end - start, digest.tobytes())

    def take(self, count: int) -> Iterator[tuple[Records, Tally]]:
        """Yields the next `count` rows in batches. The shard's last batch has the totals."""
        end = self._next_row + count
        while self._next_row < end:
            tally, waiting, size = Tally(), [], 0
            while self._next_row < end and size < _BATCH_BYTES and tally.rows < _BATCH_ROWS:
                outcome = self._outcomes[self._next_row]
                self._next_row += 1
                if isinstance(outcome, _Waiting):
                    waiting.append(outcome)
                    size += outcome.size
                    tally.records += 1
                else:
                    tally.rejected.append(outcome)
            tally.row_digests = [base64.b64encode(b"".join(one.digest for one in waiting)).decode()]
            if self._next_row == len(self._rows):
                tally.add(self._totals)
            yield Records.of_frames(list(map(self._read, waiting))), tally

    def _read(self, record: _Waiting) -> bytes:
        self._file.seek(record.start)
        return self._file.read(record.size)
