"""Checks that all settings share, and the settings for images."""

import math
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, TypeAlias

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion

PathLike: TypeAlias = str | os.PathLike[str]

RESIZE_MODES = ("stretch", "crop", "pad", "fit")
INTERPOLATIONS = ("auto", "linear", "area", "cubic", "nearest")
COLORS = ("rgb", "gray", "bgr")
ENCODINGS = ("auto", "raw", "jpeg", "png")
_UNLISTED_DEFAULTS = {"bits": 8, "value_range": None, "strip_metadata": False}


def check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(
            f"{option} is {quoted(value)}, but must be one of {listed(choices, 20)}."
            + suggestion(str(value), choices)
        )


def check_range(option: str, value: int | None, low: int, high: int | None = None) -> None:
    if value is None:
        return
    if not isinstance(value, int) or value < low or (high is not None and value > high):
        bounds = f"from {low}" + (" up" if high is None else f" to {high}")
        raise UsageError(f"{option} is {quoted(repr(value))}, but must be a whole number {bounds}.")


def check_flags(**flags: Any) -> None:
    for option, value in flags.items():
        if getattr(value, "ndim", 0) or value not in (True, False, None):
            raise UsageError(f"{option} is {quoted(repr(value))}, but must be True or False.")


def check_type(option: str, value: Any, kind: type, cure: str = "") -> None:
    if not isinstance(value, kind):
        raise UsageError(
            f"{option} is {quoted(repr(value))}, but must be {kind.__name__}(...).{cure}"
        )


@dataclass(frozen=True, kw_only=True)
class ImageOptions:
    """What to store for each image."""

    height: int | None = None
    width: int | None = None
    resize: str = "stretch"
    interpolation: str = "auto"
    color: str = "rgb"
    encoding: str = "auto"
    quality: int = 95
    bits: int = 8
    value_range: tuple[float, float] | None = None
    strip_metadata: bool = False

    def __post_init__(self) -> None:
        check_range("--height", self.height, 1, limits.MAX_SIDE)
        check_range("--width", self.width, 1, limits.MAX_SIDE)
        check_range("--quality", self.quality, 1, 100)
        check_choice("--resize", self.resize, RESIZE_MODES)
        check_choice("--interpolation", self.interpolation, INTERPOLATIONS)
        check_choice("--color", self.color, COLORS)
        check_choice("--encoding", self.encoding, ENCODINGS)
        if (self.height is None) != (self.width is None):
            raise UsageError(
                "--height and --width go together. To keep the ratio, give both with --resize fit."
            )
        if self.height is None and (self.resize, self.interpolation) != ("stretch", "auto"):
            raise UsageError("--resize and --interpolation need --height and --width.")
        if (self.height or 0) * (self.width or 0) > limits.MAX_PIXELS:
            raise UsageError(f"--height × --width is over {limits.MAX_PIXELS:,} pixels.")
        if self.color == "bgr" and self.encoding in ("jpeg", "png"):
            raise UsageError(
                f"--color bgr is for raw pixels, and cannot go with --encoding {self.encoding}."
            )
        if not isinstance(self.bits, int) or self.bits not in (8, 16):
            raise UsageError(f"--bits is {quoted(repr(self.bits))}, but must be 8 or 16.")
        if self.bits == 16 and self.encoding == "jpeg":
            raise UsageError("A JPEG holds 8 bits, so --bits 16 needs --encoding raw or png.")
        if self.value_range is not None:
            object.__setattr__(self, "value_range", _value_range(self.value_range))

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3


def _value_range(given: Any) -> tuple[float, float]:
    try:
        low, high = map(float, given.split(",") if isinstance(given, str) else given)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(
            f"--value-range is {quoted(given)}, but must be two numbers with the lower first, "
            "such as 0,4095."
        )
    return low, high


def image_settings(image: ImageOptions) -> dict[str, Any]:
    """As JSON holds them.

    Some are left out at their defaults: a shard's fingerprint is a digest of these,
    and a dataset that was written before those options existed must still be recognised.
    """
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(image).items()
        if (name, value) not in _UNLISTED_DEFAULTS.items()
    }
