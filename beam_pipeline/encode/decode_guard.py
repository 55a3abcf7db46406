"""Keeps one file from crashing, exhausting or stalling the process that converts it.

A sound JPEG or PNG whose header bounds its cost is converted here, since a round trip would cost
a small one as much again. Any other image is converted in a child process, alone.
"""

import os
from collections.abc import Callable
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.parallel import usable_memory
from beam_pipeline.encode.subprocess_pool import Budget, SubprocessPool
from beam_pipeline.images.convert import Converter, StoredImage
from beam_pipeline.images.decode import Route
from beam_pipeline.images.formats import JPEG_START, PNG_START, format_of

if TYPE_CHECKING:
    from beam_pipeline.images.masks import Mask

_PLAIN_STARTS = (JPEG_START, PNG_START)
_PLAIN_FILE_BYTES = 16 << 20
_PLAIN_SAMPLE_BYTES = 160 << 20  # a photo of 26 million pixels, stored at its own size


class DecodeGuard:
    """A Converter's three steps. `survey` and `convert` raise Rejected or NoVerdict."""

    def __init__(
        self, options: ImageOptions, children: SubprocessPool | None, trusts: bool
    ) -> None:
        """Without `children`, those of this process serve. Unless it `trusts`, they decode all."""
        self._options, self._children = options, children or _children_of(os.getpid())
        self._converter = Converter(options, repairs=False)
        self._plain_samples = min(_PLAIN_SAMPLE_BYTES, usable_memory() // 16) if trusts else -1
        self.fill = self._converter.fill

    def survey(self, data: bytes) -> Route:
        if len(data) <= _PLAIN_FILE_BYTES and data.startswith(_PLAIN_STARTS):
            return self._converter.survey(data)  # which calls no decoder
        format_of(data)  # what is no image needs no child
        return self._in_child(_survey, data)

    def convert(self, data: bytes, route: Route) -> StoredImage:
        if (
            route.sample_bytes <= self._plain_samples
            and len(data) <= _PLAIN_FILE_BYTES
            and route.format in ("jpeg", "png")
        ):
            try:
                return self._converter.convert(data, route)
            except Rejected:
                raise
            except Exception:  # a flaw to repair, or too little memory
                pass
        return self._in_child(_convert, data, route)

    def read_mask(self, data: bytes) -> "Mask":
        route = self.survey(data)
        is_small = route.sample_bytes <= self._plain_samples and len(data) <= _PLAIN_FILE_BYTES
        if is_small and route.format == "png":
            return _read_mask(self._options, data, route)
        return self._in_child(_read_mask, data, route)

    def _in_child(self, step: Callable[..., Any], data: bytes, *route: Route) -> Any:
        size = len(data) + sum(min(r.sample_bytes, 2 * limits.MAX_SAMPLE_BYTES) for r in route)
        budget = Budget(
            limits.DECODE_SECONDS + int(limits.DECODE_SECONDS_PER_MB * size / 1e6),
            limits.DECODE_BYTES + limits.DECODE_BYTES_PER_BYTE * size,
        )
        return self._children.call(budget, step, self._options, data, *route)


@cache
def _children_of(pid: int) -> SubprocessPool:
    """A forked process must not share its parent's."""
    return SubprocessPool()


_converter = cache(Converter)


def _survey(options: ImageOptions, data: bytes) -> Route:
    return _converter(options).survey(data)


def _read_mask(options: ImageOptions, data: bytes, route: Route) -> "Mask":
    from beam_pipeline.images.masks import read_mask

    return read_mask(data)


def _convert(options: ImageOptions, data: bytes, route: Route) -> StoredImage:
    """Resized here, so that no more than the record's bytes go back."""
    converter = _converter(options)
    picture = converter.convert(data, route)
    if picture.format != "raw":
        return picture
    converter.fill(picture, room := np.empty(picture.num_bytes, np.uint8))
    return picture._replace(content=room)
