"""Folders as labels: `[split/]class/.../image`, or a flat folder without labels."""

from collections.abc import Iterator
from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, quoted
from beam_pipeline.core.names import split_name
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.class_folder_warnings import cautions
from beam_pipeline.sources.detect.file_tree import LISTS, TABLES, Tree, folder_of, tree_of
from beam_pipeline.sources.detect.file_tree import is_image_file as is_image_file
from beam_pipeline.sources.detect.folder_classes import Places, places_of
from beam_pipeline.sources.detect.folder_words import split_siblings
from beam_pipeline.sources.detect.label_files import is_submission, lists_of
from beam_pipeline.sources.detect.mask_pairs import mask_pair_of
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.mounting import mount_all
from beam_pipeline.sources.options import NONE
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import ARCHIVES

OPTIONS = ("label_type",)


def detect(probe: Probe) -> Evidence | None:
    """Whatever `unread` finds in the folder outweighs this."""
    return Evidence("a folder", Strength.SHAPE) if probe.is_folder else None


def open_source(probe: Probe) -> Source:
    if not probe.is_folder:
        raise UsageError(f"--format folders needs a folder, but {probe.file.name} is a file.")
    if probe.options.images is not None:
        raise UsageError(f"--images is for label files, but {probe.name} is a folder of images.")
    if probe.options.label_type not in (None, "class", NONE):
        raise UsageError(
            f"--label-type {probe.options.label_type} is for tables and lists. The labels of a "
            f"folder such as {probe.name} are `class` or `none`."
        )
    if not (tree := probe.once(tree_of)).pictures and (archives := tree.ending(*ARCHIVES)):
        if loose := [name for name in tree.others if name not in archives]:
            log.warning(f"Skipped what is beside the archives: {listed(loose, 3)}.")
        mount_all(probe.path, archives, probe.options, probe.context.mounts)
        probe = replace(probe)
    if not (tree := probe.once(tree_of)).pictures:
        only = f", only {listed(tree.others, 3)}" if tree.others else ""
        raise UsageError(f"{probe.name} holds no images{only}.{_hint(probe)}")
    source = FolderSource(tree, probe.once(places_of))
    for warning in _warnings(probe):
        log.warning(warning)
    return source


def _warnings(probe: Probe) -> Iterator[str]:
    tree = probe.once(tree_of)
    if others := tree.others:
        files = counted(len(others), "file")
        yield f"Skipped {files} without an image: {listed(others, 3)}.{_hint(probe)}"
    if probe.options.label_type == NONE:
        if pair := probe.once(mask_pair_of):
            yield (
                f"{quoted(pair[1])} looks like the mask of {quoted(pair[0])}, but masks are stored "
                "as images too. To leave them out, give the images' own folder as SOURCE."
            )
    elif not probe.options.format:
        yield from cautions(tree, probe.once(places_of))
    elif splits := split_siblings(probe.once(places_of).classes):
        yield f"The classes {listed(splits)} are named like splits. If so, convert each alone."


def _hint(probe: Probe) -> str:
    if probe.options.label_type == NONE:
        return ""
    tables = (name for name in probe.once(tree_of).ending(*TABLES) if not is_submission(name))
    lists = [name for name in probe.once(lists_of) if name.lower().endswith(LISTS)]
    classes = probe.once(places_of).classes  # what lies in one of those labels no other
    files = (name for name in lists or tables if set(name.split("/")).isdisjoint(classes))
    likeliest = next(files, None)
    return f" If {quoted(likeliest)} holds the labels, give that file as SOURCE." * bool(likeliest)


class FolderSource:
    def __init__(self, tree: Tree, places: Places) -> None:
        self._tree, self._places = tree, places
        where = paths.shown(tree.top)
        self._splits = {name: split_name(name, where) for name in places.classes_by_split}

    def info(self) -> SourceInfo:
        labelled = bool(self._places.classes)
        kind = "class folders" if labelled else "a folder of images"
        return SourceInfo(
            description=kind + (" within split folders" if self._splits else ""),
            label_type="class" if labelled else None,
            images=[self._tree.top],
            reading=list(self._reading()),
        )

    def _reading(self) -> Iterator[str]:
        if self._places.container:
            yield f"The folder {quoted(self._places.container)} is not taken for a class."
        if self._places.lettered:
            yield "The letters only sort the classes, so each folder below them is a class."
        if self._tree.documents:
            yield f"Not used: {listed(self._tree.documents, 3)}."

    def rows(self) -> Iterator[Row]:
        previous, found = None, None
        for file in self._tree.pictures:
            if (folder := folder_of(file)) != previous:
                previous, found = folder, self._shared_by(folder)
            if found:
                yield Row(file, *found)

    def _shared_by(self, folder: str) -> tuple[str | None, str | None, str | None] | None:
        """The label, the split and the problem of a folder's rows."""
        if (place := self._places.by_folder.get(folder)) is None:
            return None
        problem = None
        if self._splits and place.split is None:
            problem = "the image is in no split folder"
        elif self._places.classes and place.label is None:
            problem = "the image is in no class folder"
        return place.label, self._splits.get(place.split or ""), problem
