"""Finds from a few rows what the records' features must declare of their images.

That is the number of bands for `--bands all`, and the type, channels and scale of each --pair.
A row that differs from what is found here is rejected when it is converted.
"""

import math
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from beam_pipeline.core.errors import JobError, Rejected, UsageError
from beam_pipeline.core.geometry import Scale, Size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, printable, quoted
from beam_pipeline.core.options import ALL_BANDS, ImageOptions
from beam_pipeline.core.user_functions import UserFunction
from beam_pipeline.encode.decode_guard import DecodeGuard
from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.subprocess_pool import SubprocessPool, TransientDecodeError
from beam_pipeline.encode.user_decode import with_user_decoding
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.pairs import Pair
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.fetching import fetch_sample
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.listing.listing import Listing

T = TypeVar("T")
_SAMPLED_ROWS = 7


def with_image_types(
    config: Config, listing: Listing, pool: SubprocessPool, base: Manifest | None
) -> tuple[ImageOptions, Catalog]:
    """Returns the image options and the catalog with those facts. A base dataset's own hold."""
    image, catalog = config.image, listing.catalog
    sample = _Sample(listing, pool, config.functions["decode"])
    summary = []
    if image.bands == ALL_BANDS and image.band_count is None:
        count = (base and base.image.band_count) or sample.band_count()
        image = replace(image, band_count=count)
        summary.append(f"The images have {counted(count, 'band')}.")

    fields = list(catalog.schema.fields)
    for position, field in enumerate(fields):
        if isinstance(field, Pair):
            facts = _stored_facts(field, base) or sample.pair_facts(field)
            fields[position] = field = field.with_type(**facts, interpolation=image.interpolation)
            summary.append(_described(field))
    schema = replace(catalog.schema, fields=tuple(fields))
    return image, replace(
        catalog, schema=schema, source_summary=(*catalog.source_summary, *summary)
    )


def _stored_facts(pair: Pair, base: Manifest | None) -> dict[str, Any] | None:
    for spec in base.features.values() if base else ():
        if base and spec.pair_name == pair.name:
            return {"dtype": spec.dtype, "channels": spec.shape[2], "scale": base.pairs[pair.name]}
    return None


def _described(pair: Pair) -> str:
    x, y = (f"{times / over:.4g}" for times, over in pair.scale)
    scale = f"{x} times as wide and {y} times as high as" if x != y else f"{x} times the size of"
    relation = "of the same size as" if x == y == "1" else scale
    channels = counted(pair.channels, "channel")
    return f"{quoted(pair.name)} has {channels} of {pair.dtype}, and is {relation} its image."


class _Sample:
    """A few usable rows, whose files are decoded in child processes."""

    def __init__(self, listing: Listing, pool: SubprocessPool, decode: UserFunction | None) -> None:
        self._listing, self._decode = listing, decode
        self._guard = DecodeGuard(ImageOptions(), pool, trusts=False)
        self._first_fault = ""

    def band_count(self) -> int:
        counts = self._facts(lambda row: self._guard.count_bands(row.files[0].data))
        return self._commonest(counts, "--bands all")

    def pair_facts(self, pair: Pair) -> dict[str, Any]:
        number = self._listing.catalog.schema.media_fields.index(pair)

        def facts_of(row: FetchedRow) -> tuple[str, int, Scale]:
            file = row.files[number]
            try:
                size, dtype, channels = self._guard.describe_paired(file.data)
            except Rejected as reason:
                raise pair.rejection(file.path, reason) from None
            return dtype, channels, _scale_of(size, self._guard.measure(row.files[0].data).size)

        found, option = list(self._facts(facts_of)), f"--pair {printable(pair.name)}"
        dtype, scale = (self._commonest((one[at] for one in found), option) for at in (0, 2))
        counts = [channels for own_dtype, channels, _ in found if own_dtype == dtype]
        # A gray file can be stored as RGB, but not the other way round.
        channels = 3 if set(counts) == {1, 3} else self._commonest(counts, option)
        return {"dtype": dtype, "channels": channels, "scale": scale}

    def _facts(self, facts_of: Any) -> Iterator[Any]:
        listing = self._listing
        rows = listing.one_row_of_each_image(np.flatnonzero(~listing.is_rejected))
        sample = rows[evenly_spaced(len(rows), _SAMPLED_ROWS)].tolist()
        for fetched in fetch_sample(listing, sample):
            try:
                if fetched.rejection:
                    raise fetched.rejection
                yield facts_of(with_user_decoding(fetched, self._decode))
            except Rejected as reason:
                fault = f" For {quoted(fetched.row.filename)}: {printable(str(reason))}."
                self._first_fault = self._first_fault or fault
            except TransientDecodeError as cause:
                raise JobError(printable(f"Cannot read {fetched.row.path}: {cause}.")) from None

    def _commonest(self, values: Iterable[T], option: str) -> T:
        with suppress(IndexError):
            return Counter(values).most_common(1)[0][0]
        raise UsageError(f"{option}: none of the sampled rows can be read.{self._first_fault}")


def _scale_of(size: Size, main_size: Size) -> Scale:
    """Returns a whole factor or its inverse if one fits both sides, or else the exact ratios."""
    sides = list(zip(size, main_size, strict=True))
    up, down = max(1, size[0] // main_size[0]), max(1, main_size[0] // size[0])
    if all(side // up == main_side for side, main_side in sides):
        return (up, 1), (up, 1)
    if all(main_side // down == side for side, main_side in sides):
        return (1, down), (1, down)
    x, y = ((a // math.gcd(a, b), b // math.gcd(a, b)) for a, b in sides)
    return x, y
