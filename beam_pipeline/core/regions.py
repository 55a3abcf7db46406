"""Names the regions that become records, and lays out the tiles of an image."""

import re
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted

# x0, y0, x1 and y1, in whole pixels of the upright image. It may reach beyond the image.
Region = Sequence[int]

_SUFFIX = r"#-?[0-9]+,-?[0-9]+,-?[0-9]+,-?[0-9]+"
_LAST_REGION = re.compile(rf"{_SUFFIX}\Z")
_ALL_REGIONS = re.compile(rf"(?:{_SUFFIX}(?:\.\w+)?)+\Z")  # `extract` adds an extension
_SHARE = re.compile(r"[0-9]*\.?[0-9]+%")


def region_text(region: Region) -> str:
    """Returns a region as names spell it, such as `0,0,512,512`."""
    return ",".join(map(str, region))


def with_region(name: str, region: Region | None) -> str:
    """Returns the name of the record that holds this region of an image."""
    return name if region is None else f"{name}#{region_text(region)}"


def split_region(name: str) -> tuple[str, str]:
    """Undoes `with_region`: returns the image's name, and the region's text or ""."""
    match = _LAST_REGION.search(name)
    return (name[: match.start()], match[0][1:]) if match else (name, "")


def original_name(name: str) -> str:
    """Returns the name of the image that a record was cut from, however often it was cut."""
    return _ALL_REGIONS.sub("", name) if "#" in name else name


def tile_starts(length: int, tile: int, overlap: int) -> list[int]:
    """Returns where the tiles along one side start. The last is shifted inwards."""
    last = max(0, length - tile)
    return [*range(0, last, tile - overlap), last]


def parse_tile(value: Any) -> tuple[int, int]:
    """Returns the height and the width of --tile, from N, "HxW" or a pair. Raises UsageError."""
    sides = value if isinstance(value, list | tuple) else re.split("[xX×]", str(value))
    texts = [str(side).strip() for side in sides]
    is_valid = len(texts) in (1, 2) and all(re.fullmatch("[0-9]{1,9}", text) for text in texts)
    if not is_valid or not all(1 <= int(text) <= limits.MAX_SIDE for text in texts):
        raise UsageError(
            f"--tile is {quoted(value)}, but must be N or HxW in pixels, such as 512 or 480x640, "
            f"with sides from 1 to {limits.MAX_SIDE:,}."
        )
    return int(texts[0]), int(texts[-1])


def parse_percent(option: str, value: Any, most: int) -> float:
    """Returns a percentage, from text such as "25%" or from a fraction. Raises UsageError."""
    text = str(value).strip()
    if isinstance(value, float) and 0 <= value <= 1:
        return 100 * value
    if text == "0":
        return 0
    if not _SHARE.fullmatch(text) or float(text[:-1]) > most:
        raise UsageError(
            f"{option} is {quoted(text)}, but must be a share from 0% to {most}%, such as 25%."
        )
    return float(text[:-1])
