"""Finds a tool's exports in a source, and opens them together with the folders of their images."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.names import split_name
from beam_pipeline.core.vocabulary import is_split_word, words_of
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.exports.model import Export
from beam_pipeline.sources.annotations.exports.source import ExportSource
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_UPLOAD_PREFIX = len("0123abcd-")  # what Label Studio puts before the name of an uploaded file


class Tool(NamedTuple):
    """An annotation tool, and how its export is recognized and parsed."""

    description: str  # as the source summary names the format
    extension: str
    is_export: Callable[[str], bool]  # is given the beginning of a file
    parse: Callable[[Probe, str], Export]  # is given the path of a file


def exports_in(probe: Probe, tool: Tool) -> list[str]:
    """Returns the names of a tool's exports in a folder."""
    tree = probe.once(tree_of)
    names = tree.ending(tool.extension)
    if not any(tool.is_export(tree.head(name)) for name in names[:MOST_OPENED]):
        return []
    return [name for name in names if tool.is_export(tree.head(name))]


def open_exports(probe: Probe, tool: Tool) -> Source:
    """Opens an export, the only one in a folder, or a folder's export for each split."""
    if probe.is_folder:
        export, image_folders = _read_folder(probe, tool)
    else:
        export, image_folders = tool.parse(probe, probe.path), folders_near(probe.path)
    return ExportSource(
        export,
        probe.options,
        name=probe.name,
        description=tool.description,
        image_folders=image_folders,
    )


def listed_images(tree: Tree, export: Export) -> list[str]:
    """Returns the images of a tree that an export seems to list, by their own names alone."""
    stems = {stem_of(image.name) for image in export.images}
    stems |= {stem[_UPLOAD_PREFIX:] for stem in stems if stem[:_UPLOAD_PREFIX].endswith("-")}
    return [name for name in tree.images if stem_of(name) in stems]


def _read_folder(probe: Probe, tool: Tool) -> tuple[Export, list[str]]:
    """Returns what a folder's exports say, and the folders where the images' names may start."""
    tree, names = probe.once(tree_of), exports_in(probe, tool)
    if not names:
        raise probe.lacks_files()
    splits = [_split_named_in(name) for name in names]
    if len(names) == 1:
        # Alone, a name such as `test_project.json` says too little.
        steps = [*folder_of(names[0]).split("/"), stem_of(names[0])]
        if not any(is_split_word(step.lower()) for step in steps):
            splits = [None]
    elif None in splits or len(set(splits)) < len(splits):
        raise _several_exports_error(probe, tool, names)

    whole = Export()
    for name, split in zip(names, splits, strict=True):
        export = tool.parse(probe, tree.path(name))
        folder = _folder_of_split(tree, name) if len(names) > 1 else ""
        if split and not any(image.split for image in export.images):
            export.summary.append(printable(f"{name} is the split {split}."))
        for image in export.images:
            image.split = image.split or split
            if folder:
                image.folder = f"{folder}/{image.folder}".rstrip("/")
        whole.extend(export)
    whole.summary += describe_unused_files(tree, [*names, *listed_images(tree, whole)])
    near = folders_near(tree.path(names[0]))
    return whole, near if len(names) == 1 else [probe.path]


def _split_named_in(name: str) -> str | None:
    """Returns the split that a file's name or folder stands for, if there is just one."""
    splits = {split_name(word, name) for word in words_of(name) if is_split_word(word)}
    return splits.pop() if len(splits) == 1 else None


def _folder_of_split(tree: Tree, name: str) -> str:
    """Returns the folder below the top where the names in one of several exports start."""
    here = folder_of(name)
    word = next(word for word in words_of(name) if is_split_word(word))
    own_names = dict.fromkeys((stem_of(name), word))
    usual = [
        paths.join(top, folder)
        for top in (here, "")
        for own in own_names
        for folder in (f"images/{own}", f"{own}/images", own)
    ]
    usual.append(paths.join(here, "images"))
    store = input_store(tree.top)
    return next((folder for folder in usual if store.is_folder(tree.path(folder))), here)


def _several_exports_error(probe: Probe, tool: Tool, names: Sequence[str]) -> UsageError:
    """Returns the error that suggests the first export that can be read, or else its own error."""
    errors = []
    for name in names:
        path = paths.join(probe.path, name)
        try:
            tool.parse(probe, path)
        except UsageError as error:
            errors.append(error)
            continue
        return UsageError(
            f"{probe.name} holds several exports as {tool.description}, which are not one for each "
            f"split: {listed(names, 4)}. Give one as SOURCE, such as "
            f"{printable(as_argument(path))}."
        )
    return errors[0]
