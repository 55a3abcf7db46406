"""Defines ImageOptions, and the checks by which every class of options validates its values."""

import math
import os
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted, suggestion
from beam_pipeline.core.regions import parse_percent, parse_tile

PathLike: TypeAlias = str | os.PathLike[str]

RESIZE_MODES = ("stretch", "crop", "pad", "fit")
INTERPOLATIONS = ("auto", "linear", "area", "cubic", "nearest")
COLORS = ("rgb", "gray", "bgr")
ENCODINGS = ("auto", "raw", "jpeg", "png")
# These options came after the first release. See `image_settings`.
_OMITTED_DEFAULTS = {
    "bits": 8,
    "value_range": None,
    "strip_metadata": False,
    "tile": None,
    "overlap": 0,
    "min_visible": "25%",
    "crop_boxes": False,
    "margin": "0%",
    "bands": None,
    "band_count": None,
}
ALL_BANDS = "all"


def check_choice(option: str, value: str | None, choices: Sequence[str]) -> None:
    """Raises UsageError unless an option's value is None or one of `choices`."""
    if value is not None and value not in choices:
        raise UsageError(
            f"{option} is {quoted(value)}, but must be one of {listed(choices, 20)}."
            + suggestion(str(value), choices)
        )


def check_range(option: str, value: int | None, low: int, high: int | None = None) -> None:
    """Raises UsageError unless an option's value is None or an int from `low` to `high`."""
    if value is None:
        return
    if not isinstance(value, int) or value < low or (high is not None and value > high):
        bounds = f"from {low}" + (" up" if high is None else f" to {high}")
        raise UsageError(f"{option} is {quoted(repr(value))}, but must be a whole number {bounds}.")


def check_flags(**flags: Any) -> None:
    """Raises UsageError unless each keyword argument is True, False or None."""
    for option, value in flags.items():
        is_array = getattr(value, "ndim", 0)  # which cannot be compared with `in`
        if is_array or value not in (True, False, None):
            raise UsageError(f"{option} is {quoted(repr(value))}, but must be True or False.")


def check_type(option: str, value: Any, kind: type) -> None:
    """Raises UsageError unless an option's value is a `kind`."""
    if not isinstance(value, kind):
        raise UsageError(f"{option} is {quoted(repr(value))}, but must be {kind.__name__}(...).")


@dataclass(frozen=True, kw_only=True)
class ImageOptions:
    """The options that say what to store for each image.

    Attributes:
        height: The stored height, which goes with `width`. None keeps each image's size.
        width: The stored width.
        resize: How an image gets that size: stretch, crop, pad, or fit within it.
        interpolation: The resampling filter: auto, linear, area, cubic or nearest.
        color: rgb, gray, or bgr for raw pixels.
        encoding: raw, jpeg, png, or auto, which keeps a file's own bytes if they fit.
        quality: The quality of a JPEG that is encoded anew, from 1 to 100.
        bits: The bits of each sample: 8, 16 for raw pixels or PNG, or 32 for raw floats.
        value_range: The values that become black and white in an image of high bit depth.
        strip_metadata: Whether to remove EXIF, XMP and trailers from a file that is passed through.
        tile: The side of square tiles, or "HxW", to store a record for each tile of an image.
        overlap: The pixels that neighbouring tiles share.
        min_visible: The share of a box that must lie in a tile, for that to keep the box.
        crop_boxes: Whether to store a record for each box of an image.
        margin: The share of a box's width and height that its crop adds on each side.
        bands: "all", or the numbers of the bands to store, from 1. They are stored as numbers,
            without any colour model or alpha. 32 bits imply "all".
    """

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
    tile: int | str | tuple[int, int] | None = None
    overlap: int = 0
    min_visible: str | float = "25%"
    crop_boxes: bool = False
    margin: str | float = "0%"
    bands: str | Sequence[int] | None = None
    # This is no option. Planning sets it to the number of bands that "all" stands for.
    band_count: int | None = field(default=None, repr=False)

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
        if not isinstance(self.bits, int) or self.bits not in (8, 16, 32):
            raise UsageError(f"--bits is {quoted(repr(self.bits))}, but must be 8, 16 or 32.")
        if self.bits == 16 and self.encoding == "jpeg":
            raise UsageError("A JPEG holds 8 bits, so --bits 16 needs --encoding raw or png.")
        if self.value_range is not None:  # it may have been given as text, or as a list
            object.__setattr__(self, "value_range", _parse_value_range(self.value_range))
        self._check_regions()
        self._check_bands()

    def _check_bands(self) -> None:
        """Checks --bands and --bits 32, and gives the former the form that a manifest holds."""
        if self.bands is None and self.bits != 32:
            return
        option = "--bits 32" if self.bands is None else "--bands"
        object.__setattr__(self, "bands", _parse_bands(self.bands))
        check_range("band_count", self.band_count, 1)
        if self.color != "rgb":
            raise UsageError(
                f"{option} stores bands as they are, so it cannot go with --color {self.color}. "
                "Choose bands by number, as in --bands 1."
            )
        if self.bits == 32 and self.value_range:
            raise UsageError("--bits 32 keeps the values, so it cannot go with --value-range.")
        if self.needs_raw and self.encoding in ("jpeg", "png"):
            what = "floats" if self.bits == 32 else f"{self.channels} bands"
            raise UsageError(f"A {self.encoding.upper()} cannot hold {what}. Leave out --encoding.")

    def _check_regions(self) -> None:
        """Checks the options of tiles and crops, and gives each the form that a manifest holds."""
        check_range("--overlap", self.overlap, 0)
        check_flags(crop_boxes=self.crop_boxes)
        visible = parse_percent("--min-visible", self.min_visible, 100)
        margin = parse_percent("--margin", self.margin, limits.MAX_MARGIN_PERCENT)
        object.__setattr__(self, "min_visible", f"{visible:g}%")
        object.__setattr__(self, "margin", f"{margin:g}%")
        object.__setattr__(self, "crop_boxes", bool(self.crop_boxes))
        if margin and not self.crop_boxes:
            raise UsageError("--margin needs --crop-boxes.")
        if self.tile is None:
            if self.overlap or self.min_visible != _OMITTED_DEFAULTS["min_visible"]:
                raise UsageError("--overlap and --min-visible need --tile.")
            return
        if self.crop_boxes:
            raise UsageError("Give --tile or --crop-boxes, not both.")
        height, width = parse_tile(self.tile)
        object.__setattr__(self, "tile", height if height == width else f"{height}x{width}")
        if height * width > limits.MAX_PIXELS:
            raise UsageError(f"--tile is over {limits.MAX_PIXELS:,} pixels.")
        most = min(height, width) * limits.MAX_OVERLAP_PERCENT // 100
        if self.overlap > most:
            raise UsageError(
                f"--overlap is {self.overlap:,}, but the limit is {limits.MAX_OVERLAP_PERCENT}% of "
                f"the tile's side, {most:,} pixels, where each pixel is in 100 tiles already."
            )

    @property
    def cuts(self) -> bool:
        """Whether an image gives a record for each tile, or for each box."""
        return self.tile is not None or self.crop_boxes

    @property
    def tile_sides(self) -> tuple[int, int]:
        """The height and the width of --tile, which must be given."""
        return parse_tile(self.tile)

    @property
    def visible_share(self) -> float:
        """--min-visible as a fraction."""
        return float(str(self.min_visible).removesuffix("%")) / 100

    @property
    def margin_share(self) -> float:
        """--margin as a fraction."""
        return float(str(self.margin).removesuffix("%")) / 100

    @property
    def channels(self) -> int:
        if self.bands:
            return len(self.band_numbers) or self.band_count or 3
        return 1 if self.color == "gray" else 3

    @property
    def band_numbers(self) -> tuple[int, ...]:
        """The bands that --bands names; none for "all"."""
        if self.bands in (None, ALL_BANDS):
            return ()
        return tuple(map(int, str(self.bands).split(",")))

    @property
    def dtype(self) -> str:
        return "float32" if self.bits == 32 else f"uint{self.bits}"

    def stored_encoding(self, file_format: str) -> str:
        """Returns the encoding in which a file of this format is stored: raw, jpeg or png."""
        if self.encoding != "auto":
            return self.encoding
        return "jpeg" if file_format == "jpeg" else "png"

    @property
    def needs_raw(self) -> bool:
        """Whether no image file that TensorFlow decodes could hold the pixels."""
        return self.bits == 32 or self.channels not in (1, 3)


def _parse_bands(value: Any) -> str:
    """Returns "all", or numbers with commas between them. Raises UsageError."""
    if value is None or (isinstance(value, str) and value == ALL_BANDS):
        return ALL_BANDS
    is_list = isinstance(value, Iterable) and not isinstance(value, str)
    texts = [str(one).strip() for one in (value if is_list else str(value).split(","))]
    if not texts or not all(text.isdecimal() and int(text) > 0 for text in texts):
        raise UsageError(
            f"--bands is {quoted(value)}, but must be all, or numbers from 1, such as 4,3,2."
        )
    return ",".join(str(int(text)) for text in texts)


def _parse_value_range(value: Any) -> tuple[float, float]:
    """Returns two floats, from "LOW,HIGH" or a pair of numbers. Raises UsageError."""
    try:
        low, high = map(float, value.split(",") if isinstance(value, str) else value)
    except (TypeError, ValueError):
        low = high = math.nan
    if not (low < high and math.isfinite(high - low)):
        raise UsageError(
            f"--value-range is {quoted(value)}, but must be two numbers with the lower first, "
            "such as 0,4095."
        )
    return low, high


def image_settings(image: ImageOptions) -> dict[str, Any]:
    """Returns the options as the manifest's JSON holds them.

    Some are left out at their defaults: a shard's fingerprint is a digest of these settings, and a
    dataset that was written before those options existed must still be recognised.
    """
    return {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in asdict(image).items()
        if (name, value) not in _OMITTED_DEFAULTS.items()
    }
