"""COCO: one JSON file, or a tree with one for each split."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence, Sized

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.annotations.selection import take_of_objects
from beam_pipeline.sources.detect.image_folder import folders_near
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import (
    Member,
    SplitFolder,
    parts_of,
    unused,
    used_by,
)
from beam_pipeline.sources.formats.coco.captions_and_keypoints import (
    OFFICIAL_NAME,
    PREFIXES,
    JoinedPoints,
    Skeletons,
    beside,
    captions_by_image,
)
from beam_pipeline.sources.formats.coco.json_file import (
    Annotation,
    Detailed,
    Faulty,
    read_categories,
    read_instances,
)
from beam_pipeline.sources.formats.coco.objects import Objects
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.json_kinds import is_json
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
_MOST_SPLIT_FOLDERS = 8


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        return Evidence("JSON") if is_json(probe.file) else None
    found = (m for m in probe.once(_members) if m.folder or probe.options.images)
    return next((Evidence(member.name) for member in found), None)


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        return CocoSource([SplitFolder(probe.file)], probe.options)
    if not (parts := parts_of(probe, probe.once(_members), _file_names)):
        from beam_pipeline.sources.formats.coco import single_file

        return single_file.open_source(probe)
    if len({part.split for part in parts}) < len(parts):
        names = [part.file.path.removeprefix(f"{probe.path}/") for part in parts]
        raise UsageError(
            f"Several files are for one split: {listed(names)}. Give one of them as SOURCE."
        )
    top = paths.absolute(probe.options.images or probe.path)
    return CocoSource(
        parts, probe.options, top, lambda files: unused(probe, [*files, *used_by(probe, parts)])
    )


def _members(probe: Probe) -> list[Member]:
    """COCO's `annotations/instances_SPLIT.json`, or `SPLIT/_annotations.coco.json`."""
    top, store, folders = probe.path, input_store(probe.path), probe.children[0]
    members = []
    files = store.children(paths.join(top, "annotations"))[1]
    matches = list(filter(None, map(OFFICIAL_NAME.fullmatch, files)))
    prefix = next((p for p in PREFIXES.values() if any(m[1] == p for m in matches)), None)
    for match in matches:
        if match[1] == prefix:
            name, split, whole = match[0], match[2], match[2] + (match[3] or "")
            places = (whole, f"images/{whole}", f"images/{split}")
            folder = next((p for p in places if store.is_folder(paths.join(top, p))), None)
            if not folder and "images" in folders and not store.children(f"{top}/images")[0]:
                folder = "images"
            members.append(Member(f"annotations/{name}", split, (*places, split), folder))
    for folder in folders if len(folders) <= _MOST_SPLIT_FOLDERS else ():
        if store.info(paths.join(top, name := f"{folder}/_annotations.coco.json")):
            members.append(Member(name, folder, (folder,), folder))
    return members


def _file_names(file: TextFile) -> list[str]:
    return [path_text(image.file_name) for image in read_instances(file, None).images]


class CocoSource:
    def __init__(
        self,
        parts: Sequence[SplitFolder],
        options: LabelOptions,
        top: str | None = None,
        unused: Callable[[list[str]], list[str]] = lambda files: [],
    ) -> None:
        self._parts, self._top = parts, top
        self._names: dict[int, str] = {}
        self._skeletons = Skeletons()
        self._files: list[dict[str, TextFile]] = []  # for each part, where each kind is
        asked, own = options.annotations or (), set()
        for part in parts:
            categories, kinds = read_categories(part.file)
            own.update(kinds)
            others = ((kind, beside(part.file, kind)) for kind in ("keypoints", "captions"))
            files = {kind: file for kind, file in others if file} if "boxes" in kinds else {}
            self._files.append(files := files | dict.fromkeys(kinds, part.file))
            for category in categories:
                self._add_category(part.file, category.id, str(category.name))
            if "keypoints" in asked and (file := files.get("keypoints")):
                self._skeletons.add(
                    file, categories if file is part.file else read_categories(file)[0]
                )
        present = {kind for files in self._files for kind in files}
        usual = ["boxes" if "boxes" in own else "captions"]
        self._kinds, left_out = take_of_objects(options, present, usual)
        if "keypoints" in self._kinds and not self._skeletons.names:
            raise UsageError("No category has `keypoints`, the list of its points' names.")
        used = [file.path for files in self._files for k, file in files.items() if k in self._kinds]
        self._reading = [*left_out, *unused([*used, *(part.file.path for part in parts)])]
        self._first = 0 if 0 in self._names else 1
        if not self._first and "boxes" in self._kinds:
            log.warning("A category has the id 0, the background's, so every id is raised by 1.")

    def _add_category(self, file: TextFile, number: int, name: str) -> None:
        if not 0 <= number < limits.MAX_CLASSES:
            raise UsageError(
                f"{file.name}: category id {number} is not from 0 to {limits.MAX_CLASSES - 1:,}."
            )
        if self._names.setdefault(number, name) != name:
            raise UsageError(
                f"{file.name}: category {number} is {quoted(name)}, "
                f"but elsewhere {quoted(self._names[number])}."
            )

    def info(self) -> SourceInfo:
        ids = range(self._first, max(self._names, default=0) + 1)
        uses = Counter(self._names.values())
        names = {i: name if uses[name] == 1 else f"{name}_{i}" for i, name in self._names.items()}
        has_boxes = "boxes" in self._kinds
        return SourceInfo(
            description="COCO captions" if self._kinds == {"captions"} else "COCO instances",
            images=[self._top] if self._top else folders_near(self._parts[0].file.path),
            boxes=has_boxes,
            box_names=[names.get(i, "") for i in ids],
            box_fields=("is_crowd", "area"),
            instance_masks="masks" in self._kinds,
            keypoints=self._skeletons.names,
            captions="captions" in self._kinds,
            reading=self._reading,
        )

    def rows(self) -> Iterator[Row]:
        for part, files in zip(self._parts, self._files, strict=True):
            yield from self._rows_of(part, {k: f for k, f in files.items() if k in self._kinds})

    def _rows_of(self, part: SplitFolder, files: dict[str, TextFile]) -> Iterator[Row]:
        file, split, folder = part
        captions = captions_by_image(files.get("captions"))
        joined = JoinedPoints(files["keypoints"]) if files.get("keypoints", file) != file else None
        form = Detailed if self._kinds & {"masks", "keypoints"} else Annotation
        images, listed_boxes = read_instances(file, form if "boxes" in files else None)
        ids = Counter(str(image.id) for image in images if not isinstance(image, Faulty))
        if twice := [image_id for image_id, count in ids.items() if count > 1]:
            raise UsageError(f"{file.name}: two images have the id {quoted(twice[0])}.")
        del ids
        if not listed_boxes and "boxes" in self._kinds:
            log.warning(f"{file.name} has no `annotations`, so its images get no boxes.")
        elif "keypoints" in self._kinds - files.keys():
            log.warning(f"{file.name} has no keypoints, so none of its boxes gets any.")
        reader = Objects(self._names, self._first, self._kinds, self._skeletons)
        objects, faults = reader.by_image(file, listed_boxes, joined)
        if images and self._is_spelled_out(folder, path_text(images[0].file_name)):
            folder = ""
        for image in images:
            name = path_text(image.file_name)
            key = str(image.image_id if isinstance(image, Faulty) else image.id)
            own, texts = objects.pop(key, [])[::-1], captions.pop(key, ())
            if isinstance(image, Faulty):
                yield Row(name, None, split, image.reason, None, folder)
                continue
            size = (image.width, image.height) if image.width and image.height else None
            boxes, masks, points = reader.apart(own)
            found = Annotations(
                boxes, (), size, None, key, instance_masks=masks, keypoints=points, captions=texts
            )
            yield Row(name, None, split, faults.pop(key, None), found, folder)
        _warn_of_orphans(
            file, "box", {**dict.fromkeys(faults, (None,)), **objects}, len(faults.keys() & objects)
        )
        _warn_of_orphans(files.get("captions", file), "caption", captions)

    def _is_spelled_out(self, folder: str, name: str) -> bool:
        """Whether a name starts at the tree's top, and not in its split's folder."""
        if not self._top or not name.startswith(f"{folder}/"):
            return False
        return not input_store(self._top).is_folder(f"{self._top}/{folder}/{folder}")


def _warn_of_orphans(
    file: TextFile, noun: str, by_image: Mapping[str, Sized], more: int = 0
) -> None:
    if by_image:
        log.warning(
            f"{file.name}: {counted(sum(map(len, by_image.values())) + more, noun)} left out, for "
            f"image ids that are missing or not listed: {listed(by_image, 3)}."
        )
