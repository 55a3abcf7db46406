"""Checks that all settings share, and the settings for images."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion

PathLike: TypeAlias = str | os.PathLike[str]

RESIZE_MODES = ("stretch", "crop", "pad", "fit")
INTERPOLATIONS = ("auto", "linear", "area", "cubic", "nearest")
COLORS = ("rgb", "gray", "bgr")
ENCODINGS = ("auto", "raw", "jpeg", "png")


def check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    if value is not None and value not in choices:
        raise UsageError(
            f"{option} is {quoted(value)}, but must be one of {listed(choices)}."
            + suggestion(str(value), choices)
        )


def check_range(option: str, value: int | None, low: int, high: int | None = None) -> None:
    if value is None:
        return
    if not isinstance(value, int) or value < low or (high is not None and value > high):
        bounds = f"from {low}" + (" up" if high is None else f" to {high}")
        raise UsageError(f"{option} is {quoted(repr(value))}, but must be a whole number {bounds}.")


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

    @property
    def channels(self) -> int:
        return 1 if self.color == "gray" else 3
