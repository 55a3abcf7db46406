"""Trees that keep a label file and a folder of images for each split."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, printable
from beam_pipeline.core.names import is_litter, looks_like_image, split_name
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, tree_of
from beam_pipeline.sources.detect.image_folder import count_found, spread
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_TRIED_NAMES = 200


class SplitFolder(NamedTuple):
    file: TextFile
    split: str | None = None
    folder: str = ""  # below the folder of images


class Member(NamedTuple):
    """A label file of a tree."""

    name: str  # below the top
    split: str
    places: Sequence[str]  # the usual folders of its images, likeliest first
    folder: str | None  # the one that the tree has


def parts_of(
    probe: Probe, members: Sequence[Member], names_in: Callable[[TextFile], Sequence[str]]
) -> list[SplitFolder]:
    """The members whose images are there, in the tree or under --images."""
    if probe.options.images is None:
        folders = [member.folder for member in members]
    else:
        images = paths.absolute(probe.options.images)
        folders = [_named_folder(images, member) for member in members]
        if all(folder is None for folder in folders):
            files = (probe.open_text(paths.join(probe.path, member.name)) for member in members)
            folders = [_folder_with(images, names_in(file)) for file in files]
        if all(folder is None for folder in folders):  # the search for the images will say why
            folders = ["" for _ in members]
    parts = []
    for (name, split, places, _), folder in zip(members, folders, strict=True):
        if folder is not None:
            file = probe.open_text(paths.join(probe.path, name))
            parts.append(SplitFolder(file, split_name(split, name), folder))
        elif any(found is not None for found in folders):
            where = " under --images" if probe.options.images else ""
            log.warning(printable(f"{name} is left out, since there is no {places[0]}{where}."))
    return parts


def _named_folder(images: str, member: Member) -> str | None:
    """What is left of a usual folder, if --images names the first steps of it, or none of them."""
    for place in filter(None, (member.folder, *member.places)):
        steps = place.split("/")
        for cut in range(len(steps) + 1):
            rest = "/".join(steps[cut:])
            folder = paths.join(images, rest)
            if folder.endswith(f"/{place}") and input_store(folder).is_folder(folder):
                return rest
    return None


def _folder_with(images: str, names: Sequence[str]) -> str | None:
    tried = [names[i] for i in spread(len(names), _TRIED_NAMES)]
    return next((f for f in ("", "images") if count_found(paths.join(images, f), tried)), None)


def unused(probe: Probe, used: Iterable[str]) -> list[str]:
    """A line that names all else in the tree. Nothing that is used is looked into."""
    below = {path.removeprefix(f"{probe.path}/") for path in used if path.startswith(probe.path)}
    if probe.context.output:
        below.add(probe.context.output.removeprefix(f"{probe.path}/"))

    def rest(prefix: str) -> Iterable[str]:
        store = input_store(probe.path)
        folders, files = store.children(f"{probe.path}/{prefix[:-1]}") if prefix else probe.children
        for name in (*folders, *files):
            if any(path.startswith(f"{prefix}{name}/") for path in below):
                yield from () if prefix + name in below else rest(f"{prefix}{name}/")
            elif prefix + name not in below and not is_litter(name):
                yield prefix + name

    names = [] if probe.path in below else list(rest(""))
    return [f"Not used: {listed(names)}."] if names else []


def unused_files(tree: Tree, used: Iterable[str]) -> list[str]:
    """The same for a tree that was walked: whole folders where nothing in them is used."""
    known = set(used)
    busy = {""}
    for folder in set(map(folder_of, known)):
        while folder not in busy:
            busy.add(folder)
            folder = folder_of(folder)
    names: dict[str, None] = {}
    for name in (*tree.others, *tree.pictures, *tree.documents):
        if name not in known:
            while folder_of(name) not in busy:
                name = folder_of(name)
            names[name] = None
    return [f"Not used: {listed(names, 6)}."] if names else []


def images_for(probe: Probe) -> tuple[str, list[str]]:
    """The folder of a tree's images, which --images may name, and those below it."""
    if probe.options.images is None:
        return probe.path, probe.once(tree_of).pictures
    if not input_store(folder := paths.absolute(probe.options.images)).is_folder(folder):
        raise UsageError(f"--images {printable(paths.shown(folder))} is not a folder.")
    below = input_store(folder).walk(folder, lambda name: is_litter(paths.basename(name)))
    return folder, sorted(filter(looks_like_image, below))


def used_by(probe: Probe, parts: Sequence[SplitFolder]) -> list[str]:
    images = paths.absolute(probe.options.images or probe.path)
    return [path for part in parts for path in (part.file.path, paths.join(images, part.folder))]
