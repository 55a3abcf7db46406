"""A class number for each pixel, from a mask file beside the image.

The modules that need NumPy are imported where they are used, so that `--help` starts quickly.
"""

import os
from collections import Counter
from collections.abc import Container, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple, Self

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, rotated_size
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import COLOUR, IGNORE, KEEP, Rule, format_mask_value, rules_text
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.core.options import ImageOptions
from beam_pipeline.core.system import local_paths
from beam_pipeline.fields.base import Field, Names
from beam_pipeline.fields.batches import Column, DecodedRow, EncodeBatch, once
from beam_pipeline.fields.capabilities import (
    CountKeys,
    Counts,
    Drawable,
    HasChecks,
    HasNames,
    HasStatistics,
    Raster,
)
from beam_pipeline.fields.elements import Element, Rank
from beam_pipeline.fields.image import stored_sides
from beam_pipeline.fields.media import CompanionField, Decoder
from beam_pipeline.fields.numbering import Numbering
from beam_pipeline.fields.row_batch import RowBatch
from beam_pipeline.fields.rows import Annotations, SourceInfo
from beam_pipeline.fields.run_lengths import (
    has_run_lengths,
    layer_classes,
    painted_mask,
    run_lengths_key,
    with_layer_classes,
)
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.fields.stored import StoredDataset, StoredRecord, Values
from beam_pipeline.storage import paths

if TYPE_CHECKING:
    from beam_pipeline.images.masks import Mask

MASK_KEYS = {
    "image/segmentation/class/encoded": "mask",
    "image/segmentation/class/format": "mask_format",
}
IGNORED = "(ignored)"  # among the names of `pixel_counts`
_AMBIGUOUS = "with an EXIF orientation that their masks' size cannot show, and so taken as upright"
_TWO_VALUES = "whose mask has only 0 and the ignored value (if that is a class, give --mask-values)"


class _MovedMask(NamedTuple):
    png: bytes
    pixel_counts: Counter[int]  # by class
    is_ambiguous: bool  # whether it might as well be of the image before its EXIF rotation
    is_binary: bool  # whether it has only 0 and the ignored value


class Masks(CompanionField, HasNames, HasChecks, HasStatistics, Drawable, frozen=True):
    """The mask of a semantic segmentation dataset, stored as a grey PNG of class numbers."""

    folder_key = "masks"
    noun = "mask class"
    names_key = "mask_classes"
    takes_classes = True
    lists_classes = False
    reserved_names = 1  # the background
    counted = CountKeys("pixels", "pixel_counts", "Pixels")
    counted_from = ("mask",)
    contents = tuple(MASK_KEYS.values())
    elements = ((Element("mask", ("mask",), rank=Rank.MASK),),)

    size: int = 0  # how many classes have names
    bits: int = 8
    rules: tuple[Rule, ...] = ()  # without any, a pixel's value is its class
    by_colour: bool = False
    # These two were inferred from a sample of the masks, and every other mask must agree.
    is_soft: bool = False  # black and white, with soft edges
    palette: tuple[tuple[int, int], ...] = ()  # each index with its colour

    @property
    def ignore(self) -> int:
        """The stored value of pixels that have no class."""
        return 2**self.bits - 1

    @classmethod
    def for_classes(cls, count: int) -> Self:
        """Returns the field for so many named classes, whose values are stored as they are."""
        return cls(count, 8 if count < 256 else 16)

    @classmethod
    def declared(cls, info: SourceInfo) -> Self | None:
        return cls.for_classes(len(info.mask_names)) if info.masks else None

    @classmethod
    def undeclared(cls, annotations: Annotations, info: SourceInfo) -> str | None:
        return "no masks" if annotations.mask is not None and not info.masks else None

    def validate(self, annotations: Annotations) -> Annotations:
        if has_run_lengths(annotations):
            return annotations
        if not (isinstance(annotations.mask, str | os.PathLike) and annotations.mask):
            raise ValueError("the path of a mask")
        return annotations._replace(mask=local_paths.with_slashes(os.fspath(annotations.mask)))

    def paths(self, rows: RowBatch, folder: str) -> list[str | None]:
        by_row = map(rows.annotations.get, range(len(rows)))
        names = (annotations.mask if annotations else None for annotations in by_row)
        return [paths.join(folder, name) if name else None for name in names]

    def rejection(self, path: str, cause: Rejected) -> Rejected:
        return Rejected(f"its mask {printable(paths.basename(path))}: {cause}")

    @classmethod
    def is_own_rejection(cls, reason: str) -> bool:
        return reason.startswith("its mask")

    def class_labels(self, rows: RowBatch) -> set[Any]:
        """Returns the classes of the run lengths. Those of a file show only once it is decoded."""
        return {number for given in rows.annotations.values() for number in layer_classes(given)}

    def integer_labels(self, labels: set[Any], info: SourceInfo) -> Mapping[Any, int]:
        if info.first_mask_label is None:
            return {}
        return {number: number - 1 + info.first_mask_label for number in labels}

    def numbered(
        self, labels: set[Any], info: SourceInfo, chosen: Sequence[str] | None
    ) -> tuple[Self, Names, Numbering]:
        names = tuple(chosen or info.mask_names)
        return self.for_classes(len(names)), names, Numbering({one: one for one in labels})

    def with_name_count(self, count: int) -> Self:
        return self.for_classes(count)

    def renumber(self, rows: RowBatch, numbering: Numbering) -> None:
        numbers, reasons = numbering.numbers, numbering.reasons
        if not reasons and all(label == number for label, number in numbers.items()):
            return
        listed = rows.annotations
        rows.annotations = {}
        rows.problems = dict(rows.problems)
        for i, annotations in listed.items():
            if unknown := [label for label in layer_classes(annotations) if label in reasons]:
                rows.problems[i] = reasons[unknown[0]]
            else:
                rows.annotations[i] = with_layer_classes(annotations, numbers)

    def fingerprint(self) -> str:
        return repr(self)  # receipts hold a digest of this, so the class and attribute names stay

    def summary(self, names: Names) -> str:
        return super().summary(names) if names else "masks of class numbers"

    def specs(self, image: ImageOptions) -> dict[str, FeatureSpec]:
        mask = FeatureSpec(f"uint{self.bits}", (*stored_sides(image), 1), "image")
        return {"mask": mask, "mask_format": FeatureSpec("string")}

    def keys(self, present: Container[str], prefix: str) -> dict[str, str]:
        return MASK_KEYS

    @classmethod
    def unmet_need(cls, layout: str, wanted: Container[str], fields: Sequence[Field]) -> str | None:
        if "mask" in wanted and not any(isinstance(field, cls) for field in fields):
            return "a mask file for each image, but the source has none (see --masks)"
        return None

    def load(self, data: bytes, decoder: Decoder) -> Any:
        return decoder.read_mask(data)

    def transform(self, row: DecodedRow) -> _MovedMask:
        from beam_pipeline.images import masks

        mask: Mask = row.media or _painted(row)
        if mask.is_numbered and self != (plain := type(self)(self.size, self.bits)):
            return plain.transform(row)
        frame, is_ambiguous = _frame_of(mask, row)
        if row.media is None:  # run lengths have no size, so only a declared one shows a rotation
            frame = row.frame
            is_ambiguous |= row.orientation != 1 and not row.annotations.size
        if mask.is_lossy and not self.rules:
            raise Rejected("its mask is a JPEG, which blurs class numbers; give --mask-values")
        values = masks.resize_mask(mask.values, frame)
        if self.by_colour:
            values = mask._replace(values=values).colours
        value_counts = masks.count_values(values)
        if self.is_soft:
            once(row.shared, ("soft", id(mask)), _check_black_and_white, mask)
        self._check_palette(mask, value_counts)
        numbers = {value: self._class_of(value) for value in value_counts}
        width, height = frame.placement.canvas
        pixel_counts = Counter({self.ignore: width * height - values.size})  # the padding
        for value, count in value_counts.items():
            pixel_counts[numbers[value]] += count
        png = masks.as_png(masks.renumber_mask(values, numbers, self.bits), frame, self.ignore)
        is_binary = not self.rules and list(value_counts) == [0, self.ignore]
        return _MovedMask(png, +pixel_counts, is_ambiguous, is_binary)  # + drops counts of 0

    def pixels_of(self, value: _MovedMask) -> Any:
        from beam_pipeline.images.masks import read_mask

        return read_mask(value.png).values[..., None]

    def media_of(self, pixels: Any, before: Any) -> "Mask":
        from beam_pipeline.images.masks import Mask

        return Mask(pixels[..., 0], is_numbered=True)

    def _check_palette(self, mask: "Mask", value_counts: dict[int, int]) -> None:
        """Raises Rejected if a mask's palette contradicts that of a sample of the masks."""
        if not self.palette or mask.palette is None:
            return
        colours = dict(self.palette)
        for index in value_counts:
            colour = int(mask.palette[index])
            is_known = index in colours or colour in colours.values()
            if is_known and colours.get(index) != colour:
                raise Rejected(
                    f"its mask's palette has {format_mask_value(colour, True)} at the "
                    f"index {index}, "
                    "unlike the others'; map the colours with --mask-values"
                )

    def _class_of(self, value: int) -> int:
        """Returns the number to store for a value in a source's mask. Raises Rejected."""
        shown = format_mask_value(value, self.by_colour)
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
        if self.size and value >= self.size and value != self.ignore:
            classes = counted(self.size, "named class")
            raise Rejected(f"its mask has the value {shown}, but there are only {classes}")
        return value

    def encode(self, content: str, batch: EncodeBatch) -> Column:
        return [mask.png if content == "mask" else b"png" for mask in batch.values]

    def count(self, batch: EncodeBatch) -> Counts:
        return {"pixels": sum((mask.pixel_counts for mask in batch.values), Counter())}

    @classmethod
    def count_stored(cls, values: Values, manifest: Manifest) -> Counter[str]:
        from beam_pipeline.images.masks import count_values, read_mask

        mask = read_mask(values["mask"][0]).values
        counts: Counter[str] = Counter()
        for number, count in count_values(mask).items():
            is_ignored = number == manifest.mask_ignore
            counts[IGNORED if is_ignored else manifest.mask_classes[number]] += count
        return counts

    def notes(self, batch: EncodeBatch) -> dict[str, list[int]]:
        return {
            _AMBIGUOUS: [i for i, mask in enumerate(batch.values) if mask.is_ambiguous],
            _TWO_VALUES: [i for i, mask in enumerate(batch.values) if mask.is_binary],
        }

    def countable(self, names: Names) -> int:
        return self.ignore + 1

    def name_of(self, names: Names, number: int) -> str:
        if number == self.ignore:
            return IGNORED
        return names[number] if names else str(number)

    def describe(self, names: Names, counts: Counts, first_class: int) -> dict[str, Any]:
        highest = max(counts.get("pixels", {}).keys() - {self.ignore}, default=0)
        return {
            "mask_classes": names or tuple(map(str, range(highest + 1))),
            "mask_ignore": self.ignore,
            "mask_values": rules_text(self.rules, self.by_colour) or None,
        }

    @classmethod
    def report(cls, manifest: Manifest) -> list[str]:
        pixels = sum((Counter(split.pixel_counts) for split in manifest.splits.values()), Counter())
        if not pixels:
            return []
        total = pixels.total()
        ignored = pixels.pop(IGNORED, 0)
        return [
            f"Masks: {counted(len(pixels), 'class')} present; {ignored / total:.1%} of the pixels "
            f"have the value {manifest.mask_ignore}, to be ignored."
        ]

    @classmethod
    def describe_source(cls, dataset: StoredDataset) -> dict[str, Any]:
        names = {"mask_names": list(dataset.manifest.mask_classes)}
        return {**names, "masks": True, "mask_values": KEEP} if "mask" in dataset.specs else names

    @classmethod
    def decode(cls, record: StoredRecord) -> dict[str, Any]:
        return {"mask": record.values["mask"][0]} if "mask" in record.values else {}

    @classmethod
    def rasters(cls, manifest: Manifest) -> list[Raster]:
        return [Raster("mask", is_mask=True, outside=manifest.mask_ignore or 0)]

    @classmethod
    def draw(cls, values: Values, manifest: Manifest, sketch: Sketch) -> None:
        if "mask" not in values:
            return
        from beam_pipeline.images.masks import count_values, stored_mask

        dtype = "uint16" if manifest.mask_ignore == 65_535 else "uint8"
        sketch.mask = stored_mask(values["mask"][0], sketch.size, dtype)
        present = count_values(sketch.mask).keys() - {manifest.mask_ignore}
        sketch.legend = {number: manifest.mask_classes[number] for number in sorted(present)}


def _painted(row: DecodedRow) -> "Mask":
    """Returns a row's run lengths as a mask, which is painted once for the tiles of an image."""
    if row.shared is None:
        return painted_mask(row)
    key = (run_lengths_key(row.annotations), row.frame.orientation)
    return once(row.shared, key, painted_mask, row)


def _check_black_and_white(mask: "Mask") -> None:
    from beam_pipeline.images.masks import has_grey_area

    if 0 < mask.values.max() < 32 or has_grey_area(mask.values):
        raise Rejected("its mask is not black and white as the others are; see --mask-values")


def _frame_of(mask: "Mask", row: DecodedRow) -> tuple[Frame, bool]:
    """Returns how a mask reaches the stored image, and whether that is ambiguous.

    Only its size shows whether it was drawn before or after the image's EXIF rotation.
    """
    placement = row.frame.placement
    width, height = placement.source
    fits_before_rotation = mask.size == rotated_size(placement.source, row.orientation)
    if mask.size == (width, height):
        return Frame(placement), row.orientation != 1 and fits_before_rotation
    if fits_before_rotation:
        return Frame(placement, row.orientation), False
    raise Rejected(f"its mask is {mask.size[0]}×{mask.size[1]}, but the image is {width}×{height}")
