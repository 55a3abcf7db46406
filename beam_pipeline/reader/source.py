"""Implements `data_source`, which gives records by number in NumPy, without TensorFlow."""

import os
import random
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.util import find_spec
from typing import Any

import numpy as np

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Error, Rejected, UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.options import PathLike, check_flags, check_range
from beam_pipeline.core.views import ViewOptions, plain
from beam_pipeline.dataset.access import IndexedRecords
from beam_pipeline.dataset.arrays import OwnArrays
from beam_pipeline.dataset.casting import Casting
from beam_pipeline.dataset.files import RecordFile, find_record_files, shard_file
from beam_pipeline.dataset.finishing import Finishing
from beam_pipeline.dataset.folder import find_dataset, open_splits
from beam_pipeline.dataset.foreign.arrays import ForeignArrays
from beam_pipeline.dataset.foreign.guessing import FILE_NAME_KEYS
from beam_pipeline.dataset.foreign.scanning import scan
from beam_pipeline.dataset.offsets import StoredOffsets, name_key
from beam_pipeline.dataset.opened_shards import OpenedShards
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.dataset.targets import TORCHVISION, TargetOptions
from beam_pipeline.storage import paths


class DataSource:
    """A sequence of elements. It pickles, and is safe in threads and in forked workers."""

    def __init__(
        self,
        records: IndexedRecords,
        decode: Callable[[bytes, np.random.Generator | None], Any],
        view: ViewOptions,
        seed: int | None,
        description: str,
    ) -> None:
        self._records, self._decode, self._description = records, decode, description
        self._is_random, self._seed, self._epoch = view.is_random, seed, 0

    def __repr__(self) -> str:
        """Returns the same text in every process, since Grain compares it at a checkpoint."""
        return f"data_source({self._description})"

    def __len__(self) -> int:
        return len(self._records)

    def __iter__(self) -> Iterator[Any]:
        return map(self.get, range(len(self)))

    def __getitem__(self, index: int) -> Any:
        return self.get(index)

    def get(self, index: int, rng: np.random.Generator | None = None) -> Any:
        """Returns an element, with a crop and flip drawn from `rng`. Fits Grain's `random_map`."""
        number = self._records.number_of(index)
        if rng is not None and not isinstance(rng, np.random.Generator):
            raise UsageError(f"rng is {quoted(repr(rng))}, but must be a numpy.random.Generator.")
        if rng is None and self._is_random:
            seeded = [self._seed or 0, self._epoch, number]
            rng = np.random.default_rng(random.getrandbits(64) if self._seed is None else seeded)
        record = self._records.read(number)
        try:
            return self._decode(record, rng)
        except Error:
            raise
        except (Rejected, LookupError, TypeError, ValueError, AttributeError) as error:
            cause = str(error)
            if not isinstance(error, Rejected):
                cause = f"it does not fit its features ({error})"
            raise DatasetError(
                printable(f"{self._records.where(number)} is wrong: {cause}.")
            ) from error

    def index(self, filename: str) -> int:
        """Returns the number of the first record with this `filename`."""
        return self._records.find(filename)

    def set_epoch(self, epoch: int) -> None:
        """Sets the epoch, so that with a `seed` each one has crops and flips of its own."""
        check_range("epoch", epoch, 0)
        self._epoch = epoch or 0


def data_source(
    path: PathLike | Sequence[PathLike],
    split: str | Sequence[str] | None = None,
    *,
    as_supervised: bool = False,
    dtype: Any = None,
    scale: bool = False,
    height: int | None = None,
    width: int | None = None,
    resize: str = "stretch",
    flip: bool | Sequence[int] = False,
    seed: int | None = None,
    features: Mapping[str, str] | None = None,
    target: str | None = None,
    box_format: str | None = None,
    max_boxes: int | None = None,
    crop_scale: float | Sequence[float] | None = None,
) -> DataSource:
    """Returns the elements of `load`, as NumPy values that can be asked for in any order.

    `path` is an output folder, with `split` "train" by default. Or it names other tools'
    uncompressed files, which give the elements of `load_records`, by `features`.

    Without a `seed`, crops and flips are drawn from Python's `random`, anew at every access. With
    one, they depend on it, the record and `set_epoch`. The other arguments are those of `load`.
    """
    view = ViewOptions(height, width, resize, flip, crop_scale)
    targets = TargetOptions(as_supervised, target, box_format, max_boxes)
    check_flags(scale=scale)
    seed = plain(seed)
    check_range("seed", seed, 0)
    path_list: Any = path if isinstance(path, list | tuple) else [path]
    patterns = list(map(paths.absolute, path_list))
    dataset = next(filter(None, (find_dataset([pattern]) for pattern in patterns)), None)
    if dataset and (features is not None or len(patterns) > 1):
        raise UsageError(
            f"{printable(paths.shown(dataset.folder))} is an output folder, with its splits and "
            "class numbers. Give it alone and without `features`, or name some of its shards."
        )
    if dataset is None:
        files = find_record_files(patterns)
        casts = dtype is not None or scale
        if split is not None or targets != TargetOptions() or casts or view.moves:
            raise UsageError(
                f"{files[0].name} is read without a manifest, so nothing is known of its splits, "
                "labels or boxes. It takes only features, height and width."
            )
        return _foreign(files, features, view)
    manifest, shards = open_splits(dataset.folder, "train" if split is None else split)
    shard_files = [(shard_file(dataset.folder, manifest, shard), shard) for shard in shards]
    offsets = StoredOffsets(dataset.folder) if names.OFFSETS in manifest.files else None
    records = IndexedRecords(
        shard_files, name_key(manifest), OpenedShards(dataset.folder, shards), offsets
    )
    shaping = Shaping(manifest, view)
    finishing = Finishing(shaping, targets)
    if finishing.trainer == TORCHVISION and not find_spec("torch"):
        raise UsageError("target='torchvision' gives PyTorch's tensors, so it needs torch.")
    casting = Casting.of(dtype, scale or finishing.needs_scaling, manifest.image.bits)
    decode = OwnArrays(shaping, casting, finishing)
    content = f"{len(records)} records, {_digest(shard.checksum for shard in shards)}"
    description = f"{content}, {view}, {casting}, seed={seed}"
    if crop_scale is not None:  # without it, a checkpoint of an earlier release still fits
        description += f", crop_scale={view.crop_scale}"
    return DataSource(records, decode, view, seed, description)


def _foreign(
    files: list[RecordFile], features: Mapping[str, str] | None, view: ViewOptions
) -> DataSource:
    """Returns a source of other tools' files, whose features are inferred from a scan."""
    specs = scan(files, features, None).specs
    key = next((key for key in FILE_NAME_KEYS if key in specs), None)
    records = IndexedRecords([(file, None) for file in files], key)
    content = f"{len(records)} records, {_digest(os.path.basename(file.path) for file in files)}"
    return DataSource(records, ForeignArrays(specs, view), view, None, f"{content}, {view}")


def _digest(texts: Iterator[str]) -> str:
    return f"{zlib.crc32(ascii(list(texts)).encode()):08x}"
