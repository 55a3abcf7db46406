"""LabelMe: a JSON file for each image, which may hold the image itself."""

import posixpath
from collections import Counter
from collections.abc import Iterator

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import read_annotation, threads_for
from beam_pipeline.sources.annotations.selection import select_object_kinds
from beam_pipeline.sources.detect.evidence import heads_of, outweigh_classes, several
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.label_files import sidecars_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, pair_up, splits_by_folder, warn_of
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import images_for, unused_files
from beam_pipeline.sources.formats.labelme.json_file import Labelled, parse_labelme
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.text.json_kinds import LABELME, other_json
from beam_pipeline.storage import paths

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return None
    tree = probe.once(tree_of)
    files = probe.once(sidecars_of).get("json") or tree.ending(".json")
    is_one = LABELME in map(other_json, heads_of(tree, files)) and outweigh_classes(probe, files)
    return Evidence(several(files)) if is_one else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder or not probe.once(tree_of).ending(".json"):
        raise UsageError(
            f"--format labelme needs a folder of JSON files, which {probe.name} is not."
        )
    return LabelMeSource(probe)


class LabelMeSource:
    """It is read whole, since only all files together tell the flags and the keypoints."""

    def __init__(self, probe: Probe) -> None:
        tree = probe.once(tree_of)
        self._images, pictures = images_for(probe)
        self._files = _read_all(probe, pictures)
        used = {picture for picture, _, _ in self._files}
        warn_of([name for name in pictures if name not in used], "image", "without a JSON file")
        self._splits = splits_by_folder(picture for picture, _, _ in self._files)

        sound = [found for _, _, found in self._files if isinstance(found, Labelled)]
        shapes, unread = Counter[str](), Counter[str]()
        for found in sound:
            shapes.update(found.shapes)
            unread.update(found.unread)
        flags = {name: is_set for found in sound for name, is_set in found.flags.items()}
        self._flags = sorted(flags) if any(any(found.flags.values()) for found in sound) else []
        points = sorted({name for found in sound for one in found.things for name in one.points})
        if sound and not shapes and not self._flags:
            raise UsageError(f"{probe.name} has no flags, and no shapes with an area.")
        present = ["boxes", "masks"] * bool(shapes) + ["keypoints"] * bool(points)
        usual = [kind for kind in present if kind != "masks" or shapes.keys() != {"rectangle"}]
        self._kinds, left_out = select_object_kinds(probe.options, present, usual)
        self._points = points if "keypoints" in self._kinds else []
        if unread:
            kinds = [f"{count:,} × {kind}" for kind, count in sorted(unread.items())]
            log.warning(f"Left out the shapes that make no object: {listed(kinds)}.")
        read = [name for _, name, _ in self._files]
        self._reading = [*left_out, *unused_files(tree, [*pictures, *read])]

    def info(self) -> SourceInfo:
        return SourceInfo(
            description="LabelMe",
            label_type="attributes" if self._flags else None,
            names=self._flags,
            images=[self._images],
            boxes="boxes" in self._kinds,
            instance_masks="masks" in self._kinds,
            keypoints=self._points,
            reading=self._reading,
        )

    def rows(self) -> Iterator[Row]:
        for picture, name, found in self._files:
            split = self._splits.get(folder_of(picture))
            if isinstance(found, Rejected):
                yield Row(picture, None, split, printable(f"{name}: {found}"))
                continue
            flags = [int(found.flags.get(flag, 0)) for flag in self._flags]
            problem = NO_SPLIT if self._splits and not split else None
            yield Row(picture, flags or None, split, problem, self._annotations(found))

    def _annotations(self, found: Labelled) -> Annotations:
        things = found.things if "boxes" in self._kinds else []
        keypoints = [
            [
                v
                for n in self._points
                for v in ((*one.points[n], 2) if n in one.points else (0, 0, 0))
            ]
            for one in things
        ]
        return Annotations(
            [one.box for one in things],
            size=found.size,
            instance_masks=[one.parts for one in things] if "masks" in self._kinds else (),
            keypoints=keypoints if self._points else (),
        )


def _read_all(probe: Probe, pictures: list[str]) -> list[tuple[str, str, Labelled | Rejected]]:
    """Each file after its image: that of its own name, else of `imagePath`, else itself."""
    tree = probe.once(tree_of)
    files, known = sorted(tree.ending(".json")), set(pictures)
    twins = {name: picture for picture, some in pair_up(pictures, files).items() for name in some}

    def read(name: str) -> Labelled | Rejected:
        try:
            return parse_labelme(read_annotation(tree.path(name), limits.MAX_LABELME_BYTES))
        except Rejected as reason:
            return reason.with_traceback(None)

    entries, orphans = [], []
    for name, found in zip(files, ordered_map(read, files, threads_for(tree.top)), strict=True):
        picture = twins.get(name)
        if picture is None and isinstance(found, Labelled):
            given = path_text(found.picture)
            tried = (posixpath.normpath(paths.join(folder_of(name), given)), paths.basename(given))
            picture = next((one for one in tried if one in known), None)
        is_labelme = isinstance(found, Labelled) or other_json(tree.head(name)) == LABELME
        if picture is None and is_labelme and (isinstance(found, Rejected) or found.has_picture):
            picture = name if probe.options.images is None else tree.path(name)
        if picture is not None:
            entries.append((picture, name, found))
        elif is_labelme:
            orphans.append(name)
    warn_of(orphans, "JSON file", "without an image")
    return entries
