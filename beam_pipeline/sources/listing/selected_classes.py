"""Builds a source's ClassSelection from its options, and refuses names that the source lacks."""

from collections.abc import Collection, Iterable
from difflib import get_close_matches

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.class_selection import ClassSelection
from beam_pipeline.fields.numbering import normalized
from beam_pipeline.sources.options import parse_renames
from beam_pipeline.sources.reading import OpenedSource

_NEAR_NAMES = 3


def class_selection_of(opened: OpenedSource) -> ClassSelection:
    """Returns what --rename-classes and --only-classes ask for."""
    options = opened.options
    return ClassSelection(
        renames={normalized(old): normalized(new) for old, new in options.renames.items()},
        only=tuple(map(normalized, options.only_classes or ())),
        keeps_empty=bool(options.keep_empty),
        keeps_numbers=opened.reference is not None,
    )


def check_selected_names(
    selection: ClassSelection, source_names: Iterable[str], opened: OpenedSource
) -> None:
    """Raises UsageError if an option names a class that no field of the source has.

    A source that is added to a dataset need not have the classes that the dataset knows.
    """
    names = list(dict.fromkeys(filter(None, source_names)))
    excused = _known_to_dataset(opened)
    for name in selection.renames:
        if name not in names and name not in excused:
            raise _unknown("--rename-classes", name, names, opened)
    renamed = list(dict.fromkeys(selection.renamed(names)))
    for name in selection.only:
        if name in renamed or name in excused:
            continue
        if name in selection.renames:
            raise UsageError(
                f"--only-classes names {quoted(name)}, which --rename-classes has renamed. Give "
                f"its new name, {quoted(selection.renames[name])}."
            )
        raise _unknown("--only-classes", name, renamed, opened)
    # Where no field knows any of the names, nothing would be left out.
    if names and selection.only and {*renamed, *_stored_names(opened)}.isdisjoint(selection.only):
        raise _unknown("--only-classes", selection.only[0], renamed, opened)


def _known_to_dataset(opened: OpenedSource) -> set[str]:
    dataset = opened.options.dataset
    if dataset is None:
        return set()
    return {
        *map(normalized, parse_renames(dataset.recorded("rename_classes") or ())),
        *map(normalized, dataset.recorded("only_classes") or ()),
        *_stored_names(opened),
    }


def _stored_names(opened: OpenedSource) -> set[str]:
    manifest = opened.base_manifest
    if manifest is None:
        return set()
    return {*manifest.classes, *manifest.box_classes, *manifest.mask_classes, *manifest.attributes}


def _unknown(option: str, name: str, names: Collection[str], opened: OpenedSource) -> UsageError:
    if not names:
        advice = ""
        if opened.info.label_type == "attributes":
            advice = " Choose attributes with --attributes, and rows with --where."
        return UsageError(
            f"{option} is for classes, tags, boxes and masks, but the source has none.{advice}"
        )
    by_folded = {one.casefold(): one for one in names}
    near = [by_folded[one] for one in get_close_matches(name.casefold(), by_folded, _NEAR_NAMES)]
    advice = f" Did you mean {' or '.join(map(quoted, near))}?" if near else ""
    return UsageError(
        f"{option}: the source has no class {quoted(name)}.{advice} "
        f"Its classes are {listed(names, 20)}."
    )
