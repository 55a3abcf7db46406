"""Reads folders as labels: `[split/]class/.../image`, or a flat folder without labels."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.core.other_media import medium_by_name
from beam_pipeline.core.vocabulary import split_purpose, words_of
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.class_folder_warnings import class_folder_warnings
from beam_pipeline.sources.detect.file_tree import LISTS, TABLES, Tree, folder_of, tree_of
from beam_pipeline.sources.detect.folder_classes import FolderRole, FolderRoles, folder_roles_of
from beam_pipeline.sources.detect.folder_words import split_siblings
from beam_pipeline.sources.detect.label_files import MOST_OPENED, is_submission, label_lists_of
from beam_pipeline.sources.detect.lone_class import lone_class
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.paired_folders import paired_folder_warnings
from beam_pipeline.sources.detect.pairing import NO_SPLIT
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.mounting import mount_all
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.scanning import Scan, archive_scan
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import ARCHIVES

OPTIONS = ("label_type",)
NO_CLASS = "the image is in no class folder"


def detect(probe: Probe) -> Evidence | None:
    """Accepts any folder, with evidence so weak that even that of `unsupported` outweighs it."""
    return Evidence("a folder", Strength.SHAPE) if probe.is_folder else None


def scans(probe: Probe) -> list[Scan[None]]:
    """Returns a scan that lists each archive, if the folder is one of archives."""
    names = _archives(probe) if probe.is_folder else []
    return [archive_scan(f"{probe.path}/{name}", probe.options.text_encoding) for name in names]


def open_source(probe: Probe) -> Source:
    """Opens a folder of images, or a folder of archives that hold them."""
    _check_options(probe)
    probe = _with_archives_mounted(probe)
    tree = probe.once(tree_of)
    if not tree.images:
        only = f", only {listed(tree.others, 3)}" if tree.others else ""
        hint = _other_media_hint(tree) or _label_file_hint(probe)
        raise UsageError(f"{probe.name} holds no images{only}.{hint}")
    is_flat = list(tree.folders) == [""]
    source = FolderSource(tree, probe.once(folder_roles_of), lone_class(probe) if is_flat else None)
    for warning in _warnings(probe):
        log.warning(warning)
    return source


def _check_options(probe: Probe) -> None:
    if not probe.is_folder:
        raise UsageError(f"--format folders needs a folder, but {probe.file.name} is a file.")
    refuse_images_option(probe)
    if probe.options.label_type not in (None, "class", NONE):
        raise UsageError(
            f"--label-type {probe.options.label_type} is for tables and lists. The labels of a "
            f"folder such as {probe.name} are `class` or `none`."
        )


def refuse_images_option(probe: Probe) -> None:
    """Raises UsageError for --images, since the folder holds the images itself."""
    if probe.options.images is not None:
        raise UsageError(f"--images is for label files, but {probe.name} is a folder of images.")


def _archives(probe: Probe) -> list[str]:
    """Returns the folder's archives, if there are no images outside them."""
    tree = probe.once(tree_of)
    return [] if tree.images else tree.ending(*ARCHIVES)


def _with_archives_mounted(probe: Probe) -> Probe:
    """Returns a probe that sees each of the folder's archives as a folder."""
    tree, archives = probe.once(tree_of), _archives(probe)
    if not archives:
        return probe
    if skipped := [name for name in tree.others if name not in archives]:
        log.warning(f"Skipped what is beside the archives: {listed(skipped, 3)}.")
    mount_all(probe.path, archives, probe.options, probe.context.mounts)
    return replace(probe)  # a copy starts with an empty cache, so it walks the folder anew


def _warnings(probe: Probe) -> Iterator[str]:
    tree = probe.once(tree_of)
    if tree.others:
        files, hint = counted(len(tree.others), "file"), _label_file_hint(probe)
        hint = hint or _other_media_hint(tree)
        yield f"Skipped {files} without an image: {listed(tree.others, 3)}.{hint}"
    if lists := _split_lists(probe):
        yield (
            f"Named like lists of splits, but not used: {listed(lists, 3)}. To keep those "
            "splits, list each image with its split, and give that file with --partition."
        )
    if probe.options.label_type == NONE:
        if pair := probe.once(mask_pair_of):
            yield (
                f"{quoted(pair.mask)} looks like the mask of {quoted(pair.image)}, but masks are "
                "stored as images too. To leave them out, give the images' own folder as SOURCE."
            )
    elif not probe.options.format:
        yield from class_folder_warnings(tree, probe.once(folder_roles_of))
        yield from paired_folder_warnings(tree)
    elif splits := split_siblings(probe.once(folder_roles_of).classes):
        yield f"The classes {listed(splits)} are named like splits. If so, convert each alone."


def _split_lists(probe: Probe) -> list[str]:
    """Returns the lists that are named for different splits, if the images get no splits."""
    has_splits = probe.options.partition or probe.once(folder_roles_of).classes_by_split
    if has_splits or not probe.context.wants_splits:
        return []
    purposes = {
        name: purpose
        for name in probe.once(tree_of).ending(*LISTS)[:MOST_OPENED]
        if (purpose := {*map(split_purpose, words_of(paths.basename(name)))} - {None})
    }
    return list(purposes) if len(set().union(*purposes.values())) > 1 else []


def _other_media_hint(tree: Tree) -> str:
    """Returns a sentence on the first file that is of a medium without a decoder, or else ""."""
    for name in tree.others:
        if medium := medium_by_name(name):
            return f" {quoted(name)} is {medium}."
    return ""


def _label_file_hint(probe: Probe) -> str:
    """Returns a sentence that points out a likely label file in the folder, or else ""."""
    if probe.options.label_type == NONE:
        return ""
    tables = (name for name in probe.once(tree_of).ending(*TABLES) if not is_submission(name))
    lists = [name for name in probe.once(label_lists_of) if name.lower().endswith(LISTS)]
    classes = probe.once(folder_roles_of).classes
    for name in lists or tables:
        if set(name.split("/")).isdisjoint(classes):  # a file within one class labels no other
            return f" If {quoted(name)} holds the labels, give that file as SOURCE."
    return ""


class FolderSource:
    """The images of a tree, each with the split and the class that its folder has.

    With `top_class`, the tree is the folder of that one class. The images' names then start with
    it, as they would in a folder of all classes.
    """

    def __init__(self, tree: Tree, roles: FolderRoles, top_class: str | None = None) -> None:
        self._top_class = top_class
        self._tree, self._roles = tree, roles
        where = paths.shown(tree.top)
        self._splits = {folder: split_name(folder, where) for folder in roles.classes_by_split}

    def info(self) -> SourceInfo:
        has_classes = bool(self._roles.classes or self._top_class)
        kind = "class folders" if has_classes else "a folder of images"
        return SourceInfo(
            description=kind + (" within split folders" if self._splits else ""),
            label_type="class" if has_classes else None,
            images=[paths.parent(self._tree.top) if self._top_class else self._tree.top],
            reading=list(self._summary()),
        )

    def _summary(self) -> Iterator[str]:
        if self._roles.container:
            yield f"The folder {quoted(self._roles.container)} is not taken for a class."
        if self._roles.places:
            yield (
                f"The folders {listed(self._roles.places, 3)} are not taken for classes. "
                "--label-type class takes them."
            )
        if self._tree.beside_masks:
            yield f"Not used, beside the masks: {listed(self._tree.beside_masks, 3)}."
        if self._roles.is_under_letters:
            yield "The letters only sort the classes, so each folder below them is a class."
        if self._tree.documents:
            yield f"Not used: {listed(self._tree.documents, 3)}."

    def rows(self) -> Iterator[Row]:
        if name := self._top_class:
            yield from (Row(f"{name}/{image}", name) for image in self._tree.images)
            return
        # Sorted by path, a folder's images may come in several runs, between its subfolders.
        for folder, images in groupby(self._tree.images, folder_of):
            role = self._roles.by_folder.get(folder)
            if role is None:  # a stray folder, which is left out
                continue
            label, problem = role.label, self._problem_of(role)
            split = self._splits.get(role.split or "")
            for image in images:
                yield Row(image, label, split, problem)

    def _problem_of(self, role: FolderRole) -> str | None:
        """Returns why a folder's images are rejected, if they are."""
        if self._splits and role.split is None:
            return NO_SPLIT
        if self._roles.classes and role.label is None:
            return NO_CLASS
        return None
