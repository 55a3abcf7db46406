"""The classes of a finished dataset, for --classes-from."""

import re
from typing import NamedTuple

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Manifest, parse_manifest
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import MANIFEST
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.fields.numbering import BACKGROUNDS
from beam_pipeline.storage import paths, store_for


class Reference(NamedTuple):
    names: tuple[str, ...]  # from the first class on
    first_class: int
    layout: str


def read_reference(dataset: PathLike, of_tags: bool) -> Reference:
    folder = paths.absolute(dataset)
    path, shown = paths.join(folder, MANIFEST), printable(paths.shown(folder))
    if not store_for(path).info(path):
        raise UsageError(
            f"--classes-from: {shown} is not a finished dataset: it has no {MANIFEST}."
        )
    try:
        manifest = parse_manifest(store_for(path).read(path), paths.shown(path))
    except DatasetError as error:
        raise UsageError(f"--classes-from: {error}") from None
    classes = () if of_tags else manifest.classes
    if not (names := classes or (manifest.attributes if of_tags else manifest.mask_classes)):
        raise UsageError(f"--classes-from: {shown} has no {'tags' if of_tags else 'classes'}.")
    first = first_class_of(manifest) if classes or manifest.layout in LAYOUTS else 0
    return Reference(names[first:] if classes else names, first, manifest.layout)


def box_names_of(manifest: Manifest) -> tuple[str, ...]:
    """From the first class on, with "" for a number that no class has."""
    names = manifest.box_classes[first_class_of(manifest) :]
    return tuple(re.sub(r"^unused_\d+$", "", name) for name in names)


def first_class_of(manifest: Manifest) -> int:
    if layout := LAYOUTS.get(manifest.layout):
        return layout.first_class
    return int(next(iter(manifest.classes), "") in BACKGROUNDS)
