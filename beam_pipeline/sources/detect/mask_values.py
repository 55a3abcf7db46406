"""Tells from some of a source's masks what their values mean."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np
from msgspec.structs import replace as changed

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.mask_values import COLOUR, IGNORE, KEEP, parse_mask_values, spelled
from beam_pipeline.core.messages import listed, log
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.masks import Masks
from beam_pipeline.images.masks import Mask, census, has_grey_area, read_mask
from beam_pipeline.sources.annotations.per_image_files import threads_for
from beam_pipeline.sources.detect.image_folder import spread
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_SAMPLED = 32
_MOST_SHOWN = 40
_FEW_GREYS = 16
_HALVES = "0-127=0,128-255=1"
_VOID = "#e0e0c0"  # how Pascal VOC shows what is ignored
_OR_KEEP = f" For the numbers as they are stored, give --mask-values {KEEP}."


class _Survey:
    def __init__(self) -> None:
        self.values, self.colours = Counter[int](), Counter[int]()
        self.palette: dict[int, int] = {}
        self.masks = self.busy = 0
        self.is_deep = self.is_lossy = self.palettes_differ = self.has_grey_area = False

    def add(self, mask: Mask) -> None:
        found = census(mask.values)
        self.values.update(found)
        for value, count in found.items():
            colour = value if mask.palette is None else int(mask.palette[value])
            self.colours[colour] += count
            if mask.palette is not None:
                self.palettes_differ |= self.palette.setdefault(value, colour) != colour
        self.masks += 1
        self.is_deep |= mask.values.dtype == np.uint16
        self.is_lossy |= mask.is_lossy
        self.has_grey_area |= len(found) > 3 and has_grey_area(mask.values)
        self.busy += len(found) > 64 and np.mean(mask.values[:, 1:] == mask.values[:, :-1]) < 0.5


def infer_mask_values(
    listing: Listing, given: str | None, colours: Sequence[Sequence[int]]
) -> None:
    """Gives the listing's catalog the masks' depth and mapping, and the line that says so."""
    catalog = listing.catalog
    field = next(one for one in catalog.schema.fields if isinstance(one, Masks))
    names = catalog.names_of(field)
    if given and given != KEEP:
        rules, own, by_colour = parse_mask_values(given)
        names, most = own or names, max(number for *_, number in rules)
        if names and most >= len(names):
            raise UsageError(
                f"--mask-values has the class {most}, but only {len(names)} are named."
            )
        field = Masks(len(names), 8 if max(most + 1, len(names)) < 256 else 16, rules, by_colour)
        line = "Masks are mapped by --mask-values."
    else:
        survey = _survey(listing, needs_a_class=not given)
        field = changed(field, bits=16) if survey.is_deep else field
        line = _as_stored(survey, field)
        if not given and (guess := _by_colours(survey, colours) or _mapping(survey, field)):
            (rules, _, by_colour), line = parse_mask_values(guess[0]), guess[1]
            field = Masks(field.size, 8 if len(colours) < 256 else 16, rules, by_colour)
            field = changed(field, is_soft=guess[0] == _HALVES)
        elif not given:
            field = changed(field, palette=tuple(sorted(survey.palette.items())))
            _doubt_grey_palette(survey.palette)
    if any(number == IGNORE for *_, number in field.rules) or not field.rules:
        line += f" {field.ignore} is ignored."
    fields = tuple(field if isinstance(one, Masks) else one for one in catalog.schema.fields)
    listing.catalog = replace(
        catalog,
        schema=replace(catalog.schema, fields=fields),
        names=catalog.names | {field.names_key: names},
        reading=(*catalog.reading, line),
    )


def _survey(listing: Listing, needs_a_class: bool) -> _Survey:
    catalog, survey = listing.catalog, _Survey()
    folder = catalog.masks or catalog.images

    def read(name: str | None) -> Mask | None:
        with suppress(Rejected, FileNotFoundError):  # converting will say what is wrong
            return read_mask(input_store(path := paths.join(folder, str(name))).read_image(path)[0])
        return None

    def masks(names: Iterator[str | None]) -> Iterator[Mask]:
        return filter(None, ordered_map(read, names, min(threads_for(folder), 8)))

    usable = np.flatnonzero(~listing.is_rejected)
    some = listing.parts.take(usable[spread(len(usable), _SAMPLED)].tolist())
    for mask in masks(found.mask for found in some.annotations.values()):
        survey.add(mask)
    # Where most masks are empty, only one that is not can tell 255 from a class number.
    if needs_a_class and survey.values.keys() <= {0}:
        every = masks(found.mask for found in listing.annotations())
        for mask in islice((mask for mask in every if mask.values.any()), 4):
            survey.add(mask)
    return survey


def _as_stored(survey: _Survey, field: Masks) -> str:
    what = "palette indexes" if survey.palette else f"{field.bits}-bit values"
    seen = listed([str(value) for value in sorted(survey.values) if value < COLOUR], 12)
    return f"The masks' {what} are the class numbers" + (f", such as {seen}." if seen else ".")


def _by_colours(survey: _Survey, colours: Sequence[Sequence[int]]) -> tuple[str, str] | None:
    """As `_mapping`, by the source's own colours."""
    classes = {_VOID: "ignore"} | {f"#{bytes(rgb).hex()}": str(n) for n, rgb in enumerate(colours)}
    seen = [spelled(colour, as_colour=True) for colour in sorted(survey.colours)]
    if not colours or max(survey.values, default=0) < COLOUR or not {*seen} <= classes.keys():
        return None
    some = listed([f"{colour}={classes[colour]}" for colour in seen], 6)
    spec = ",".join(map("=".join, classes.items()))
    return spec, f"The masks' colours are mapped by the format's own, such as {some}."


def _mapping(survey: _Survey, field: Masks) -> tuple[str, str] | None:
    """As --mask-values would say it, and in words. Raises UsageError if it must be asked for."""
    values, white = survey.values, 65_535 if survey.values[65_535] else 255
    if 2 * survey.busy > survey.masks:
        raise UsageError(
            "The masks look like photos or depth maps, not like class numbers. If they are class "
            f"numbers, give --mask-values {KEEP}."
        )
    if survey.palette and survey.colours.keys() == {0, 255} and len(survey.palette) <= 2:
        return "#000000=0,#ffffff=1", "The masks are black and white, and white is the class 1."
    if values.keys() - {0} == {white} and field.size <= 2:
        words = f"The masks are 0 and {white}, so {white} becomes the class 1."
        return f"0=0,{white}=1", f"{words} To ignore it instead, give --mask-values {KEEP}."
    if not survey.is_deep and _is_blurred(values, survey.is_lossy):
        words = "The masks are black and white with soft edges, so 128 and up become the class 1."
        if survey.has_grey_area or _has_grey_peak(values):
            raise UsageError(
                "The masks have soft edges, and areas of grey beside black and white. Give each "
                "class a range of greys, as in --mask-values 0-63=0,64-191=1,192-255=2."
            )
        return _HALVES, words
    if survey.is_lossy and values.keys() - {0}:
        raise UsageError(
            "The masks are JPEGs, which blur class numbers. Save them as PNG, or give each class a "
            "range of greys, as in --mask-values 0-127=background,128-255=object."
        )
    if max(values, default=0) >= COLOUR:
        raise _ask("are colours", survey.colours, True, "")
    if survey.palettes_differ:
        raise _ask("give one palette index different colours", survey.colours, True)
    # Such as 0, 128 and 255, which were spread out in order to be seen.
    greys = sorted(values.keys() - {0, 255})
    is_spread = greys and greys[0] >= 25 and len(greys) < _FEW_GREYS and 255 in values
    if is_spread and not (survey.is_deep or survey.palette or field.size):
        raise _ask("are a few shades of grey, of which 255 may well be a class", values, False)
    return None


def _doubt_grey_palette(palette: dict[int, int]) -> None:
    """A GIF has a palette even if it was saved from plain greys."""
    moved = [(index, grey) for index, grey in sorted(palette.items()) if index != grey]
    if moved and max(palette.values()) < COLOUR:
        index, grey = moved[0]
        log.warning(
            f"The masks' palette is grey, and its index counts: the grey {grey} is the class "
            f"{index}. To go by the greys, give --mask-values '{spelled(grey, True)}={grey},…'."
        )


def _has_grey_peak(values: Counter[int]) -> bool:
    """Soft edges have all middle greys alike. A third class has its own, even in a thin ring."""
    middle = [values[grey] for grey in range(64, 192)]
    peak = max(sum(middle[at : at + 32]) for at in range(len(middle)))
    rest = min(sum(values[grey] for grey in span) for span in (range(64), range(192, 256)))
    return peak > 0.7 * sum(middle) and peak > rest / 5


def _is_blurred(values: Counter[int], is_lossy: bool) -> bool:
    """Sets of class numbers have no run of values just below 255."""
    white, between = (sum(values[v] for v in span) for span in (range(240, 256), range(16, 240)))
    near_white = sum(value in values for value in range(200, 255))
    return (
        max(values, default=0) < COLOUR
        and near_white >= (1 if is_lossy else 5)
        and 2 * white > between
    )


def _ask(
    cause: str, found: Counter[int], as_colours: bool, otherwise: str = _OR_KEEP
) -> UsageError:
    if len(found) > _MOST_SHOWN:
        return UsageError(
            f"The masks {cause}: {len(found):,} different ones, so their edges may be blurred. "
            "Save them as class numbers, or map every colour with --mask-values."
        )
    spec = ",".join(f"{spelled(value, as_colours)}={at}" for at, value in enumerate(sorted(found)))
    return UsageError(
        f"The masks {cause}. Give each a class, by number, by name or as `ignore`. "
        f"These were found in a sample: --mask-values '{spec}'.{otherwise}"
    )
