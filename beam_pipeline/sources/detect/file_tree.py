"""Lists every file below a source folder in one walk, and sorts the images from the rest."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from itertools import groupby

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.names import is_litter, looks_like_image
from beam_pipeline.core.system import local_paths
from beam_pipeline.images.formats import SIGNATURE_BYTES, image_format
from beam_pipeline.sources.detect.folder_words import without_mask_word
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.joins.companion_folder import CompanionFolder
from beam_pipeline.sources.text.text_file import read_head
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

# Extensions, by the kind of file.
TABLES = (".csv", ".tsv")
LISTS = (*TABLES, ".txt")
STRUCTURED = (".json", ".jsonl", ".xml")
ANNOTATIONS = (
    *(*LISTS, *STRUCTURED, ".yaml", ".yml", ".geojson"),
    *(".mat", ".npy", ".npz", ".pts", ".xlsx", ".parquet"),
)
ARCHIVES = (".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar")
# Any other file is opened to see if it is an image, which for millions of them would take long.
_NEVER_IMAGES = (*ANNOTATIONS, *ARCHIVES, ".md", ".py", ".tfrecord", ".idx")
_NEVER_DECODED = tuple(set(_NEVER_IMAGES) - {".mat", ".npy", ".npz"})
_DOCUMENT = re.compile(
    r"(read_?me|licen[cs]e|copying|copyright|notice|citation|changelog|authors|credits)(\W|_|$)"
    r"|.*\.(md|rst|bib|cff)$",
    re.IGNORECASE,
)


class Tree:
    """The files below a folder, by kind. All their names are relative to `top`."""

    def __init__(self, top: str, names: Iterable[str], takes_any_file: bool = False) -> None:
        self.top = top
        self.images: list[str] = []  # sorted
        self.documents: list[str] = []  # such as a README or a licence
        self.others: list[str] = []  # like the documents, those nearest the top first
        self.beside_masks: list[str] = []  # other masks than those that --masks selects, and such
        # The files and folders that the source summary names as unused, once it is written.
        self.unused: list[str] | None = None
        for name in names:
            if looks_like_image(name) or is_image_file(self.path(name)):
                self.images.append(name)
            elif _DOCUMENT.match(name.rpartition("/")[2]):
                self.documents.append(name)
            elif takes_any_file and may_hold_pixels(name):
                self.images.append(name)
            else:
                self.others.append(name)
        self.images.sort()
        for files in (self.documents, self.others):
            files.sort()
            files.sort(key=lambda name: name.count("/"))
        self.folders: dict[str, list[str]] = {}  # the images that lie directly in each
        for folder, images in groupby(self.images, folder_of):
            self.folders.setdefault(folder, []).extend(images)

    def path(self, name: str) -> str:
        """Returns the absolute path of a name."""
        return f"{self.top}/{name}"

    def ending(self, *endings: str) -> list[str]:
        """Returns those of `others` that have one of these lower-case endings."""
        return [name for name in self.others if name.lower().endswith(endings)]

    def named(self, *names: str) -> list[str]:
        """Returns those of `others` that have one of these lower-case names, in any folder."""
        return [name for name in self.ending(*names) if paths.basename(name).lower() in names]

    def head(self, name: str, size: int | None = None) -> str:
        """Returns a file's beginning, to search for ASCII in. It is empty if it cannot be read."""
        return read_head(self.path(name), size)

    def count(self, folders: Collection[str]) -> int:
        """Returns the number of images that lie directly in these folders."""
        return sum(len(self.folders[folder]) for folder in folders)


def tree_of(probe: Probe) -> Tree:
    """Walks the source, without OUTPUT, --masks, --pair and hidden files. For `Probe.once`."""
    names = input_store(probe.path).walk(probe.path, _skipper(probe))
    takes_any_file = bool(probe.options.takes_any_file)
    mask_folder = CompanionFolder.of(probe.options.masks) if probe.options.masks else None
    if mask_folder is None or mask_folder.pattern is None:
        return Tree(probe.path, names, takes_any_file)
    masks: list[str] = []
    files: list[str] = []
    for name in names:
        (masks if mask_folder.selects_file(f"{probe.path}/{name}") else files).append(name)
    beside_masks = set(_files_beside_masks(mask_folder, masks, files))
    tree = Tree(probe.path, (name for name in files if name not in beside_masks), takes_any_file)
    tree.beside_masks = sorted(beside_masks)
    return tree


def _files_beside_masks(
    mask_folder: CompanionFolder, masks: Sequence[str], files: Sequence[str]
) -> list[str]:
    """Returns those of a source's files that accompany the pattern's masks, and are no images.

    Cityscapes has three masks and a JSON file for each image, of which a pattern selects one.

    Args:
        mask_folder: The value of --masks, which has a pattern.
        masks: The names of the masks that the pattern selects.
        files: The names of all other files, from the same folder.
    """
    stems = {stem_of(mask_folder.pairing_name(name)) for name in masks}
    keys = set(map(without_mask_word, stems))
    mask_folders = set(map(folder_of, masks))
    beside = [name for name in files if folder_of(name) in mask_folders]
    elsewhere = sorted(
        stem_of(name)
        for name in files
        if looks_like_image(name) and folder_of(name) not in mask_folders
    )
    are_images_elsewhere = 2 * sum(_begins_a_stem(key, elsewhere) for key in keys) > len(keys)
    mask_extension = masks[0].rpartition(".")[2] if masks else ""

    def accompanies(name: str) -> bool:
        stem = stem_of(name)
        if looks_like_image(name) and (stem in stems or not name.endswith(mask_extension)):
            return False
        key = without_mask_word(stem)
        return are_images_elsewhere or (key != stem and key in keys)

    return list(filter(accompanies, beside))


def _begins_a_stem(key: str, stems: Sequence[str]) -> bool:
    """Returns whether one of the sorted stems is the key, or the key and further words."""
    for prefix in (key, f"{key}_", f"{key}-"):
        position = bisect_left(stems, prefix)
        stem = stems[position] if position < len(stems) else ""
        if stem == key or (prefix != key and stem.startswith(prefix)):
            return True
    return False


def partial_tree(probe: Probe, names: Iterable[str]) -> Tree:
    """Returns a tree of only some of the source's files and folders. It walks no others."""
    store, skip = input_store(probe.path), _skipper(probe)

    def files_at(name: str) -> Iterable[str]:
        path = f"{probe.path}/{name}"
        if (
            looks_like_image(name)
            or name.lower().endswith(ANNOTATIONS)
            or not store.is_folder(path)
        ):
            return [name]
        return (f"{name}/{file}" for file in store.walk(path, lambda file: skip(f"{name}/{file}")))

    return Tree(probe.path, (file for name in names if not skip(name) for file in files_at(name)))


def _skipper(probe: Probe) -> Callable[[str], bool]:
    """Returns a function that says whether a name is no part of the source."""
    output = _output_within(probe.path, probe.context.output)
    masks = CompanionFolder.of(probe.options.masks) if probe.options.masks else None
    paired = [CompanionFolder.of(folder) for folder in probe.options.pairs.values() if folder]

    def skip(name: str) -> bool:
        if name == output or is_litter(name.rpartition("/")[2]):
            return True
        path = f"{probe.path}/{name}"
        if masks is not None and masks.selects_folder(path):
            return True
        return bool(paired) and any(
            folder.selects_folder(path) or folder.selects_file(path) for folder in paired
        )

    return skip


def folder_of(name: str) -> str:
    """Returns the folder of a name in a tree, which is "" at the top."""
    return name.rpartition("/")[0]


def folders_above(name: str) -> Iterator[str]:
    """Yields the folders that a name lies below, the nearest first, and without the top."""
    while name := folder_of(name):
        yield name


def is_within(name: str, names: Collection[str]) -> bool:
    """Returns whether a name is one of `names`, or lies below one of them."""
    return name in names or any(folder in names for folder in folders_above(name))


def stem_of(name: str) -> str:
    """Returns a file's own name without its extension."""
    last = name.rpartition("/")[2]
    return last.rpartition(".")[0] or last


def extension_of(name: str) -> str:
    """Returns a file's extension in lower case, without the dot."""
    return name.rpartition(".")[2].lower()


def may_hold_pixels(name: str) -> bool:
    """Returns whether a user's `decode` may be meant for a file. It is not for label files."""
    return not name.lower().endswith(_NEVER_DECODED) or name.lower().endswith(".nii.gz")


def is_image_file(path: str) -> bool:
    """Returns whether a file is an image, by its extension or else by its first bytes."""
    if looks_like_image(path):
        return True
    if path.lower().endswith(_NEVER_IMAGES):
        return False
    store = input_store(path)
    return bool(store.info(path) and image_format(store.read(path, SIGNATURE_BYTES)))


def _output_within(folder: str, output: str | None) -> str | None:
    """Returns OUTPUT's name within the source. One that lies elsewhere stays an absolute path."""
    if output is None:
        return None
    if not paths.scheme(folder) and not paths.scheme(output):
        folder, output = local_paths.real(folder), local_paths.real(output)
    if output == folder:
        raise UsageError(
            "OUTPUT is the source folder itself. Name another folder, or one below it."
        )
    return output.removeprefix(folder + "/")
