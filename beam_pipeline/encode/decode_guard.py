"""Keeps one file from crashing, exhausting or stalling the process that converts it.

A valid JPEG or PNG whose header bounds its cost is converted here, since a round trip would cost
a small one as much again. Any other image is converted in a child process, alone.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import cache, partial
from typing import TYPE_CHECKING, Any, TypeVar

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.geometry import Size
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.system.resources import usable_memory
from beam_pipeline.encode.subprocess_pool import Budget, SubprocessPool
from beam_pipeline.images.formats import ARRAY_START, JPEG_START, PNG_START, format_of
from beam_pipeline.images.measure import Measured, measure

if TYPE_CHECKING:  # a launcher whose workers plan the job never loads OpenCV
    from beam_pipeline.images.convert import Converter, StoredImage, WholeImage
    from beam_pipeline.images.decode import Route
    from beam_pipeline.images.masks import Mask
    from beam_pipeline.images.paired import PairedImage

R = TypeVar("R")

_PLAIN_STARTS = (JPEG_START, PNG_START, ARRAY_START)
_PLAIN_FORMATS = ("jpeg", "png", "array")
_PLAIN_FILE_BYTES = 16 << 20
_PLAIN_SAMPLE_BYTES = 160 << 20  # a photo of 26 million pixels, stored at its own size


class DecodeGuard:
    """Runs a Converter's steps, such as `survey` and `convert`, each where it is safe to.

    They raise Rejected for a bad file, and TransientDecodeError if a child process fails
    for a reason that may not be the file's.

    Args:
        pool: The processes to use. By default, this process has a pool of its own.
        trusts: Whether to decode ordinary files here. If not, the children decode all.
    """

    def __init__(self, options: ImageOptions, pool: SubprocessPool | None, trusts: bool) -> None:
        self._options, self._pool = options, pool or _default_pool(os.getpid())
        self._converter = _converter(options, repairs=False)
        self._plain_samples = min(_PLAIN_SAMPLE_BYTES, usable_memory() // 16) if trusts else -1
        self.cut = self._converter.cut

    def survey(self, data: bytes) -> Route:
        """Returns how an image is to be decoded, and at what cost, from its header."""
        if len(data) <= _PLAIN_FILE_BYTES and data.startswith(_PLAIN_STARTS):
            return self._converter.survey(data)  # which calls no decoder
        format_of(data)  # which rejects a file that is no image, without starting a child
        return self._in_child(_survey, data)

    def convert(self, data: bytes, route: Route) -> StoredImage:
        """Decodes an image by its route, and encodes it unless it is stored raw."""
        return self._decode(self._converter.convert, _convert, data, route)

    def measure(self, data: bytes) -> Measured:
        """Returns the size of an upright image, from its header."""
        if format_of(data) in _PLAIN_FORMATS:
            return measure(data)  # which calls no decoder
        return self._in_child(_measure, data)

    def survey_whole(self, data: bytes) -> Route:
        """Does what `survey` does, for an image from which regions are cut."""
        if len(data) <= _PLAIN_FILE_BYTES and data.startswith(_PLAIN_STARTS):
            return self._converter.survey_whole(data)
        format_of(data)
        return self._in_child(_survey_whole, data)

    def decode_whole(self, data: bytes, route: Route) -> WholeImage:
        """Decodes an image from which regions are cut."""
        return self._decode(self._converter.decode_whole, _decode_whole, data, route)

    def _decode(
        self, here: Callable[..., R], in_child: Callable[..., R], data: bytes, route: Route
    ) -> R:
        if (
            route.sample_bytes <= self._plain_samples
            and len(data) <= _PLAIN_FILE_BYTES
            and route.format in _PLAIN_FORMATS
        ):
            try:
                return here(data, route)
            except Rejected:
                raise
            except Exception:  # a flaw to repair, or too little memory: a child tries again
                pass
        return self._in_child(in_child, data, route)

    def read_mask(self, data: bytes) -> Mask:
        """Decodes a mask, with its values as stored."""
        route = self.survey(data)
        is_small = route.sample_bytes <= self._plain_samples and len(data) <= _PLAIN_FILE_BYTES
        if is_small and route.format in ("png", "array"):
            return _read_mask(self._options, data, route)
        return self._in_child(_read_mask, data, route)

    def read_paired(self, data: bytes) -> PairedImage:
        """Decodes a paired image, in its own depth and channels."""
        here = partial(_read_paired, self._options, repairs=False)
        return self._decode(here, _read_paired, data, self.survey_whole(data))

    def describe_paired(self, data: bytes) -> tuple[Size, str, int]:
        """Returns the size, the dtype and the channels of what `read_paired` would give."""
        return self._in_child(_describe_paired, data, self.survey_whole(data))

    def count_bands(self, data: bytes) -> int:
        return self._in_child(_count_bands, data, self.survey_whole(data))

    def _in_child(self, step: Callable[..., Any], data: bytes, route: Route | None = None) -> Any:
        """Runs a step in a child, with limits on time and memory that grow with the image."""
        size = len(data)
        arguments: list[Any] = [self._options, data]
        if route is not None:
            size += min(route.sample_bytes, 2 * limits.MAX_SAMPLE_BYTES)
            arguments.append(route)
        budget = Budget(
            limits.DECODE_SECONDS + int(limits.DECODE_SECONDS_PER_MB * size / 1e6),
            limits.DECODE_BYTES + limits.DECODE_BYTES_PER_BYTE * size,
        )
        return self._pool.call(budget, step, *arguments)


@cache
def _default_pool(pid: int) -> SubprocessPool:
    """Returns a process's default pool. It goes by id, since a fork must not use its parent's."""
    return SubprocessPool()


@cache
def _converter(options: ImageOptions, repairs: bool = True) -> Converter:
    from beam_pipeline.images.convert import Converter

    return Converter(options, repairs)


# What follows runs in the children.


def _survey(options: ImageOptions, data: bytes) -> Route:
    return _converter(options).survey(data)


def _measure(options: ImageOptions, data: bytes) -> Measured:
    return measure(data)


def _survey_whole(options: ImageOptions, data: bytes) -> Route:
    return _converter(options).survey_whole(data)


def _decode_whole(options: ImageOptions, data: bytes, route: Route) -> WholeImage:
    return _converter(options).decode_whole(data, route)


def _read_mask(options: ImageOptions, data: bytes, route: Route) -> Mask:
    from beam_pipeline.images.masks import read_mask

    return read_mask(data)


def _read_paired(
    options: ImageOptions, data: bytes, route: Route, repairs: bool = True
) -> PairedImage:
    from beam_pipeline.images.paired import read_paired

    return read_paired(data, repairs)


def _describe_paired(options: ImageOptions, data: bytes, route: Route) -> tuple[Size, str, int]:
    image = _read_paired(options, data, route)
    return image.size, image.pixels.dtype.name, image.pixels.shape[2]


def _count_bands(options: ImageOptions, data: bytes, route: Route) -> int:
    from beam_pipeline.images.bands import read_bands

    return read_bands(data).values.shape[2]


def _convert(options: ImageOptions, data: bytes, route: Route) -> StoredImage:
    return _converter(options).convert(data, route)
