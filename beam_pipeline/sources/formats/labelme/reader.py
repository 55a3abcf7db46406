"""Turns parsed LabelMe files into rows."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, printable
from beam_pipeline.fields.rows import Annotations, Row, SourceInfo
from beam_pipeline.sources.annotations.exports.model import VISIBLE
from beam_pipeline.sources.annotations.selection import Selection, select_object_kinds
from beam_pipeline.sources.detect.file_tree import folder_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT
from beam_pipeline.sources.formats.labelme.json_file import LabelMeFile
from beam_pipeline.sources.formats.labelme.shapes import BACKGROUND, Instance, mask_of
from beam_pipeline.sources.options import LabelOptions


class PairedFile(NamedTuple):
    """A JSON file, and the image that it annotates."""

    image: str
    name: str
    content: LabelMeFile | Rejected  # or the reason why it cannot be parsed


class LabelMeSource:
    """A source with a JSON file for each image. LabelMe's flags become attributes.

    All files are held in memory, since only together do they show which flags and keypoints exist.

    Args:
        files: The parsed files with their images.
        options: The user's options, of which --annotations matters here.
        name: The source's name, for messages.
        image_folder: The folder that the images' names are relative to.
        split_by_folder: The split of each folder of images. It is empty if there are no splits.
        unused: The lines of the source summary that name the unused files.
    """

    def __init__(
        self,
        files: Sequence[PairedFile],
        options: LabelOptions,
        *,
        name: str,
        image_folder: str,
        split_by_folder: Mapping[str, str],
        unused: Sequence[str],
    ) -> None:
        self._files = files
        self._image_folder = image_folder
        self._split_by_folder = split_by_folder

        contents = [file.content for file in files if isinstance(file.content, LabelMeFile)]
        self._flags = _flag_names(contents)
        shape_types = {shape_type for content in contents for shape_type in content.shape_types}
        if contents and not shape_types and not self._flags:
            raise UsageError(f"{name} has no flags, and no shapes with an area.")
        keypoint_names = _keypoint_names(contents)
        has_holes = any(item.has_holes for content in contents for item in content.instances)
        self._kinds, not_stored = _select_kinds(
            options, shape_types, has_holes, bool(keypoint_names)
        )
        self._keypoint_names = keypoint_names if "keypoints" in self._kinds else []
        _warn_of_skipped_shapes(contents)
        self._summary = [
            *_describe_backgrounds(contents),
            *not_stored,
            *_describe_unread_keys(contents),
            *unused,
        ]

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="LabelMe",
            label_type="attributes" if self._flags else None,
            names=self._flags,
            images=[self._image_folder],
            boxes="boxes" in self._kinds,
            instance_masks="masks" in self._kinds,
            keypoints=self._keypoint_names,
            reading=self._summary,
        )

    def rows(self) -> Iterator[Row]:
        for image, name, content in self._files:
            split = self._split_by_folder.get(folder_of(image))
            try:
                if isinstance(content, Rejected):
                    raise content
                annotations = self._annotations(content)
            except Rejected as reason:
                yield Row(image, None, split, printable(f"{name}: {reason}"))
                continue
            flags = [int(content.flags.get(flag, 0)) for flag in self._flags]
            problem = NO_SPLIT if self._split_by_folder and not split else None
            yield Row(image, flags or None, split, problem, annotations)

    def _annotations(self, content: LabelMeFile) -> Annotations:
        instances = content.instances if "boxes" in self._kinds else []
        masks = (
            [mask_of(item, content.size) for item in instances] if "masks" in self._kinds else ()
        )
        keypoints = list(map(self._keypoints, instances)) if self._keypoint_names else ()
        return Annotations(
            [instance.box for instance in instances],
            size=content.size,
            instance_masks=masks,
            keypoints=keypoints,
        )

    def _keypoints(self, instance: Instance) -> list[float]:
        """Returns x, y and visibility for each keypoint name, with zeros for those it lacks."""
        values: list[float] = []
        for name in self._keypoint_names:
            if name in instance.keypoints:
                values += (*instance.keypoints[name], VISIBLE)
            else:
                values += (0, 0, 0)
        return values


def _flag_names(contents: Sequence[LabelMeFile]) -> list[str]:
    """Returns the sorted names of all flags, or nothing if no flag is ever set."""
    if not any(any(content.flags.values()) for content in contents):
        return []
    return sorted({name for content in contents for name in content.flags})


def _keypoint_names(contents: Sequence[LabelMeFile]) -> list[str]:
    names: set[str] = set()
    for content in contents:
        for instance in content.instances:
            names.update(instance.keypoints)
    return sorted(names)


def _select_kinds(
    options: LabelOptions, shape_types: set[str], has_holes: bool, has_keypoints: bool
) -> Selection:
    """Selects what is stored. By default that is everything, but no masks of mere rectangles."""
    present = ["boxes", "masks"] if shape_types else []
    if has_keypoints:
        present.append("keypoints")
    default = set(present)
    if shape_types == {"rectangle"} and not has_holes:
        default.remove("masks")
    return select_object_kinds(options, present, default)


def _describe_backgrounds(contents: Sequence[LabelMeFile]) -> list[str]:
    count = sum(content.background_count for content in contents)
    if not count:
        return []
    return [
        f"{BACKGROUND} is no class: {counted(count, 'shape')} with that label will only cut holes "
        "in the masks of earlier shapes."
    ]


def _describe_unread_keys(contents: Sequence[LabelMeFile]) -> list[str]:
    """Returns the summary line that names the keys which no record holds, such as `description`."""
    counts = Counter[tuple[str, str]]()
    for content in contents:
        counts.update(content.unread_keys)
    unread = [f"`{key}` of {counted(count, owner)}" for (key, owner), count in counts.items()]
    return [f"Not stored: {listed(sorted(unread), 20)}."] if unread else []


def _warn_of_skipped_shapes(contents: Sequence[LabelMeFile]) -> None:
    skipped = Counter[str]()
    for content in contents:
        skipped.update(content.skipped_shapes)
    if skipped:
        counts = [f"{count:,} × {kind}" for kind, count in sorted(skipped.items())]
        log.warning(f"Left out the shapes that make no object: {listed(counts)}.")
