"""Reads a whole source once, checks it, and holds its rows as compact columns."""

import gc
import operator
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.options import LabelOptions, PathLike, check_choice
from beam_pipeline.core.rows import LABEL_TYPES, Annotations, Row, Schema, Source, SourceInfo
from beam_pipeline.sources.catalog import Block, Catalog
from beam_pipeline.sources.classes import number_classes
from beam_pipeline.sources.detect import Context, open_source
from beam_pipeline.sources.roots import find_images
from beam_pipeline.storage import paths

_BITS = b"01" + b"?" * 254


@dataclass
class Listing:
    """Row i of the source is position i of each column, and key i of each sparse one."""

    catalog: Catalog = field(init=False)
    filenames: list[str] = field(default_factory=list)
    labels: list[Any] = field(default_factory=list)
    splits: list[str | None] = field(default_factory=list)
    folders: dict[int, str] = field(default_factory=dict)
    problems: dict[int, str] = field(default_factory=dict)
    annotations: dict[int, Annotations] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.filenames)

    def block(self, ids: Sequence[int]) -> Block:
        block: Block = {
            "ids": list(ids),
            "filenames": [self.filenames[i] for i in ids],
            "labels": [self.labels[i] for i in ids],
        }
        for name in ("folders", "problems", "annotations"):
            sparse = getattr(self, name)
            if sparse and any(column := [sparse.get(i) for i in ids]):
                block[name] = column
        return block

    def image_names(self) -> list[str]:
        """Each row's path below the image folder."""
        if not self.folders:
            return self.filenames
        return [paths.join(self.folders.get(i, ""), name) for i, name in enumerate(self.filenames)]


def read_listing(source: PathLike | Source, options: LabelOptions, context: Context) -> Listing:
    with _without_collector():
        opened = open_source(source, options, context)
        info = opened.info()
        check_choice("The source's label_type", info.label_type, LABEL_TYPES)
        listing = _read_rows(opened, info)
        if not listing:
            raise UsageError("The source lists no images.")
        if options.classes and (info.layout == "mtcnn" or not (info.label_type or info.boxes)):
            raise UsageError(f"--classes does not apply to {info.description}.")
        has_classes = info.label_type == "class"
        classes = _number_labels(listing, info, options.classes) if has_classes else ()
        box_choice = None if has_classes else options.classes
        box_classes = _number_boxes(listing, info, box_choice) if info.boxes else ()
    names = () if has_classes else tuple(info.names)
    schema = Schema(
        info.label_type,
        len(classes or names),
        info.boxes,
        tuple(info.box_fields),
        info.landmarks,
        info.identity,
        info.layout or ("detection" if info.boxes else "standard"),
    )
    images = find_images(options.images, info.images, _usable_names(listing))
    listing.catalog = Catalog(info.description, images, schema, classes, box_classes, names)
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


def _read_rows(source: Source, info: SourceInfo) -> Listing:
    listing = Listing()
    shared: dict[Any, Any] = {None: None}  # one object for each distinct label
    splits: dict[str | None, str | None] = {None: None}
    for number, row in enumerate(source.rows()):
        filename, label, split, problem, annotations, folder = row
        if (
            info.label_type
            and not problem
            and (label is None or (type(label) is str and not label))
        ):
            problem = "the label is empty"
        if problem:
            listing.problems[number] = problem
            label = annotations = None
        elif info.label_type:
            label = _checked_label(row, info, shared)
        if split not in splits:
            splits[split] = split_name(str(split), f"Row {number}")
        listing.filenames.append(str(filename))
        listing.labels.append(label if info.label_type else None)
        listing.splits.append(splits[split])
        if folder:
            listing.folders[number] = folder
        if not problem and (info.landmarks or info.identity or annotations):
            listing.annotations[number] = _checked_annotations(row, info)
    return listing


def _checked_label(row: Row, info: SourceInfo, shared: dict[Any, Any]) -> Any:
    label: Any = row.label
    try:
        if info.label_type == "class":
            label = label if isinstance(label, str) else operator.index(label)
            return shared.setdefault(label, label)
        if len(label) == len(info.names):
            if info.label_type == "number":
                return [float(value) for value in label]
            flags = label if isinstance(label, bytes) else bytes(map(_exact_int, label))
            if "?" not in (bits := flags.translate(_BITS).decode()):
                return shared.setdefault(bits, bits) if len(bits) <= 16 else bits
    except (TypeError, ValueError):
        pass
    needed = {
        "class": "a name or a whole number",
        "attributes": f"{len(info.names)} values of 0 or 1",
        "number": f"{len(info.names)} numbers",
    }[info.label_type or ""]
    raise UsageError(f"{quoted(row.filename)} has the label {quoted(label)}, but needs {needed}.")


def _exact_int(value: float) -> int:
    return int(value) if value in (0, 1) else 2


def _checked_annotations(row: Row, info: SourceInfo) -> Annotations:
    found = row.annotations or Annotations()
    if len(found.landmarks) != 2 * info.landmarks:
        lacks = f"{info.landmarks} landmarks"
    elif info.identity and found.identity is None:
        lacks = "an identity"
    elif any(len(box.fields) != len(info.box_fields) for box in found.boxes):
        lacks = f"{len(info.box_fields)} fields for each box"
    elif found.boxes and not info.boxes:
        lacks = "no boxes"
    else:
        return found
    raise UsageError(
        f"{quoted(row.filename)} does not fit its source's info(), which says {lacks}."
    )


def _number_labels(
    listing: Listing, info: SourceInfo, chosen: Sequence[str] | None
) -> tuple[str, ...]:
    labels = set(listing.labels) - {None}
    table = number_classes(labels, info.names, chosen)
    if reasons := {label: table.unknown(label, info.names) for label in labels - {*table.numbers}}:
        rows = enumerate(listing.labels)
        listing.problems |= {i: reasons[label] for i, label in rows if label in reasons}
    listing.labels = [table.numbers.get(label) for label in listing.labels]
    return tuple(table.names)


def _number_boxes(
    listing: Listing, info: SourceInfo, chosen: Sequence[str] | None
) -> tuple[str, ...]:
    labels = {box.label for found in listing.annotations.values() for box in found.boxes}
    table = number_classes(labels, info.box_names, chosen, first=1)
    if all(table.numbers.get(label) == label for label in labels):
        return tuple(table.names)
    reasons = {label: table.unknown(label, info.box_names) for label in labels - {*table.numbers}}
    for i, found in list(listing.annotations.items()):
        if unknown := [box.label for box in found.boxes if box.label in reasons]:
            listing.problems[i] = reasons[unknown[0]]
            del listing.annotations[i]
        else:
            boxes = [box._replace(label=table.numbers[box.label]) for box in found.boxes]
            listing.annotations[i] = found._replace(boxes=boxes)
    return tuple(table.names)
