"""A class number for each pixel, from a file beside the image."""

import os
from collections import Counter
from collections.abc import Container, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import TURNS, Frame
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import COLOUR, IGNORE, Rule, rules_text, spelled
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.fields.base import (
    Batch,
    Column,
    Counts,
    Element,
    Field,
    Names,
    Rank,
    Sketch,
    Subject,
    Values,
)
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.media import MediaField
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.rows import Annotations, RowBatch, SourceInfo
from beam_pipeline.storage import paths

if TYPE_CHECKING:
    from beam_pipeline.images.masks import Mask

MASK_KEYS = {
    "image/segmentation/class/encoded": "mask",
    "image/segmentation/class/format": "mask_format",
}
IGNORED = "(ignored)"  # among the names of `pixel_counts`
_UNTURNED = "with an EXIF orientation that their masks' size cannot show, and so taken as upright"
_TWO_VALUES = "whose mask has only 0 and the ignored value (if that is a class, give --mask-values)"


class _Stored(NamedTuple):
    png: bytes
    pixels: Counter[int]
    notes: dict[str, bool]


class Masks(MediaField, frozen=True):
    folder_key = "masks"
    noun, names_key = "mask class", "mask_classes"
    takes_classes = renders = True
    counted = ("pixels", "pixel_counts", "Pixels")
    contents = tuple(MASK_KEYS.values())
    elements = ((Element("mask", ("mask",), rank=Rank.MASK),),)

    size: int = 0  # how many classes have names
    bits: int = 8
    rules: tuple[Rule, ...] = ()  # without any, a value is its class
    by_colour: bool = False
    # What a sample of the masks was taken to show, and every other one must bear out.
    is_soft: bool = False  # black and white, with soft edges
    palette: tuple[tuple[int, int], ...] = ()  # each index with its colour

    @property
    def ignore(self) -> int:
        return 2**self.bits - 1

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        size = len(info.mask_names)
        return cls(size, 8 if size < 256 else 16) if info.masks else None

    @classmethod
    def lacks(cls, found: Annotations, info: SourceInfo) -> str | None:
        if info.masks and not (isinstance(found.mask, str | os.PathLike) and found.mask):
            return "the path of a mask"
        return "no masks" if found.mask is not None and not info.masks else None

    def tidy(self, found: Annotations) -> Annotations:
        return found._replace(mask=os.fspath(found.mask or ""))

    def paths(self, rows: RowBatch, folder: str) -> list[str | None]:
        annotations = map(rows.annotations.get, range(len(rows)))
        return [paths.join(folder, one.mask) if one and one.mask else None for one in annotations]

    def rejection(self, path: str, cause: Rejected) -> Rejected:
        return Rejected(f"its mask {printable(paths.basename(path))}: {cause}")

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        names = tuple(chosen or info.mask_names)
        return type(self)(len(names), 8 if len(names) < 256 else 16), names, Numbering()

    def fingerprint(self) -> str:
        return repr(self)

    def summary(self, names: Names) -> str:
        return super().summary(names) if names else "masks of class numbers"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        mask = FeatureSpec(f"uint{self.bits}", (*stored_sides(image), 1), "image")
        return {"mask": mask, "mask_format": FeatureSpec("string")}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return MASK_KEYS

    @classmethod
    def unmet(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        if "mask" in wanted and not any(isinstance(field, cls) for field in fields):
            return "a mask file for each picture, but the source has none (see --masks)"
        return None

    def render(self, subject: Subject) -> _Stored:
        from beam_pipeline.images import masks

        assert subject.mask
        frame, is_unsure = _frame_of(subject.mask, subject)
        if subject.mask.is_lossy and not self.rules:
            raise Rejected("its mask is a JPEG, which blurs class numbers; give --mask-values")
        given = subject.mask.colours if self.by_colour else subject.mask.values
        found = masks.census(values := masks.sampled(given, frame))
        self._check_like_the_sample(subject.mask, found)
        numbers = {value: self._class_of(value) for value in found}
        width, height = frame.placement.canvas
        pixels = Counter({self.ignore: width * height - values.size})
        for value, count in found.items():
            pixels[numbers[value]] += count
        png = masks.as_png(masks.renumbered(values, numbers, self.bits), frame, self.ignore)
        is_binary = not self.rules and [*found] == [0, self.ignore]
        return _Stored(png, +pixels, {_UNTURNED: is_unsure, _TWO_VALUES: is_binary})

    def _check_like_the_sample(self, mask: "Mask", found: dict[int, int]) -> None:
        from beam_pipeline.images.masks import has_grey_area

        if self.is_soft and (0 < mask.values.max() < 32 or has_grey_area(mask.values)):
            raise Rejected("its mask is not black and white as the others are; see --mask-values")
        if self.palette and mask.palette is not None:
            colours = dict(self.palette)
            for index, colour in ((index, int(mask.palette[index])) for index in found):
                if colours.get(index) != colour and (
                    index in colours or colour in colours.values()
                ):
                    raise Rejected(
                        f"its mask's palette has {spelled(colour, True)} at the index {index}, "
                        "unlike the others'; map the colours with --mask-values"
                    )

    def _class_of(self, value: int) -> int:
        shown = spelled(value, self.by_colour)
        if self.rules:
            for low, high, number in self.rules:
                if low <= value <= high:
                    return self.ignore if number == IGNORE else number
            raise Rejected(f"its mask has the value {shown}, which has no class; see --mask-values")
        if value > self.ignore:
            kind = "colour" if value >= COLOUR else "value"
            raise Rejected(
                f"its mask has the {kind} {shown}, unlike the other masks; see --mask-values"
            )
        if self.size and self.size <= value != self.ignore:
            classes = counted(self.size, "named class")
            raise Rejected(f"its mask has the value {shown}, but there are only {classes}")
        return value

    def encode(self, content: str, column: Sequence[_Stored], batch: Batch) -> Column:
        return [row.png if content == "mask" else b"png" for row in column]

    def count(self, column: Sequence[_Stored]) -> Counts:
        return {"pixels": sum((row.pixels for row in column), Counter())}

    def notes(self, column: Sequence[_Stored]) -> dict[str, list[int]]:
        return {
            words: [at for at, row in enumerate(column) if row.notes[words]]
            for words in (_UNTURNED, _TWO_VALUES)
        }

    def countable(self, names: Names) -> int:
        return self.ignore + 1

    def name_of(self, names: Names, number: int) -> str:
        return IGNORED if number == self.ignore else names[number] if names else str(number)

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        most = max(counts.get("pixels", {}).keys() - {self.ignore}, default=0)
        return {
            "mask_classes": names or tuple(map(str, range(most + 1))),
            "mask_ignore": self.ignore,
            "mask_values": rules_text(self.rules, self.by_colour) or None,
        }

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        pixels = sum((Counter(split.pixel_counts) for split in manifest.splits.values()), Counter())
        if not pixels:
            return []
        total, ignored = pixels.total(), pixels.pop(IGNORED, 0)
        return [
            f"Masks: {counted(len(pixels), 'class')} present; {ignored / total:.1%} of the pixels "
            f"have the value {manifest.mask_ignore}, to be ignored."
        ]

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if "mask" not in values:
            return
        from beam_pipeline.images.masks import census, stored_mask

        dtype = "uint16" if manifest.mask_ignore == 65_535 else "uint8"
        sketch.mask = stored_mask(values["mask"][0], sketch.size, dtype)
        present = census(sketch.mask).keys() - {manifest.mask_ignore}
        sketch.legend = {number: manifest.mask_classes[number] for number in sorted(present)}


def _frame_of(mask: "Mask", subject: Subject) -> tuple[Frame, bool]:
    """And whether the mask might as well be of the image as stored."""
    placement, turn = subject.frame.placement, subject.orientation
    (width, height), swaps = placement.source, TURNS[turn][0]
    if mask.size == (width, height):
        return Frame(placement), turn != 1 and (not swaps or width == height)
    if swaps and mask.size == (height, width):
        return Frame(placement, turn), False
    raise Rejected(f"its mask is {mask.size[0]}×{mask.size[1]}, but the image is {width}×{height}")
