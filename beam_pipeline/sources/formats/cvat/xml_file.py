"""Parses a file of CVAT's XML: its list of labels, its subsets and its images."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.vocabulary import TRAIN
from beam_pipeline.sources.annotations.exports.model import Export, ExportedImage
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.cvat.shapes import ShapeReader, declared_size
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_NO_SUBSET = "default"  # what CVAT writes for a task that is in no subset
_ANY = "any"  # the type of a label that every kind of shape may have
_OBJECT_TYPES = (_ANY, "rectangle", "polygon", "ellipse", "mask", "skeleton")


def parse_export(probe: Probe, path: str) -> Export:
    """Parses a file. Raises UsageError if it is malformed, or describes a video."""
    name = printable(paths.shown(path))
    export = Export()
    shapes = ShapeReader(export.unused)
    label_types: dict[str, str] = {}
    subset_of_file = ""
    images_by_task = defaultdict(list)
    annotated_tasks = set()
    for element in _children_of_root(path, name):
        if element.tag == "image":
            image = _image(element, shapes, paths.basename(path))
            image.split = image.folder or subset_of_file
            export.images.append(image)
            images_by_task[element.get("task_id")].append(image)
            if len(element):
                annotated_tasks.add(element.get("task_id"))
        elif element.tag == "meta":
            label_types, export.keypoint_names = _declared_labels(element)
            subset_of_file = element.findtext("task/subset") or element.findtext("job/subset") or ""
        elif element.tag == "track":
            raise UsageError(
                f"{name} is 'CVAT for video', whose tracks are not supported. In CVAT, export the "
                "dataset as 'CVAT for images 1.1', with its images."
            )
        elif element.tag != "version":
            export.unused[f"<{element.tag}>"] += 1

    # An image without shapes is background, but a whole task of them is work not yet begun.
    for task in images_by_task.keys() - annotated_tasks:
        for image in images_by_task[task]:
            image.is_annotated = False
    shapes.resolve_point_lists()
    _name_classes(export, label_types)
    _name_splits(export, name)
    return export


def _children_of_root(path: str, name: str) -> Iterator[Any]:
    """Yields the elements within `<annotations>`, and holds only one of them at a time."""
    from lxml import etree

    store = input_store(path)
    if store.info(path) is None:
        raise UsageError(f"{name} is not a file.")
    with store.open(path) as file:
        events = etree.iterparse(
            file, resolve_entities=False, remove_comments=True, remove_pis=True
        )
        try:
            for _, element in events:
                parent = element.getparent()
                if parent is None or parent.getparent() is not None:
                    continue
                if parent.tag != "annotations":
                    raise UsageError(
                        f"{name} is not CVAT's XML: its outermost element is "
                        f"{quoted(parent.tag)}, not 'annotations'."
                    )
                yield element
                element.clear()
        except etree.XMLSyntaxError as error:
            cause = printable(error.msg)
            raise UsageError(f"{name}: the XML is cut short or malformed: {cause}.") from None


def _image(element: Any, shapes: ShapeReader, file_name: str) -> ExportedImage:
    """Returns an `<image>`. Only a project's have a subset, which is also their folder."""
    name, folder = path_text(element.get("name", "")), element.get("subset", "")
    try:
        if not name:
            raise Rejected("the image has no name")
        image = ExportedImage(name, declared_size(element), folder=folder)
        shapes.read(element, image)
    except Rejected as reason:
        problem = printable(f"{file_name}, line {element.sourceline}: {reason}")
        return ExportedImage(name, folder=folder, problem=problem)
    return image


def _declared_labels(meta: Any) -> tuple[dict[str, str], list[str]]:
    """Returns the type of each label by its name, and the names of the skeletons' points."""
    types, point_names = {}, []
    for label in meta.iterfind("*/labels/label"):  # below <task>, <job> or <project>
        name = (label.findtext("name") or "").strip()
        if name and label.findtext("parent"):
            point_names.append(name)
        elif name:
            types[name] = label.findtext("type") or _ANY
    return types, point_names


def _name_classes(export: Export, label_types: dict[str, str]) -> None:
    """Takes the classes in CVAT's order, with unused ones, so that all jobs number them alike."""
    images = export.images
    drawn = {shape.label for image in images for shape in image.shapes}
    drawn |= {skeleton.label for image in images for skeleton in image.skeletons}
    tags = {tag for image in images for tag in image.tags}
    for name, label_type in label_types.items():
        if label_type in _OBJECT_TYPES or name in drawn:
            export.box_names.append(name)
        if label_type == "tag" or name in tags or (label_type == _ANY and not drawn):
            export.tag_names.append(name)


def _name_splits(export: Export, name: str) -> None:
    """Replaces each image's subset by its split, or by None if no image is in a subset."""
    subsets = dict.fromkeys(image.split or _NO_SUBSET for image in export.images)
    splits: dict[str, str] = {}
    if subsets.keys() - {_NO_SUBSET}:
        for subset in subsets:
            splits[subset] = TRAIN if subset == _NO_SUBSET else split_name(subset, name)
        pairs = [f"{quoted(subset)} is {split}" for subset, split in splits.items()]
        export.summary.append(f"The subsets are the splits: {listed(pairs)}.")
    for image in export.images:
        image.split = splits.get(image.split or _NO_SUBSET)
