"""Helps with trees that have a label file and a folder of images for each split, as COCO does.

It finds each split's images, and names whatever else in the tree is not used.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.names import is_litter, looks_like_image, split_name
from beam_pipeline.core.system import shell
from beam_pipeline.core.vocabulary import TRAIN
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.name_samples import count_found, sample_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_TRIED_NAMES = 200


class SplitFolder(NamedTuple):
    """An opened label file, with its split and the folder of its images."""

    file: TextFile
    split: str | None = None
    folder: str = ""  # below the source's folder of images


class SplitLabelFile(NamedTuple):
    """A label file that a format has found in a tree, with the folders where its images may be."""

    name: str  # below the top
    split: str
    places: Sequence[str]  # the usual folders of its images, likeliest first
    folder: str | None  # the one of those that the tree has


def open_split_files(
    probe: Probe, members: Sequence[SplitLabelFile], names_in: Callable[[TextFile], Sequence[str]]
) -> list[SplitFolder]:
    """Opens the label files whose images are there, in the tree or under --images.

    Args:
        probe: The tree.
        members: Its label files. If only some lack their images, each of those gets a warning.
        names_in: Returns the names of the images that a label file lists.
    """
    folders = _image_folders(probe, members, names_in)
    has_any_images = any(folder is not None for folder in folders)
    opened = []
    for member, folder in zip(members, folders, strict=True):
        if folder is not None:
            file = probe.open_text(paths.join(probe.path, member.name))
            opened.append(SplitFolder(file, split_name(member.split, member.name), folder))
        elif has_any_images:
            missing = member.places[0] + (" under --images" if probe.options.images else "")
            log.warning(printable(f"{member.name} is left out, since there is no {missing}."))
    return opened


def _image_folders(
    probe: Probe, members: Sequence[SplitLabelFile], names_in: Callable[[TextFile], Sequence[str]]
) -> list[str | None]:
    """Returns the folder of each label file's images, or None where there is none."""
    if probe.options.images is None:
        return [member.folder for member in members]
    images = probe.options.image_folders
    folders = [_usual_folder_among(images, member) for member in members]
    if all(folder is None for folder in folders):
        files = (probe.open_text(paths.join(probe.path, member.name)) for member in members)
        folders = [_folder_that_holds(images, names_in(file)) for file in files]
    if all(folder is None for folder in folders):  # the search for the images will say why
        folders = ["" for _ in members]
    return folders


def _usual_folder_among(roots: Sequence[str], member: SplitLabelFile) -> str | None:
    """Returns a split's usual folder below the folders of --images.

    It is absolute if only one of several has it, since the others may have another split's files
    under the same names.
    """
    below = {root: _usual_folder_under(root, member) for root in roots}
    holders = [(root, rest) for root, rest in below.items() if rest is not None]
    if len(holders) == 1 and len(roots) > 1:
        return paths.join(*holders[0])
    return holders[0][1] if holders else None


def _usual_folder_under(images: str, member: SplitLabelFile) -> str | None:
    """Returns the path from --images to a usual folder, whose first steps --images may include."""
    for place in filter(None, (member.folder, *member.places)):
        steps = place.split("/")
        for included in range(len(steps) + 1):
            rest = "/".join(steps[included:])
            folder = paths.join(images, rest)
            if folder.endswith(f"/{place}") and input_store(folder).is_folder(folder):
                return rest
    return None


def _folder_that_holds(roots: Sequence[str], names: Sequence[str]) -> str | None:
    """Returns "" or "images", whichever of those below --images holds some of the names."""
    tried = sample_of(names, _TRIED_NAMES)
    for folder in ("", "images"):
        if any(count_found(paths.join(root, folder), tried) for root in roots):
            return folder
    return None


def as_source(path: str, split: str | None) -> str:
    """Returns the words that advise one label file as SOURCE, in a way that keeps its split."""
    words = f"{shell.quote(paths.shown(path))} as SOURCE"
    return printable(words if split in (None, TRAIN) else f"{words}, with --split {split}=rest")


def describe_unused(probe: Probe, used: Iterable[str]) -> list[str]:
    """Returns the summary's line that names all in the tree but the `used` paths, if there is any.

    It lists only the folders on the way to those paths, and so never a folder of images.
    """
    top = probe.path
    used_names = {path.removeprefix(f"{top}/") for path in used if path.startswith(top)}
    if probe.context.output:
        used_names.add(probe.context.output.removeprefix(f"{top}/"))
    if top in used_names:
        return []

    def unused_in(folder: str) -> Iterator[str]:
        folders, files = input_store(top).children(f"{top}/{folder}") if folder else probe.children
        for child in (*folders, *files):
            name = f"{folder}/{child}" if folder else child
            if name in used_names:
                continue
            if any(path.startswith(f"{name}/") for path in used_names):
                yield from unused_in(name)
            elif not is_litter(child):
                yield name

    names = list(unused_in(""))
    probe.unused[:] = names
    return [f"Not used: {listed(names)}."] if names else []


def describe_unused_files(tree: Tree, used: Iterable[str]) -> list[str]:
    """Returns the line of `describe_unused`, for a walked tree and names relative to it.

    A folder in which nothing is used is named in place of its files.
    """
    used_files = set(used)
    used_folders = {""}
    for folder in set(map(folder_of, used_files)):
        while folder not in used_folders:
            used_folders.add(folder)
            folder = folder_of(folder)
    names: dict[str, None] = {}
    for name in (*tree.others, *tree.images, *tree.documents):
        if name not in used_files:
            while folder_of(name) not in used_folders:
                name = folder_of(name)
            names[name] = None
    tree.unused = list(names)
    return [f"Not used: {listed(names, 6)}."] if names else []


def images_for(probe: Probe) -> tuple[str, list[str]]:
    """Returns the folder of a tree's images, which --images may name, and the images below it.

    Of several folders it returns the first, with the images of all, as if they were merged.
    """
    if probe.options.images is None:
        return probe.path, probe.once(tree_of).images
    images: set[str] = set()
    for folder in probe.options.image_folders:
        store = input_store(folder)
        if not store.is_folder(folder):
            raise UsageError(f"--images {printable(paths.shown(folder))} is not a folder.")
        files = store.walk(folder, lambda name: is_litter(paths.basename(name)))
        images.update(filter(looks_like_image, files))
    return probe.options.image_folders[0], sorted(images)


def used_by(probe: Probe, parts: Sequence[SplitFolder]) -> list[str]:
    """Returns the paths of the splits' label files, and of their folders of images."""
    roots = probe.options.image_folders or [probe.path]
    folders = [paths.join(root, part.folder) for root in roots for part in parts]
    return [*(part.file.path for part in parts), *folders]
