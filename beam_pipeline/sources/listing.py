"""Reads a whole source once, checks it, and holds its rows as compact columns."""

import gc
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.catalog import Catalog, Schema
from beam_pipeline.fields.label import Label, label_of
from beam_pipeline.fields.registry import KINDS
from beam_pipeline.fields.rows import Annotations, Columns, Source, SourceInfo
from beam_pipeline.sources.checks import check, check_images
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.probe import Context
from beam_pipeline.sources.reference import Reference, read_reference
from beam_pipeline.sources.registry import open_source
from beam_pipeline.sources.roots import find_images, start_at_root

_SHARED_LABELS = 1 << 16


@dataclass(kw_only=True)
class Listing(Columns):
    catalog: Catalog = field(init=False)
    reference: Reference | None = None  # of --classes-from


def read_listing(source: PathLike | Source, options: LabelOptions, context: Context) -> Listing:
    reference = None if options.classes_from is None else read_reference(options.classes_from)
    if reference:
        options = replace(options, classes=reference.names, classes_from=None)
    with _without_collector():
        opened, guessed = open_source(source, options, context)
        info = opened.info()
        schema = Schema.of(info)
        listing = _read_rows(opened, info, schema)
        if not listing:
            raise UsageError("The source lists no images.")
        schema, names = schema.numbered(listing, info, options.classes)
    images = find_images(options.images, info.images, _usable_names(listing))
    if options.images is None and isinstance(source, str | os.PathLike):
        check_images(os.fspath(source), images)
    reading = list(opened.info().reading)  # only now does it know every line that it skipped
    if not listing.folders and start_at_root(images, listing.filenames):
        listing.filenames = [name.lstrip("/") for name in listing.filenames]
        reading.append("Paths that start with / are read from the images' folder.")
    listing.catalog = Catalog(info.description, images, schema, names, tuple(reading))
    listing.reference = reference
    check(listing, info, listing.catalog, options, guessed)
    return listing


def _usable_names(listing: Listing) -> list[str]:
    names = listing.image_names()
    if listing.problems:
        names = [name for i, name in enumerate(names) if i not in listing.problems]
    if not names:
        first = f"{quoted(listing.filenames[0])}: {printable(listing.problems[0])}"
        raise UsageError(f"No row can be used. The first is {first}.")
    return names


@contextmanager
def _without_collector() -> Iterator[None]:
    """Millions of rows are made and none is garbage, so the collector's passes are pure cost."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def _read_rows(source: Source, info: SourceInfo, schema: Schema) -> Listing:
    listing, kind = Listing(), label_of(schema.fields)
    always_annotated = any(field.in_every_row for field in schema.fields)
    shared: dict[Any, Any] = {}  # so that a label which many rows have is checked and held once
    splits: dict[str | None, str | None] = {None: None}
    for number, row in enumerate(source.rows()):
        filename, given, split, problem, annotations, folder = row
        label = None
        if kind is not None and not problem:
            is_plain = type(given) in (str, int, bytes)
            if given is None or (type(given) is str and not given):
                problem = "the label is empty"
            elif not is_plain or (label := shared.get(given)) is None:
                label = _checked_label(filename, given, kind)
                if is_plain and len(shared) < _SHARED_LABELS:
                    shared[given] = label
        if problem:
            listing.problems[number] = problem
        elif annotations or always_annotated:
            listing.annotations[number] = _checked(filename, annotations or Annotations(), info)
        if split not in splits:
            splits[split] = split_name(str(split), f"Row {number}")
        listing.filenames.append(str(filename))
        listing.labels.append(label)
        listing.splits.append(splits[split])
        if folder:
            listing.folders[number] = folder
    return listing


def _checked_label(filename: str, label: Any, kind: Label) -> Any:
    try:
        return kind.checked(label)
    except (TypeError, ValueError):
        raise UsageError(
            f"{quoted(filename)} has the label {quoted(label)}, but needs {kind.needs()}."
        ) from None


def _checked(filename: str, found: Annotations, info: SourceInfo) -> Annotations:
    for kind in KINDS:
        if says := kind.lacks(found, info):
            raise UsageError(
                f"{quoted(filename)} does not fit its source's info(), which says {says}."
            )
    return found
