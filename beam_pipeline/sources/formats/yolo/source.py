"""Detects a YOLO dataset, with or without a settings file, and chooses its files."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.per_image_files import ImageEntry
from beam_pipeline.sources.detect.file_tree import folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import heads_of, name_files, outweigh_classes
from beam_pipeline.sources.detect.folder_words import split_of
from beam_pipeline.sources.detect.label_advice import advice_for_file, as_argument
from beam_pipeline.sources.detect.label_files import MOST_OPENED, sidecars_of
from beam_pipeline.sources.detect.pairing import NO_SPLIT, warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.formats.yolo.files import DatasetImage, FileFinder, is_named_like_labels
from beam_pipeline.sources.formats.yolo.folder_images import images_by_folder
from beam_pipeline.sources.formats.yolo.inference import Contents, choose_contents
from beam_pipeline.sources.formats.yolo.label_coverage import list_with_labels, why_not_backgrounds
from beam_pipeline.sources.formats.yolo.reader import YoloSource
from beam_pipeline.sources.formats.yolo.settings import (
    Settings,
    is_split_key,
    read_class_names,
    read_settings,
)
from beam_pipeline.sources.formats.yolo.split_images import SplitImages
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage import paths

OPTIONS = ()
_SETTINGS_EXTENSIONS = (".yaml", ".yml", ".data")
_SETTINGS_KEY = re.compile(r"""(?:^|\r|[{,] *)["']?(\w+)["']?\s*[:=]""", re.MULTILINE)
# A class and 4 fractions, and then only numbers to the end of the line.
_LABEL_ROW = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[01]?\.?\d+(e-?\d+)?){4}[-+.\deE \t]*(\r|\n|$)")
_USUAL_MASKS_DIR = "masks"


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a settings file, or for a folder with one or with label files."""
    if not probe.is_folder:
        if not probe.path.lower().endswith(_SETTINGS_EXTENSIONS):
            return None
        head = "\n".join(line for _, line in probe.file.head())
        return Evidence("it has `names` or `nc`") if _is_settings_file(probe.path, head) else None

    tree = probe.once(tree_of)
    settings_files = probe.once(_settings_files)[:1]
    label_files = probe.once(sidecars_of).get("txt", [])
    if not tree.images:  # they may be under --images
        label_files = list(filter(is_named_like_labels, tree.ending(".txt")))
    if not settings_files and not any(map(_LABEL_ROW.match, heads_of(tree, label_files))):
        return None
    if not outweigh_classes(probe, label_files):  # Ultralytics classifies from plain class folders
        return None
    seen = ", ".join([*settings_files, name_files(label_files)] if label_files else settings_files)
    if not settings_files and _are_strays(probe, label_files):
        return Evidence(seen, Strength.BESIDE)  # which yields to the format of the other images
    return Evidence(seen)


def open_source(probe: Probe) -> Source:
    """Finds the dataset's images, label files and masks, and opens them as a source."""
    settings = _choose_settings(probe)
    finder = FileFinder(settings.masks_dir)
    split_images = SplitImages(probe, settings, finder)
    images = split_images.find() if settings.split_paths else images_by_folder(probe, finder)
    if not images:
        raise UsageError(f"{probe.name} leads to no images. Say where they are with --images.")
    label_file_by_place = {image.place: finder.label_file_of(image.place) for image in images}
    label_files = list(dict.fromkeys(filter(None, label_file_by_place.values())))
    if not label_files and not settings.masks_dir and settings.class_names:
        finder = FileFinder(_USUAL_MASKS_DIR)
    has_masks = any(finder.mask_of(image.place) for image in images)
    if not label_files and not has_masks:
        raise _no_labels(images, settings)

    contents = choose_contents(probe.options, settings, label_files, has_masks)
    if contents.parser:
        _check_coverage(probe, images, finder)
    entries = _build_entries(images, finder, contents)
    top = _top_folder(probe, settings, images)

    summary = _describe_splits(top, split_images.split_locations)
    if contents.parser:
        summary += _describe_backgrounds(entries)
    summary += [*contents.summary, *_describe_unused_keys(settings, contents)]
    used_files = {*label_files, *settings.files, *split_images.list_files}
    near = finder.label_files_near({paths.parent(image.place) for image in images})
    orphans = [path for path in near if path not in used_files]
    warn_left_out([_relative_to(top, path) for path in orphans], "label file", "without an image")
    if probe.is_folder:
        masks = (entry.mask for entry in entries if entry.mask)
        accounted_for = (*used_files, *masks, *(entry.image for entry in entries))
        names = [path.removeprefix(f"{probe.path}/") for path in accounted_for]
        summary += describe_unused_files(probe.once(tree_of), names)

    image_folders = _name_starts(probe.options.image_folders, entries)
    relative_entries = [_relative_entry(entry, top, image_folders) for entry in entries]
    return YoloSource(top, relative_entries, contents=contents, summary=summary)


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


def _are_strays(probe: Probe, label_files: Sequence[str]) -> bool:
    """Returns whether the label files of a folder without settings are too few to make it YOLO."""
    stems = set(map(stem_of, label_files))
    images: list[tuple[str | None, bool]] = []
    for folder, names in probe.once(tree_of).folders.items():
        split = split_of(folder)
        images += ((split, stem_of(name) in stems) for name in names)
    return why_not_backgrounds(images, has_settings=False) is not None


def _choose_settings(probe: Probe) -> Settings:
    """Reads the dataset's settings file. Without one, only the class names are looked for."""
    names = probe.once(_settings_files) if probe.is_folder else [probe.path]
    if len(names) > 1:
        shown = [as_argument(paths.join(probe.path, name)) for name in names]
        raise UsageError(f"There are several YOLO settings: {listed(shown)}. Give one as SOURCE.")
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


def _no_labels(images: Sequence[DatasetImage], settings: Settings) -> UsageError:
    """Returns the error for a dataset in which no image has a label file or a mask."""
    first = images[0]
    name = quoted(paths.shown(first.place))
    if first.problem:
        return UsageError(f"No image has a label file. The first is {name}: {first.problem}.")
    if settings.masks_dir:
        return UsageError(
            f"No image has a mask: {name} needs a PNG of its name in {quoted(settings.masks_dir)}, "
            "where its own path has `images`."
        )
    return UsageError(
        f"No image has a label file: {name} needs a .txt of its name beside it, or in `labels` "
        "where its own path has `images`."
    )


def _check_coverage(probe: Probe, images: Sequence[DatasetImage], finder: FileFinder) -> None:
    """Raises UsageError if so many images lack a label file that they are hardly background."""
    if probe.options.format or probe.options.label_type == NONE:
        return
    has_settings = not probe.is_folder or bool(probe.once(_settings_files))
    coverage = ((image.split, bool(finder.label_file_of(image.place))) for image in images)
    cause = why_not_backgrounds(coverage, has_settings)
    if cause is None:
        return
    if probe.is_folder:
        stems = {stem_of(image.path) for image in images if not finder.label_file_of(image.place)}
        if name := list_with_labels(probe, stems):
            advice = advice_for_file(probe.once(tree_of).path(name))
            raise UsageError(f"{cause}, but {printable(name)} has labels for them. {advice}")
    raise UsageError(f"{cause}. If images without one show no object, give --format yolo.")


def _build_entries(
    images: Sequence[DatasetImage], finder: FileFinder, contents: Contents
) -> list[ImageEntry]:
    """Returns each image with the files that are stored of it, by absolute paths.

    A whole split may lack them, as a test split often does. Without any label file its images get
    no boxes, and without any mask it is left out.
    """
    entries = []
    for path, split, place, problem in images:
        label_file = finder.label_file_of(place) if contents.parser else None
        mask = finder.mask_of(place) if contents.reads_mask_files else None
        if contents.reads_mask_files and not mask:
            problem = problem or "it has no mask"
        entries.append(ImageEntry(path, split, label_file, problem, mask))

    splits = {entry.split for entry in entries if entry.split and entry.split != NO_SPLIT}
    if contents.reads_mask_files:
        dropped = splits - {entry.split for entry in entries if entry.mask}
        for split in sorted(dropped):
            log.warning(f"Left out the split {split}, which has no masks.")
        entries = [entry for entry in entries if entry.split not in dropped]
        splits -= dropped
    if contents.parser:
        for split in sorted(splits - {entry.split for entry in entries if entry.annotation_file}):
            log.warning(f"No image of the split {split} has a label file, so none gets a box.")
    return entries


def _top_folder(probe: Probe, settings: Settings, images: Sequence[DatasetImage]) -> str:
    """Returns the folder that the stored file names are relative to."""
    first = images[0]
    has_moved = any(image.path != image.place for image in images)
    if has_moved and probe.is_folder and probe.options.images is None:
        return probe.path
    fallback = "/" if probe.options.images is None else settings.roots[0]
    return next((root for root in settings.roots if first.place.startswith(f"{root}/")), fallback)


def _name_starts(image_folders: Sequence[str], entries: Sequence[ImageEntry]) -> Sequence[str]:
    """Returns the folders of --images or, if two images would then share a name, their parent."""
    if len(image_folders) < 2:
        return image_folders
    images = {entry.image for entry in entries}
    names = [
        image.removeprefix(folder)
        for folder in image_folders
        for image in images
        if image.startswith(f"{folder}/")
    ]
    if len(set(names)) == len(names):
        return image_folders
    parent = image_folders[0]
    while parent and not all(paths.is_below(folder, parent) for folder in image_folders):
        parent = folder_of(parent)
    return [parent]


def _relative_entry(entry: ImageEntry, top: str, image_folders: Sequence[str]) -> ImageEntry:
    """Returns an entry with paths relative to `top`, or for its image to a folder of --images.

    One that is in no split gets a problem.
    """
    start = next((folder for folder in image_folders if entry.image.startswith(f"{folder}/")), top)
    image = entry.image.removeprefix(f"{start}/")
    if entry.split == NO_SPLIT:
        return ImageEntry(image, problem=NO_SPLIT)
    label_file = entry.annotation_file and _relative_to(top, entry.annotation_file)
    mask = entry.mask and _relative_to(top, entry.mask)
    return ImageEntry(image, entry.split or None, label_file, entry.problem, mask)


def _describe_splits(top: str, split_locations: dict[str, list[str]]) -> list[str]:
    """Returns the summary line that says where the settings file's splits were found."""
    descriptions = []
    for split, locations in split_locations.items():
        names = [_relative_to(top, location) for location in locations]
        descriptions.append(f"{split} from {listed(names, 2)}")
    return [f"Splits: {'; '.join(descriptions)}."] if descriptions else []


def _describe_backgrounds(entries: Sequence[ImageEntry]) -> list[str]:
    """Returns the summary line that counts the images without a label file."""
    count = sum(entry.annotation_file is None and not entry.problem for entry in entries)
    if not count:
        return []
    return [f"{counted(count, 'image')} without a label file, taken as background."]


def _describe_unused_keys(settings: Settings, contents: Contents) -> list[str]:
    """Returns the summary lines on the keys of the settings that have no effect."""
    unused = [key for key in settings.keys if key not in contents.used_keys and key != "download"]
    lines = []
    if unused:
        name = printable(paths.basename(settings.files[0]))
        lines.append(f"Keys of {name} that are not used: {listed(unused, 20)}.")
    if "download" in settings.keys:
        lines.append("Its `download` is never run.")
    return lines


def _relative_to(top: str, path: str) -> str:
    """Returns a path from `top`. Where that is the root, paths stay absolute."""
    return path if top == "/" else path.removeprefix(f"{top}/")
