"""YOLO: Ultralytics' and Darknet's trees, with or without their file of settings."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress

from beam_pipeline.core import limits
from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.fields.rows import Annotations, Source, SourceInfo
from beam_pipeline.sources.annotations.per_image_files import (
    FileGroups,
    Item,
    read_annotation,
    threads_for,
)
from beam_pipeline.sources.annotations.selection import select_object_kinds
from beam_pipeline.sources.detect.evidence import heads_of, outweigh_classes, several
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.image_folder import spread
from beam_pipeline.sources.detect.label_files import MOST_OPENED, sidecars_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, splits_by_folder, warn_of
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import unused_files
from beam_pipeline.sources.formats.yolo import settings as yolo_settings
from beam_pipeline.sources.formats.yolo.files import Files
from beam_pipeline.sources.formats.yolo.label_file import (
    POLYGONS,
    REPEATED,
    LabelParser,
    label_rows,
)
from beam_pipeline.sources.formats.yolo.settings import ENDINGS, Settings, are_settings
from beam_pipeline.storage import paths

OPTIONS = ()
_ROWS = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[01]?\.?\d+(e-?\d+)?){4}")
_SAMPLED = 200


def detect(probe: Probe) -> Evidence | None:
    if not probe.is_folder:
        is_named = probe.path.lower().endswith(ENDINGS)
        is_one = is_named and are_settings(probe.path, "\n".join(x for _, x in probe.file.head()))
        return Evidence("it has `names` or `nc`") if is_one else None
    settings, labels = probe.once(_settings_files)[:1], probe.once(sidecars_of).get("txt", [])
    if not settings and not any(map(_ROWS.match, heads_of(probe.once(tree_of), labels))):
        return None
    if not outweigh_classes(probe, labels):  # Ultralytics classifies from plain class folders
        return None
    return Evidence(", ".join([*settings, *([several(labels)] if labels else [])]))


def _settings_files(probe: Probe) -> list[str]:
    """Those nearest the top."""
    tree = probe.once(tree_of)
    found = [n for n in tree.ending(*ENDINGS)[:MOST_OPENED] if are_settings(n, tree.head(n))]
    return [name for name in found if name.count("/") == found[0].count("/")]


def open_source(probe: Probe) -> Source:
    if probe.options.images is not None:
        raise UsageError("--images cannot go with YOLO, whose labels are found from the images.")
    found = probe.once(_settings_files) if probe.is_folder else [probe.path]
    if len(found) > 1:
        raise UsageError(
            f"{probe.name} has several YOLO settings: {listed(found)}. Give one as SOURCE."
        )
    if found:
        return YoloSource(
            probe, yolo_settings.read_settings(probe, paths.join(probe.path, found[0]))
        )
    tree = probe.once(tree_of)
    files = [tree.path(name) for name in (*tree.named("classes.txt"), *tree.ending(".names"))]
    names = {tuple(yolo_settings.read_names(probe, path)) for path in files}
    if len(names) > 1:
        raise UsageError(f"The classes differ between {listed([*map(paths.shown, files)])}.")
    return YoloSource(probe, Settings([probe.path], {}, next(iter(names), ()), files=files))


class YoloSource(FileGroups):
    def __init__(self, probe: Probe, settings: Settings) -> None:
        files = Files(probe)
        pictures = list(files.pictures(settings) if settings.places else _by_folders(probe))
        if not pictures:
            raise UsageError(f"{probe.name} leads to no images: check `path`, `train` and `val`.")
        labels = [files.label_of(picture) for picture, _ in pictures]
        used = list(dict.fromkeys(filter(None, labels)))
        if not used:
            raise UsageError(
                f"No image has a label file: {quoted(paths.shown(pictures[0][0]))} needs a .txt "
                "of its name beside it, or in `labels` where its own path has `images`."
            )
        top = next((r for r in settings.roots if pictures[0][0].startswith(f"{r}/")), "/")
        super().__init__(top, list(_items(top, pictures, labels)))

        names = settings.names or probe.options.classes or _numbered(used)
        present, usual = _kinds(settings, [used[at] for at in spread(len(used), _SAMPLED)])
        if "masks" in (probe.options.annotations or ()) and "masks" not in present:
            present, _ = _kinds(settings, used)
        kinds, left_out = select_object_kinds(probe.options, present, usual)
        self._keypoints = settings.keypoints if "keypoints" in kinds else ()
        self._parser = LabelParser(
            yolo_settings.distinct(names), kinds, len(settings.keypoints), settings.point_values
        )
        self._hint = [] if "masks" in present else ["Polygons are stored as the boxes around them."]
        self._reading = [*_places(top, files), *_backgrounds(pictures, labels), *left_out]
        self._reading += ["Its `download` is never run."] * settings.has_download
        known = {*used, *settings.files, *files.lists}
        orphans = [path for path in files.labels() if path not in known]
        warn_of(
            [path.removeprefix(f"{top}/") for path in orphans], "label file", "without an image"
        )
        if probe.is_folder:
            every = (*known, *orphans, *(picture for picture, _ in pictures))
            below = [path.removeprefix(f"{probe.path}/") for path in every]
            self._reading += unused_files(probe.once(tree_of), below)

    def info(self) -> SourceInfo:
        repeated = [f"Dropped {counted(self.remarks[REPEATED], 'repeated row')}."]
        return SourceInfo(
            description="YOLO",
            images=[self.top],
            boxes=True,
            box_names=self._parser.names,
            instance_masks="masks" in self._parser.kinds,
            keypoints=self._keypoints,
            fractions=True,
            reading=self._reading
            + repeated * bool(self.remarks[REPEATED])
            + self._hint * bool(self.remarks[POLYGONS]),
        )

    def parse(self, data: bytes, remarks: Counter[str]) -> Annotations:
        return self._parser.parse(data, remarks)


def _by_folders(probe: Probe) -> Iterator[tuple[str, str]]:
    if not probe.is_folder:
        raise UsageError(f"{probe.name} has neither `train` nor `val`. Give its folder as SOURCE.")
    tree = probe.once(tree_of)
    splits = splits_by_folder(tree.pictures)
    for name in tree.pictures:
        yield tree.path(name), splits.get(folder_of(name), NO_SPLIT if splits else "")


def _items(
    top: str, pictures: Sequence[tuple[str, str]], labels: Sequence[str | None]
) -> Iterator[Item]:
    for (picture, split), label in zip(pictures, labels, strict=True):
        name, file = picture.removeprefix(f"{top}/"), label and label.removeprefix(f"{top}/")
        yield Item(name, problem=split) if split == NO_SPLIT else Item(name, split or None, file)


def _rows_in(files: Sequence[str]) -> Iterator[list[float]]:
    def read(path: str) -> list[list[float]]:
        with suppress(Rejected):  # its image will be rejected
            return [values for _, values in label_rows(read_annotation(path))]
        return []

    return (row for rows in ordered_map(read, files, threads_for(files[0])) for row in rows)


def _numbered(files: Sequence[str]) -> list[str]:
    most = max((row[0] for row in _rows_in(files) if 0 <= row[0] < limits.MAX_CLASSES), default=0)
    log.warning("No file names the classes, so they go by their numbers. --classes names them.")
    return yolo_settings.numbered_names(int(most) + 1)


def _kinds(settings: Settings, files: Sequence[str]) -> tuple[list[str], list[str]]:
    """Those that are present, and those to take unasked. Four corners are a turned box."""
    if settings.keypoints:
        return ["boxes", "keypoints"], ["boxes", "keypoints"]
    sizes = {len(row) for row in _rows_in(files) if len(row) % 2}
    present = ["boxes", "masks"] if max(sizes, default=0) > 5 else ["boxes"]
    return present, ["boxes"] if 5 in sizes or sizes == {9} else present


def _places(top: str, files: Files) -> list[str]:
    shown = (
        f"{split} from {listed([place.removeprefix(f'{top}/') for place in places], 2)}"
        for split, places in files.places.items()
    )
    return [f"Splits: {'; '.join(shown)}."] if files.places else []


def _backgrounds(pictures: Sequence[tuple[str, str]], labels: Sequence[str | None]) -> list[str]:
    splits = [split for _, split in pictures]
    labelled = {split for split, label in zip(splits, labels, strict=True) if label}
    for split in sorted({*splits} - labelled - {NO_SPLIT}):
        log.warning(f"No image of the split {split} has a label file, so none gets a box.")
    count = labels.count(None)
    return [f"{counted(count, 'image')} without a label file, taken as background."] * bool(count)
