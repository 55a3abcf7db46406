"""Turns an annotation tool's export into rows, and says in the source summary how it did so."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.annotations.exports.model import Export, ExportedImage
from beam_pipeline.sources.annotations.exports.objects import (
    DrawnObject,
    assign_points,
    objects_of,
    objects_of_points,
)
from beam_pipeline.sources.annotations.selection import Selection, select_object_kinds
from beam_pipeline.sources.detect.pairing import warn_left_out
from beam_pipeline.sources.options import NONE, LabelOptions

_CLASS, _TAGS = "class", "tags"
_MAX_NAMED_UNUSED = 30


class ExportSource:
    """A source whose images, labels and shapes are all listed in a tool's export.

    All of it is held in memory, since only the whole shows which kinds of annotation there are.

    Args:
        export: What the files say.
        options: The user's options, of which --annotations and --label-type matter here.
        name: The source's name, for messages.
        description: The format, as the source summary names it.
        image_folders: The folders where the images' names may start, likeliest first.
    """

    def __init__(
        self,
        export: Export,
        options: LabelOptions,
        *,
        name: str,
        description: str,
        image_folders: Sequence[str],
    ) -> None:
        if options.label_type not in (None, _CLASS, _TAGS, NONE):
            raise UsageError(f"--label-type {options.label_type} does not apply to {description}.")
        if options.label_type == NONE:
            self._rows = [
                Row(one.name, None, one.split, folder=one.folder) for one in export.images
            ]
            self._info = SourceInfo(description=description, images=image_folders)
            return

        images = [image for image in export.images if image.is_annotated]
        _check_any_labels(export, images, name)
        not_annotated = [image.name for image in export.images if not image.is_annotated]
        warn_left_out(not_annotated, "image", "that nobody has annotated")

        self._kinds, not_stored = _select_kinds(options, images)
        objects = _objects_by_image(images, "keypoints" in self._kinds)
        all_objects = [one for of_image in objects for one in of_image]
        self._keypoint_names: list[str] = []
        if "keypoints" in self._kinds:
            used = {name for one in all_objects for name in one.keypoints}
            self._keypoint_names = _all_names(export.keypoint_names, sorted(used, key=_by_number))
        self._label_type = _label_type(options, images, has_objects=bool(all_objects))
        self._rows = list(map(self._row, images, objects))

        # Without declared names, the classes are numbered and checked as those of any source.
        box_names, tag_names = [], []
        if export.box_names and all_objects:
            box_names = _all_names(export.box_names, sorted({one.label for one in all_objects}))
        if export.tag_names and self._label_type:
            tags = {tag for image in images for tag in image.tags}
            tag_names = _all_names(export.tag_names, sorted(tags))
        self._info = SourceInfo(
            description=description,
            label_type=self._label_type,
            names=tag_names,
            images=image_folders,
            boxes="boxes" in self._kinds,
            box_names=box_names,
            instance_masks="masks" in self._kinds,
            keypoints=self._keypoint_names,
            reading=[
                *self._describe_labels(options),
                *self._describe_objects(all_objects),
                *not_stored,
                *_describe_unused(export),
                *export.summary,
            ],
        )

    def info(self) -> SourceInfo:
        return self._info

    def rows(self) -> Iterator[Row]:
        return iter(self._rows)

    def _row(self, image: ExportedImage, objects: Sequence[DrawnObject]) -> Row:
        tags = list(dict.fromkeys(image.tags))
        problem = image.problem
        if self._label_type == _CLASS and len(tags) > 1:
            problem = problem or f"it has several classes: {listed(tags)}"
        if problem:
            return Row(image.name, None, image.split, problem, None, image.folder)

        label: Any = None
        if self._label_type == _TAGS:
            label = tags
        elif tags:
            label = tags[0]
        annotations = Annotations(size=image.size)
        if objects and "boxes" in self._kinds:
            annotations = annotations._replace(boxes=[one.box() for one in objects])
            if "masks" in self._kinds and image.size:
                masks = [one.mask(image.size) for one in objects]
                annotations = annotations._replace(instance_masks=masks)
            if self._keypoint_names:
                annotations = annotations._replace(keypoints=list(map(self._keypoints, objects)))
        return Row(image.name, label, image.split, None, annotations, image.folder)

    def _keypoints(self, drawn: DrawnObject) -> list[float]:
        """Returns x, y and visibility for each keypoint name, with zeros for those it lacks."""
        values: list[float] = []
        for name in self._keypoint_names:
            point = drawn.keypoints.get(name)
            values += (point.x, point.y, point.visibility) if point else (0, 0, 0)
        return values

    def _describe_labels(self, options: LabelOptions) -> Iterator[str]:
        if self._label_type == _CLASS and not options.label_type:
            yield "No image has several labels, so they are classes. --label-type tags makes tags."
        elif self._label_type == _TAGS and not options.label_type:
            yield "Some images have several labels or none, so they are tags."

    def _describe_objects(self, objects: Sequence[DrawnObject]) -> Iterator[str]:
        """Yields a line for each rule that has made a box or a mask which nobody drew as such."""
        if "boxes" not in self._kinds:
            return
        has_masks = "masks" in self._kinds
        empty = sum(not row.annotations.boxes for row in self._rows if row.annotations)
        rotated = sum(outline.is_rotated for one in objects for outline in one.outlines)
        joined = sum(len(one.outlines) > 1 for one in objects)
        only_points = sum(not one.outlines for one in objects)
        only_boxes = sum(len(one.outlines) == 1 and one.outlines[0].is_rectangle for one in objects)
        if empty:
            yield f"Kept as background: {counted(empty, 'image')} without an object."
        if rotated:
            yield f"Stored as the upright box around it: {counted(rotated, 'rotated box')}."
        if joined:
            yield f"Joined into one object each: {counted(joined, 'group')} of shapes of one label."
        if only_points:
            given = "the box around its points" + (", and an empty mask" if has_masks else "")
            yield f"Given {given}: {counted(only_points, 'object')} drawn only as points."
        if only_boxes and has_masks:
            yield f"Given its rectangle as a mask: {counted(only_boxes, 'object')} drawn as a box."


def _check_any_labels(export: Export, images: Sequence[ExportedImage], name: str) -> None:
    """Raises UsageError if an export lists images, but nothing that could be stored with them."""
    if not export.images or any(_has_drawing(one) or one.tags or one.problem for one in images):
        return
    cause = "has no annotations"
    if export.unused:
        cause = f"has no labels of a supported kind, only {_count_unused(export)}"
    raise UsageError(f"{name} {cause}. --label-type none takes its images without labels.")


def _has_drawing(image: ExportedImage) -> bool:
    return bool(image.shapes or image.skeletons or image.points)


def _select_kinds(options: LabelOptions, images: Sequence[ExportedImage]) -> Selection:
    """Selects what is stored. By default that is everything, but no masks of mere rectangles."""
    present = set()
    if any(image.shapes for image in images):
        present |= {"boxes", "masks"}
    if any(image.skeletons or image.points for image in images):
        present |= {"boxes", "keypoints"}
    default = set(present)
    if all(shape.outline.is_rectangle for image in images for shape in image.shapes):
        default.discard("masks")
    return select_object_kinds(options, present, default)


def _objects_by_image(
    images: Sequence[ExportedImage], wants_keypoints: bool
) -> list[list[DrawnObject]]:
    """Returns each image's objects. An image whose points conflict gets a problem instead."""
    has_only_points = not any(image.shapes or image.skeletons for image in images)
    by_image, unassigned = [], 0
    for image in images:
        try:
            objects = objects_of_points(image.points) if has_only_points else objects_of(image)
            if wants_keypoints and not has_only_points:
                unassigned += assign_points(image.points, objects)
        except Rejected as reason:
            objects, image.problem = [], image.problem or str(reason)
        by_image.append(objects)
    if unassigned:
        log.warning(
            f"Left out {counted(unassigned, 'point')} of no single object. A point must be "
            "grouped with its object, or lie in only one box."
        )
    return by_image


def _label_type(
    options: LabelOptions, images: Sequence[ExportedImage], has_objects: bool
) -> str | None:
    """Returns whether the labels of whole images are classes or tags, or None without any."""
    tag_sets = [set(image.tags) for image in images if not image.problem]
    names = set().union(*tag_sets)
    if not names:
        return None
    if options.label_type:
        return options.label_type
    if any(len(tags) > 1 for tags in tag_sets):
        return _TAGS
    # Beside boxes, or with only one name, a missing label is an answer and not an omission.
    is_optional = has_objects or len(names) == 1
    return _TAGS if is_optional and not all(tag_sets) else _CLASS


def _all_names(declared: Iterable[str], used: Iterable[str]) -> list[str]:
    return list(dict.fromkeys([*declared, *used]))


def _by_number(name: str) -> tuple[int, str]:
    """Sorts names that are numbers by their value, and after all others."""
    return (len(name) if name.isdecimal() else 0), name


def _count_unused(export: Export) -> str:
    counts = [f"{count:,} × {what}" for what, count in sorted(export.unused.items())]
    return listed(counts, _MAX_NAMED_UNUSED)


def _describe_unused(export: Export) -> list[str]:
    return [f"Not read: {_count_unused(export)}."] if export.unused else []
