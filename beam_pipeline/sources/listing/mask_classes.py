"""Decides the classes of a source's masks: from its own names, --mask-values and --classes."""

from collections.abc import Collection, Sequence
from dataclasses import replace

import msgspec

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.mask_values import COLOUR, IGNORE, KEEP, Rule, parse_mask_values, rules_text
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.fields.base import Names
from beam_pipeline.fields.capabilities import HasNames
from beam_pipeline.fields.class_selection import ClassSelection
from beam_pipeline.fields.filtering import ONLY_CLASSES_ADVICE
from beam_pipeline.fields.masks import Masks
from beam_pipeline.fields.numbering import BACKGROUNDS, Numbering, normalized
from beam_pipeline.fields.rows import SourceInfo
from beam_pipeline.sources.listing.listing import Listing
from beam_pipeline.sources.reading import OpenedSource

# These keys of the manifest's `source_options` say how masks were read before their classes were
# renamed or dropped.
_VALUES_BEFORE, _CLASSES_BEFORE = "unselected_mask_values", "unselected_mask_classes"


def finalize_masks(listing: Listing, opened: OpenedSource, are_numbered: bool) -> None:
    """Sets the masks' classes, bit depth and mapping in the catalog, with lines that say so.

    `are_numbered` says that the rows hold their masks, whose classes the catalog has already.
    """
    # Imported here because it imports Pillow, which other sources do not need.
    from beam_pipeline.sources.detect.mask_values import infer_mask_field

    catalog, info, option = listing.catalog, opened.info, opened.options.mask_values
    chosen = _chosen_names(listing, opened.options.classes)
    parsed = parse_mask_values(option or KEEP)
    # Class numbers in --mask-values are the final ones, so the source's own names play no part.
    own = parsed.names if parsed.rules else tuple(info.mask_names)
    base = before_selection(opened.base_manifest).mask_classes if opened.base_manifest else ()
    if base and are_numbered:
        own = chosen = catalog.names[Masks.names_key]
    differs_from_reference = opened.reference is not None and bool(_renames(own, chosen))
    is_by_name = bool(chosen and own) and (_moves_a_class(own, chosen) or differs_from_reference)
    names = own if is_by_name else chosen or tuple(info.mask_names)
    field, names, summary = infer_mask_field(listing, names, option, info)
    lines = [summary]
    if is_by_name:
        field, names = _renumbered(field, names, chosen), chosen
        lines.append(f"The masks' classes are renumbered by name, as {listed(chosen, 6)}.")
    elif renames := _renames(own, names):
        log.warning(f"--classes renames the masks' classes by position: {listed(renames, 4)}.")
    if _moves_a_class(names, base) and not all(map(str.isdecimal, (*base, *names))):
        merged, _ = Numbering().after(base, list(map(normalized, names)))
        field, names = _renumbered(field, names, merged), merged
        lines.append(f"The masks' classes are numbered as the dataset's: {listed(merged, 6)}.")

    _set_masks(listing, field, names, lines)


def select_mask_classes(
    listing: Listing, opened: OpenedSource, selection: ClassSelection, other_names: Collection[str]
) -> Names:
    """Renames and drops the classes of finalized masks. Returns the names that they had.

    `other_names` are the classes of the source's other fields.
    """
    catalog = listing.catalog
    field = next(field for field in catalog.schema.fields if isinstance(field, Masks))
    given = catalog.names[Masks.names_key]
    named = {*selection.renames, *selection.only}
    if not given and not named.isdisjoint(other_names):
        return ()  # the options' numbers are those of labels or boxes
    own = tuple(map(normalized, given)) or _numbers_as_names(field)
    base = opened.base_manifest.mask_classes if opened.base_manifest else ()
    names, numbers, is_narrowed = selection.apply(own, base)
    if not is_narrowed and names == own:
        return own
    if not (given or field.rules or is_narrowed):
        raise UsageError(
            "--rename-classes needs masks whose classes have names. Name them in order with "
            "--classes, or map the values with --mask-values."
        )

    targets = [names[numbers[old]] if old in numbers else "" for old in range(len(own))]
    if is_narrowed:
        background = next(filter(_is_background, (*names, *own)), BACKGROUNDS[0])
        targets = [target or background for target in targets]
        names = names if background in names else (background, *names)
    if base:
        names, _ = Numbering().after(base, names)
    unselected = {_VALUES_BEFORE: rules_text(field.rules, field.by_colour), _CLASSES_BEFORE: given}
    listing.catalog = replace(
        catalog, resolved_options=(*catalog.resolved_options, *unselected.items())
    )
    selected = _renumbered(field, tuple(targets), names)
    selected = msgspec.structs.replace(selected, rules=_joined(selected.rules, selected.by_colour))
    lines = [f"The masks' other classes become {quoted(background)}."] if is_narrowed else []
    _set_masks(listing, selected, names, lines)
    return own


def before_selection(manifest: Manifest) -> Manifest:
    """Returns a manifest whose masks are as they were read, before any class was selected.

    A source that is added to the dataset is read in that way too, and then selected from.
    """
    options = manifest.source_options
    if _CLASSES_BEFORE not in options:
        return manifest
    classes = tuple(options[_CLASSES_BEFORE]) or ("0",)  # which stands for classes without names
    return replace(manifest, mask_classes=classes, mask_values=options.get(_VALUES_BEFORE) or None)


def _numbers_as_names(field: Masks) -> Names:
    """Returns a name for every class that masks without names may have."""
    count = max(number for *_, number in field.rules) + 1 if field.rules else field.ignore
    return tuple(map(str, range(count)))


def _is_background(name: str) -> bool:
    return name.strip("_").casefold() == BACKGROUNDS[0]


def _joined(rules: Sequence[Rule], by_colour: bool) -> tuple[Rule, ...]:
    """Returns the rules with adjacent ranges of greys joined, where they have the same class."""
    joined: list[Rule] = []
    for low, high, number in rules:
        if joined and joined[-1][1:] == (low - 1, number) and high < COLOUR and not by_colour:
            low = joined.pop()[0]
        joined.append((low, high, number))
    return tuple(joined)


def _set_masks(listing: Listing, field: Masks, names: Names, lines: Sequence[str]) -> None:
    """Puts the field and its names into the catalog, and adds lines to the source summary."""
    catalog = listing.catalog
    fields = tuple(field if isinstance(old, Masks) else old for old in catalog.schema.fields)
    listing.catalog = replace(
        catalog,
        schema=replace(catalog.schema, fields=fields),
        names=catalog.names | {field.names_key: names},
        source_summary=(*catalog.source_summary, *lines),
    )


def inherited_mask_values(info: SourceInfo, manifest: Manifest) -> str | None:
    """Returns how to map the masks of a source that is appended to a dataset, or None to infer it.

    That is as the dataset's were mapped, unless the source's own names say otherwise.
    """
    if info.mask_values or not (info.mask_names and manifest.mask_values):
        return info.mask_values or manifest.mask_values or KEEP
    parsed = parse_mask_values(manifest.mask_values)
    highest = max((high for _, high, number in parsed.rules if number != IGNORE), default=0)
    if not parsed.by_colour and highest < max(len(info.mask_names), len(manifest.mask_classes)):
        return KEEP  # the rules only renumbered the classes of another source
    return None if _moves_a_class(info.mask_names, manifest.mask_classes) else manifest.mask_values


def _moves_a_class(own: Sequence[str], chosen: Sequence[str]) -> bool:
    """Returns whether a class has another number among the chosen names, in any letter case."""
    positions = {normalized(name).casefold(): number for number, name in enumerate(chosen)}
    return any(
        positions.get(normalized(name).casefold(), number) != number
        for number, name in enumerate(own)
        if name not in chosen[number : number + 1]
    )


def _chosen_names(listing: Listing, classes: Sequence[str] | None) -> Names:
    """Returns the names from --classes, unless they are for the labels or for the boxes."""
    fields = listing.catalog.schema.fields
    first = next(field for field in fields if isinstance(field, HasNames) and field.takes_classes)
    return tuple(classes or ()) if isinstance(first, Masks) else ()


def _renames(own: Names, names: Names) -> list[str]:
    """Describes each class that has another name at its position. A number is no name."""
    return [
        f"{quoted(old)} to {quoted(new)}"
        for old, new in zip(own, names, strict=False)
        if normalized(old) != normalized(new) and not old.isdecimal()
    ]


def _renumbered(field: Masks, own: Names, chosen: Names) -> Masks:
    """Returns a field that gives each class the position of its name among the chosen ones."""
    positions = {normalized(name): number for number, name in enumerate(chosen)}
    numbers = {IGNORE: IGNORE}
    for number, name in enumerate(own):
        if normalized(name) in positions:
            numbers[number] = positions[normalized(name)]
    if missing := [name for number, name in enumerate(own) if number not in numbers]:
        log.warning(
            f"The classes that were chosen lack {listed(missing, 4)}, so an image is rejected if "
            f"its mask has that. {ONLY_CLASSES_ADVICE}"
        )
    unmapped = [(number, number, number) for number in range(len(own))]
    rules = field.rules or (*unmapped, (field.ignore, field.ignore, IGNORE))
    return msgspec.structs.replace(
        field,
        size=len(chosen),
        bits=max(field.bits, Masks.for_classes(len(chosen)).bits),
        rules=tuple((low, high, numbers[old]) for low, high, old in rules if old in numbers),
    )
