"""Defines what an annotation tool's export says, in a form that is the same for every tool."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from beam_pipeline.core.geometry import Size
from beam_pipeline.sources.annotations.exports.outlines import Outline

HIDDEN, VISIBLE = 1, 2  # COCO's codes for a keypoint that is labelled


class Shape(NamedTuple):
    """A labelled area."""

    label: str
    outline: Outline
    group: str | None = None  # what ties it to other shapes and points of its image


class Keypoint(NamedTuple):
    """A named point."""

    name: str
    x: float
    y: float
    visibility: int = VISIBLE
    group: str | None = None


class Skeleton(NamedTuple):
    """The points of one object, which were drawn together."""

    label: str
    points: Sequence[Keypoint]
    group: str | None = None


@dataclass(slots=True)
class ExportedImage:
    """One image, with all that was drawn on it."""

    name: str
    size: Size | None = None  # as declared; every image with a shape has one
    split: str | None = None
    folder: str = ""  # as in a Row
    tags: list[str] = field(default_factory=list)  # the labels of the whole image
    shapes: list[Shape] = field(default_factory=list)
    skeletons: list[Skeleton] = field(default_factory=list)
    points: list[Keypoint] = field(default_factory=list)  # those that were drawn one by one
    problem: str | None = None  # the reason to reject it
    is_annotated: bool = True  # if not, its lack of shapes does not make it background


@dataclass
class Export:
    """The content of one or several files of a tool.

    The lists of names are those that the files declare, in their order. They may be incomplete.
    """

    images: list[ExportedImage] = field(default_factory=list)
    box_names: list[str] = field(default_factory=list)
    tag_names: list[str] = field(default_factory=list)
    keypoint_names: list[str] = field(default_factory=list)
    unused: Counter[str] = field(default_factory=Counter)  # how often each unread thing occurs
    summary: list[str] = field(default_factory=list)  # lines for the source summary

    def extend(self, other: "Export") -> None:
        """Adds the content of another file."""
        self.images += other.images
        self.box_names += other.box_names
        self.tag_names += other.tag_names
        self.keypoint_names += other.keypoint_names
        self.unused += other.unused
        self.summary += [line for line in other.summary if line not in self.summary]
