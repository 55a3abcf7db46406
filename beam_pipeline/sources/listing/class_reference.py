"""Reads the class names of a finished dataset, so that another can number its classes alike.

That serves --classes-from, appending to a dataset, and converting one again.
"""

from collections.abc import Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import DatasetError, UsageError
from beam_pipeline.core.manifest import Manifest, parse_manifest
from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.names import MANIFEST
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.layouts import LAYOUTS, first_class_of
from beam_pipeline.fields.numbering import box_names_by_number
from beam_pipeline.storage import paths, store_for

_COUNT_FROM = "labels_count_from"  # a key of the manifest's `source_options`


class ClassReference(NamedTuple):
    """The classes of the dataset that --classes-from names."""

    names: tuple[str, ...]  # from the first class on
    first_class: int  # 1 if the number 0 is reserved for the background, and otherwise 0
    layout: str
    box_names: tuple[str, ...] = ()  # if its boxes have other classes than its images


def read_reference(dataset: PathLike, of_tags: bool) -> ClassReference:
    """Returns a dataset's classes, or else its masks' classes. With `of_tags`, returns its tags.

    Raises:
        UsageError: If the dataset is not finished, or has no such names.
    """
    folder = paths.absolute(dataset)
    shown = printable(paths.shown(folder))
    path = paths.join(folder, MANIFEST)
    if not store_for(path).info(path):
        raise UsageError(
            f"--classes-from: {shown} is not a finished dataset: it has no {MANIFEST}."
        )
    try:
        manifest = parse_manifest(store_for(path).read(path), paths.shown(path))
    except DatasetError as error:
        raise UsageError(f"--classes-from: {error}") from None

    if manifest.classes and not of_tags:
        first_class = first_class_of(manifest)
        has_both = manifest.box_classes != manifest.classes
        box_names = box_names_of(manifest) if has_both else ()
        return ClassReference(
            manifest.classes[first_class:], first_class, manifest.layout, box_names
        )
    names = manifest.attributes if of_tags else manifest.mask_classes
    if not names:
        raise UsageError(f"--classes-from: {shown} has no {'tags' if of_tags else 'classes'}.")
    first_class = first_class_of(manifest) if manifest.layout in LAYOUTS else 0
    return ClassReference(names, first_class, manifest.layout)


def warn_if_boxes_differ(reference: ClassReference | None, box_names: Sequence[str]) -> None:
    """Warns if a number means another class of boxes here than in the reference's dataset.

    Where images and boxes both have classes, --classes-from numbers only those of the images.
    """
    pairs = zip(reference.box_names if reference else (), box_names, strict=False)
    for there, here in pairs:
        if there and here and there != here:
            log.warning(
                "--classes-from numbers the images' classes, but not the boxes': that dataset's "
                f"number for {quoted(there)} means {quoted(here)} here."
            )
            return


def box_names_of(manifest: Manifest) -> tuple[str, ...]:
    """Returns the boxes' class names from the first class on, with "" for an unused number."""
    return box_names_by_number(manifest, first_class_of(manifest))


def numbering_options(catalog: Catalog) -> dict[str, int]:
    """Returns the entries of `source_options` by which later rows' labels are read alike."""
    return {} if catalog.labels_count_from is None else {_COUNT_FROM: catalog.labels_count_from}


def labels_count_from(manifest: Manifest | None) -> int | None:
    """Returns the label that meant the first of a dataset's --classes, if that is recorded."""
    first = manifest.source_options.get(_COUNT_FROM) if manifest else None
    return first if isinstance(first, int) else None
