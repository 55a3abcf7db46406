"""Infers from a sample of a source's masks which class each of their values stands for."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import msgspec
import numpy as np

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.mask_values import (
    COLOUR,
    IGNORE,
    KEEP,
    format_mask_value,
    parse_mask_values,
)
from beam_pipeline.core.messages import listed, log
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.masks import Masks
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.images.masks import Mask, count_values, has_grey_area, read_mask
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import read_files

_SAMPLE_SIZE = 32
_NON_EMPTY_WANTED = 4  # how many masks are searched for, if the whole sample is empty
_LARGEST_BATCH = 256  # of mask files that this search holds in memory
_MOST_SHOWN = 40  # values in a message
_FEW_GREYS = 16
_THRESHOLD_AT_128 = "0-127=0,128-255=1"
_VOID = "#e0e0c0"  # how Pascal VOC shows what is ignored
_OR_KEEP = f" For the numbers as they are stored, give --mask-values {KEEP}."


class _Mapping(NamedTuple):
    """An inferred mapping from the masks' values to classes."""

    option: str  # as --mask-values would spell it
    summary: str  # a line for the source summary


class _MaskStatistics:
    """What the masks that were read have in them."""

    def __init__(self) -> None:
        self.values = Counter[int]()  # pixels by their stored value, which may be a palette index
        self.colours = Counter[int]()  # pixels by what they show, with the palette applied
        self.palette: dict[int, int] = {}  # the colour of each index that occurs
        self.mask_count = 0
        self.photo_like_count = 0
        self.is_16_bit = False
        self.is_lossy = False
        self.palettes_differ = False
        self.has_grey_area = False

    def add(self, mask: Mask) -> None:
        counts = count_values(mask.values)
        self.values.update(counts)
        for value, count in counts.items():
            colour = value if mask.palette is None else int(mask.palette[value])
            self.colours[colour] += count
            if mask.palette is not None:
                self.palettes_differ |= self.palette.setdefault(value, colour) != colour
        self.mask_count += 1
        self.is_16_bit |= mask.values.dtype == np.uint16
        self.is_lossy |= mask.is_lossy
        self.has_grey_area |= len(counts) > 3 and has_grey_area(mask.values)
        # A photo has many values, and most of its pixels differ from their neighbour.
        if len(counts) > 64 and np.mean(mask.values[:, 1:] == mask.values[:, :-1]) < 0.5:
            self.photo_like_count += 1


def infer_mask_field(
    listing: Listing, names: Names, option: str | None, info: SourceInfo
) -> tuple[Masks, Names, str]:
    """Returns the masks' field with its bit depth and mapping, its names, and a line that says so.

    Args:
        listing: The rows of a source that has masks.
        names: The names of the classes by number, if they have any.
        option: The value of --mask-values.
        info: What the source says of itself. It may have a mapping, or a colour for each class.
    """
    field = Masks.for_classes(len(names))
    given, colours = option or info.mask_values, info.mask_colors
    if given and given != KEEP:
        field, names = _mapped_by_option(given, names)
        shown = listed(given.split(","), 6)
        summary = (
            "Masks are mapped by --mask-values." if option else f"Masks are mapped as {shown}."
        )
    else:
        statistics = _sample_statistics(listing, needs_a_class=not given)
        if statistics.is_16_bit:
            field = msgspec.structs.replace(field, bits=16)
        summary = _describe_stored_values(statistics, field)
        if not given:
            own_colours = _format_colours(statistics, colours, len(info.mask_names))
            if mapping := own_colours or _infer_mapping(statistics, field):
                field, summary = _mapped_as_inferred(field, mapping, len(colours)), mapping.summary
            else:
                palette = tuple(sorted(statistics.palette.items()))
                field = msgspec.structs.replace(field, palette=palette)
                _warn_of_grey_palette(statistics.palette)
    if any(number == IGNORE for *_, number in field.rules) or not field.rules:
        summary += f" {field.ignore} is ignored."
    return field, names, summary


def _mapped_by_option(option: str, source_names: tuple[str, ...]) -> tuple[Masks, tuple[str, ...]]:
    """Returns the field and the class names that --mask-values asks for."""
    parsed = parse_mask_values(option)
    names = parsed.names or source_names
    highest = max(number for *_, number in parsed.rules)
    if names and highest >= len(names):
        raise UsageError(f"--mask-values has the class {highest}, but only {len(names)} are named.")
    class_count = max(highest + 1, len(names))
    return Masks(len(names), 8 if class_count < 256 else 16, parsed.rules, parsed.by_colour), names


def _mapped_as_inferred(field: Masks, mapping: _Mapping, colour_count: int) -> Masks:
    parsed = parse_mask_values(mapping.option)
    field = Masks(field.size, 8 if colour_count < 256 else 16, parsed.rules, parsed.by_colour)
    return msgspec.structs.replace(field, is_soft=mapping.option == _THRESHOLD_AT_128)


def _sample_statistics(listing: Listing, needs_a_class: bool) -> _MaskStatistics:
    """Reads masks from all over the listing. If all are empty, it may search on for others."""
    folder = listing.catalog.masks or listing.catalog.images
    usable = np.flatnonzero(~listing.is_rejected)
    sample = listing.partitions.take(usable[evenly_spaced(len(usable), _SAMPLE_SIZE)].tolist())
    statistics = _MaskStatistics()
    for mask in _read_masks(folder, [row.mask for row in sample.annotations.values()]):
        statistics.add(mask)
    # Where most masks are empty, only one that is not shows whether 255 is a class.
    if needs_a_class and statistics.values.keys() <= {0}:
        names = (row.mask for row in listing.annotations())
        for mask in islice(_non_empty_masks(folder, names), _NON_EMPTY_WANTED):
            statistics.add(mask)
    return statistics


def _read_masks(folder: str, names: Iterable[str | None]) -> Iterator[Mask]:
    """Yields the masks that can be decoded. Converting will say what is wrong with the others.

    All files are read in one call, since a compressed tar or a Parquet file can be read cheaply
    only in the order in which it is stored.
    """
    for data in read_files([paths.join(folder, name) for name in names if name]):
        if isinstance(data, Rejected):
            continue
        try:
            yield read_mask(data)
        except Rejected:
            continue


def _non_empty_masks(folder: str, names: Iterator[str | None]) -> Iterator[Mask]:
    """Yields the masks that are not all 0, in order. It reads them in batches that grow."""
    size = _SAMPLE_SIZE
    while batch := list(islice(names, size)):
        yield from (mask for mask in _read_masks(folder, batch) if mask.values.any())
        size = min(2 * size, _LARGEST_BATCH)


def _describe_stored_values(statistics: _MaskStatistics, field: Masks) -> str:
    what = "palette indexes" if statistics.palette else f"{field.bits}-bit values"
    seen = listed([str(value) for value in sorted(statistics.values) if value < COLOUR], 12)
    return f"The masks' {what} are the class numbers" + (f", such as {seen}." if seen else ".")


def _has_colours(values: Counter[int]) -> bool:
    return max(values, default=0) >= COLOUR


def _format_colours(
    statistics: _MaskStatistics, colours: Sequence[Sequence[int]], name_count: int
) -> _Mapping | None:
    """Returns the mapping by the format's own colours, if the masks have those and no others."""
    classes = {_VOID: "ignore"}
    for number, rgb in enumerate(colours):
        classes[f"#{bytes(rgb).hex()}"] = str(number)
    seen = [format_mask_value(colour, as_colour=True) for colour in sorted(statistics.colours)]
    if not colours or not set(seen) <= classes.keys():
        return None
    # Greys count as colours only if they cannot be the numbers of the named classes. Two classes,
    # black and then white, are left to `_black_and_white`.
    are_greys_of_names = 0 < name_count <= max(statistics.values, default=0) and not (
        statistics.palette or (classes.get("#000000"), classes.get("#ffffff")) == ("0", "1")
    )
    if not _has_colours(statistics.values) and not are_greys_of_names:
        return None
    examples = listed([f"{colour}={classes[colour]}" for colour in seen], 6)
    return _Mapping(
        ",".join(f"{colour}={number}" for colour, number in classes.items()),
        f"The masks' colours are mapped by the format's own, such as {examples}.",
    )


def _infer_mapping(statistics: _MaskStatistics, field: Masks) -> _Mapping | None:
    """Returns the mapping of black-and-white masks, or None if the values are class numbers.

    Raises UsageError if neither is so, and the user must give the mapping.
    """
    if 2 * statistics.photo_like_count > statistics.mask_count:
        raise UsageError(
            "The masks look like photos or depth maps, not like class numbers. If they are class "
            f"numbers, give --mask-values {KEEP}."
        )
    if mapping := _black_and_white(statistics, field):
        return mapping
    _check_are_class_numbers(statistics, field)
    return None


def _black_and_white(statistics: _MaskStatistics, field: Masks) -> _Mapping | None:
    values, palette = statistics.values, statistics.palette
    if palette and statistics.colours.keys() == {0, 255} and len(palette) <= 2:
        return _Mapping(
            "#000000=0,#ffffff=1", "The masks are black and white, and white is the class 1."
        )
    white = 65_535 if values[65_535] else 255
    if values.keys() - {0} == {white} and field.size <= 2:
        return _Mapping(
            f"0=0,{white}=1",
            f"The masks are 0 and {white}, so {white} becomes the class 1. "
            f"To ignore it instead, give --mask-values {KEEP}.",
        )
    if statistics.is_16_bit or not _has_soft_edges(values, statistics.is_lossy):
        return None
    if statistics.has_grey_area or _has_grey_peak(values):
        raise UsageError(
            "The masks have soft edges, and areas of grey beside black and white. Give each "
            "class a range of greys, as in --mask-values 0-63=0,64-191=1,192-255=2."
        )
    return _Mapping(
        _THRESHOLD_AT_128,
        "The masks are black and white with soft edges, so 128 and up become the class 1.",
    )


def _check_are_class_numbers(statistics: _MaskStatistics, field: Masks) -> None:
    """Raises UsageError if the stored values are unlikely to be class numbers."""
    values = statistics.values
    if statistics.is_lossy and values.keys() - {0}:
        problem = "The masks are JPEGs, which blur class numbers."
        if not 128 <= max(values) < COLOUR:  # no range could part them
            raise UsageError(f"{problem} That is not supported. Export them again, as PNG.")
        raise UsageError(
            f"{problem} Save them as PNG, or give each class a range of greys, as in "
            "--mask-values 0-127=background,128-255=object."
        )
    if _has_colours(values):
        raise _needs_mapping("are colours", statistics.colours, as_colours=True, alternative="")
    if statistics.palettes_differ:
        cause = "give one palette index different colours"
        raise _needs_mapping(cause, statistics.colours, as_colours=True)
    # Such as 0, 128 and 255, which were spread out in order to be seen.
    greys = sorted(values.keys() - {0, 255})
    is_spread = greys and greys[0] >= 25 and len(greys) < _FEW_GREYS and 255 in values
    if is_spread and greys[0] >= field.size and not (statistics.is_16_bit or statistics.palette):
        cause = "are a few shades of grey, of which 255 may well be a class"
        alternative = "" if field.size else _OR_KEEP  # the named classes have no such numbers
        raise _needs_mapping(cause, values, as_colours=False, alternative=alternative)


def _warn_of_grey_palette(palette: dict[int, int]) -> None:
    """Warns if a grey is not its own index. A GIF has a palette even if saved from plain greys."""
    moved = [(index, grey) for index, grey in sorted(palette.items()) if index != grey]
    if moved and max(palette.values()) < COLOUR:
        index, grey = moved[0]
        log.warning(
            f"The masks' palette is grey, and its index counts: the grey {grey} is the class "
            f"{index}. To go by the greys, give --mask-values "
            f"'{format_mask_value(grey, True)}={grey},…'."
        )


def _pixels_between(values: Counter[int], start: int, stop: int) -> int:
    return sum(values[grey] for grey in range(start, stop))


def _has_grey_peak(values: Counter[int]) -> bool:
    """Returns whether one narrow band of middle greys is common enough to be a third class.

    Soft edges have all middle greys alike. A third class has its own, even in a thin ring.
    """
    middle = [values[grey] for grey in range(64, 192)]
    peak = max(sum(middle[start : start + 32]) for start in range(len(middle)))
    rarer_end = min(_pixels_between(values, 0, 64), _pixels_between(values, 192, 256))
    return peak > 0.7 * sum(middle) and peak > rarer_end / 5


def _has_soft_edges(values: Counter[int], is_lossy: bool) -> bool:
    """Returns whether the masks are black and white, but blurred where the two meet.

    The sign is a run of values just below 255, which sets of class numbers do not have.
    """
    near_white_values = sum(value in values for value in range(200, 255))
    return (
        not _has_colours(values)
        and near_white_values >= (1 if is_lossy else 5)
        and 2 * _pixels_between(values, 240, 256) > _pixels_between(values, 16, 240)
    )


def _needs_mapping(
    cause: str, values: Counter[int], as_colours: bool, alternative: str = _OR_KEEP
) -> UsageError:
    """Returns the error that asks for --mask-values, and drafts it from the values seen."""
    if len(values) > _MOST_SHOWN:
        return UsageError(
            f"The masks {cause}: {len(values):,} different ones, so their edges may be blurred. "
            "Save them as class numbers, or map every colour with --mask-values."
        )
    rules = [
        f"{format_mask_value(value, as_colours)}={index}"
        for index, value in enumerate(sorted(values))
    ]
    return UsageError(
        f"The masks {cause}. Give each a class, by number, by name or as `ignore`. "
        f"These were found in a sample: --mask-values '{','.join(rules)}'.{alternative}"
    )
