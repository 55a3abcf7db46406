"""Detects a YOLO dataset, with or without a settings file, and chooses its files."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.per_image_files import ImageEntry
from beam_pipeline.sources.annotations.selection import select_object_kinds
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import heads_of, name_files, outweigh_classes
from beam_pipeline.sources.detect.label_files import MOST_OPENED, sidecars_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, splits_by_folder, warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.formats.yolo.files import FileFinder
from beam_pipeline.sources.formats.yolo.inference import infer_class_names, infer_kinds
from beam_pipeline.sources.formats.yolo.label_file import LabelParser
from beam_pipeline.sources.formats.yolo.reader import YoloSource
from beam_pipeline.sources.formats.yolo.settings import (
    Settings,
    is_split_key,
    read_class_names,
    read_settings,
    unique_names,
)
from beam_pipeline.storage import paths

OPTIONS = ()
_SETTINGS_EXTENSIONS = (".yaml", ".yml", ".data")
_SETTINGS_KEY = re.compile(r"""(?:^|[{,] *)["']?(\w+)["']?\s*[:=]""", re.MULTILINE)
_LABEL_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[01]?\.?\d+(e-?\d+)?){4}")  # a class, 4 fractions


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a settings file, or for a folder with one or with label files."""
    if not probe.is_folder:
        if not probe.path.lower().endswith(_SETTINGS_EXTENSIONS):
            return None
        head = "\n".join(line for _, line in probe.file.head())
        return Evidence("it has `names` or `nc`") if _is_settings_file(probe.path, head) else None

    seen = probe.once(_settings_files)[:1]
    label_files = probe.once(sidecars_of).get("txt", [])
    if not seen:
        heads = heads_of(probe.once(tree_of), label_files)
        if not any(_LABEL_ROW.match(head) for head in heads):
            return None
    if not outweigh_classes(probe, label_files):  # Ultralytics classifies from plain class folders
        return None
    if label_files:
        seen.append(name_files(label_files))
    return Evidence(", ".join(seen))


def open_source(probe: Probe) -> Source:
    """Finds the dataset's images and label files, and opens them as a source."""
    options = probe.options
    if options.images is not None:
        raise UsageError("--images cannot go with YOLO, whose labels are found from the images.")
    settings = _choose_settings(probe)
    finder = FileFinder(probe)
    entries = _find_entries(probe, settings, finder)
    label_files = list(dict.fromkeys(filter(None, (entry.annotation_file for entry in entries))))
    if not label_files:
        raise UsageError(
            f"No image has a label file: {quoted(paths.shown(entries[0].image))} needs a .txt "
            "of its name beside it, or in `labels` where its own path has `images`."
        )
    top = next((root for root in settings.roots if entries[0].image.startswith(f"{root}/")), "/")

    class_names = settings.class_names or options.classes or infer_class_names(label_files)
    present, default = infer_kinds(settings, label_files, "masks" in (options.annotations or ()))
    kinds, not_stored = select_object_kinds(options, present, default)
    parser = LabelParser(
        unique_names(class_names), kinds, len(settings.keypoint_names), settings.values_per_keypoint
    )

    _warn_of_unlabelled_splits(entries)
    summary = [*_describe_splits(top, finder), *_describe_backgrounds(entries), *not_stored]
    if settings.has_download:
        summary.append("Its `download` is never run.")
    used_files = {*label_files, *settings.files, *finder.list_files}
    orphans = [path for path in finder.all_label_files() if path not in used_files]
    warn_left_out(
        [path.removeprefix(f"{top}/") for path in orphans], "label file", "without an image"
    )
    if probe.is_folder:
        accounted_for = (*used_files, *orphans, *(entry.image for entry in entries))
        names = [path.removeprefix(f"{probe.path}/") for path in accounted_for]
        summary += describe_unused_files(probe.once(tree_of), names)

    return YoloSource(
        top,
        [_relative_entry(top, entry) for entry in entries],
        parser=parser,
        keypoint_names=settings.keypoint_names if "keypoints" in kinds else (),
        expects_polygons="masks" in present,
        summary=summary,
    )


def _is_settings_file(name: str, head: str) -> bool:
    """Returns whether a file is YOLO's settings, judging by its name and the keys at its start."""
    keys = set(_SETTINGS_KEY.findall(head.lower()))
    locates_images = stem_of(name) == "data" or "path" in keys or any(map(is_split_key, keys))
    return locates_images and ("names" in keys or "nc" in keys)


def _settings_files(probe: Probe) -> list[str]:
    """Returns the settings files that lie nearest the folder's top. Call it via `Probe.once`."""
    tree = probe.once(tree_of)
    candidates = tree.ending(*_SETTINGS_EXTENSIONS)[:MOST_OPENED]
    names = [name for name in candidates if _is_settings_file(name, tree.head(name))]
    return [name for name in names if name.count("/") == names[0].count("/")]


def _choose_settings(probe: Probe) -> Settings:
    """Reads the dataset's settings file. Without one, only the class names are looked for."""
    names = probe.once(_settings_files) if probe.is_folder else [probe.path]
    if len(names) > 1:
        raise UsageError(
            f"{probe.name} has several YOLO settings: {listed(names)}. Give one as SOURCE."
        )
    if names:
        return read_settings(probe, paths.join(probe.path, names[0]))
    tree = probe.once(tree_of)
    files = [tree.path(name) for name in (*tree.named("classes.txt"), *tree.ending(".names"))]
    class_lists = {tuple(read_class_names(probe, path)) for path in files}
    if len(class_lists) > 1:
        shown = [paths.shown(path) for path in files]
        raise UsageError(f"The classes differ between {listed(shown)}.")
    class_names = class_lists.pop() if class_lists else ()
    return Settings(roots=[probe.path], split_paths={}, class_names=class_names, files=files)


def _find_entries(probe: Probe, settings: Settings, finder: FileFinder) -> list[ImageEntry]:
    """Returns each image with its split and its label file, by absolute paths."""
    images = list(finder.images(settings)) if settings.split_paths else _images_by_folder(probe)
    if not images:
        raise UsageError(f"{probe.name} leads to no images: check `path`, `train` and `val`.")
    return [ImageEntry(image, split, finder.label_file_of(image)) for image, split in images]


def _images_by_folder(probe: Probe) -> list[tuple[str, str]]:
    """Returns all images of the source folder, each with the split that its folder is named for."""
    if not probe.is_folder:
        raise UsageError(f"{probe.name} has neither `train` nor `val`. Give its folder as SOURCE.")
    tree = probe.once(tree_of)
    splits = splits_by_folder(tree.images)
    fallback = NO_SPLIT if splits else ""
    return [(tree.path(name), splits.get(folder_of(name), fallback)) for name in tree.images]


def _relative_entry(top: str, entry: ImageEntry) -> ImageEntry:
    """Returns an entry with paths relative to `top`. One that is in no split gets a problem."""
    image = entry.image.removeprefix(f"{top}/")
    if entry.split == NO_SPLIT:
        return ImageEntry(image, problem=NO_SPLIT)
    label_file = entry.annotation_file.removeprefix(f"{top}/") if entry.annotation_file else None
    return ImageEntry(image, entry.split or None, label_file)


def _warn_of_unlabelled_splits(entries: Sequence[ImageEntry]) -> None:
    splits = {entry.split for entry in entries if entry.split and entry.split != NO_SPLIT}
    labelled_splits = {entry.split for entry in entries if entry.annotation_file}
    for split in sorted(splits - labelled_splits):
        log.warning(f"No image of the split {split} has a label file, so none gets a box.")


def _describe_splits(top: str, finder: FileFinder) -> list[str]:
    """Returns the summary line that says where the settings file's splits were found."""
    descriptions = []
    for split, locations in finder.split_locations.items():
        names = [location.removeprefix(f"{top}/") for location in locations]
        descriptions.append(f"{split} from {listed(names, 2)}")
    return [f"Splits: {'; '.join(descriptions)}."] if descriptions else []


def _describe_backgrounds(entries: Sequence[ImageEntry]) -> list[str]:
    """Returns the summary line that counts the images without a label file."""
    count = sum(entry.annotation_file is None for entry in entries)
    if not count:
        return []
    return [f"{counted(count, 'image')} without a label file, taken as background."]
