"""Describes the entries of the dicts that the readers give, which are alike in every layout."""

from enum import IntEnum
from typing import NamedTuple


class Rank(IntEnum):
    """Decides the target of `as_supervised`: all elements from MASK up, or else the highest."""

    TEXT = 0
    LABEL = 1
    MASK = 2
    BOXES = 3


class Element(NamedTuple):
    """What a reader gives under `name`: one content, or several stacked on a last axis."""

    name: str
    contents: tuple[str, ...]
    padding: int | None = None  # for a batch that may not be ragged
    follows_dtype: bool = False  # whether floats take the type that the caller asks of images
    rank: Rank = Rank.LABEL
    per_box_names: str = ""  # the manifest's key for names, if each box has a value for each name


ElementGroup = tuple[Element, ...]  # a reader gives all of these, or none
