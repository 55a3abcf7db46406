"""Finds a label file in each split's folder, as Roboflow exports them, and gives rows their splits.

It serves both a whole tree, and one such file that is given alone.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, log, quoted
from beam_pipeline.core.names import looks_like_image, split_name, split_order
from beam_pipeline.core.vocabulary import TRAIN, parse_split_folder, split_purpose
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.name_samples import count_found, evenly_spaced
from beam_pipeline.sources.detect.pairing import warn_left_out
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.detect.split_folders import (
    SplitFolder,
    SplitLabelFile,
    describe_unused_files,
    open_split_files,
)
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths

ROBOFLOW_BOXES, ROBOFLOW_FLAGS = "_annotations.csv", "_classes.csv"
ROBOFLOW_BOX_LIST, ROBOFLOW_NAMES = "_annotations.txt", "_classes.txt"
_TRIED_NAMES = 12


def in_split_folders(names: Sequence[str]) -> list[str]:
    """Returns those files of a tree that lie directly in a folder that is named like a split."""
    return [name for name in names if parse_split_folder(paths.basename(folder_of(name)))]


def listed_stem(name: str) -> str:
    """Returns the stem of an image that a table lists, with or without its extension."""
    return stem_of(name) if looks_like_image(name) else paths.basename(name)


def is_for_training(folder: str) -> bool:
    """Returns whether a folder is named like the split for training."""
    parsed = parse_split_folder(paths.basename(folder))
    return parsed is not None and split_purpose(parsed.word) == TRAIN


def open_splits(
    probe: Probe, files: Sequence[str], names_in: Callable[[TextFile], Sequence[str]]
) -> list[SplitFolder]:
    """Opens each split's label file, the one for training first, and finds its images' folder.

    Args:
        probe: The tree.
        files: The label files, each of which lies in its split's folder.
        names_in: Returns the names of the first images that a label file lists.

    Raises:
        UsageError: If two files are for one split, or the training images would be left out.
    """
    tree = probe.once(tree_of)
    by_split = {split_name(paths.basename(folder_of(name)), name): name for name in files}
    if len(by_split) < len(files):
        raise UsageError(
            f"Several files are for one split: {listed(files)}. Give one of them as SOURCE, such "
            f"as {as_argument(tree.path(files[0]))}."
        )
    members = []
    for split in sorted(by_split, key=split_order):
        name = by_split[split]
        folder = _image_folder(tree, name, names_in(probe.open_text(tree.path(name))))
        members.append(SplitLabelFile(name, split, (folder,), folder))
    _check_splits_without_files(tree, files)
    return open_split_files(probe, members, names_in)


def _image_folder(tree: Tree, label_file: str, names: Sequence[str]) -> str:
    """Returns where a file's paths start: its own folder, one within that, or the one above."""
    own = folder_of(label_file)
    within = [folder for folder in tree.folders if folder_of(folder) == own]
    tried = [names[i] for i in evenly_spaced(len(names), _TRIED_NAMES)]
    counts = {
        folder: count_found(paths.join(tree.top, folder), tried)
        for folder in (own, *within, folder_of(own))
    }
    best = [folder for folder, count in counts.items() if count == max(counts.values())]
    if len(best) > 1 and own not in best:
        raise UsageError(
            f"The images of {quoted(label_file)} could be those in {listed(best)}. Give each "
            "split's file as SOURCE in turn, with --images."
        )
    return best[0]


def _check_splits_without_files(tree: Tree, files: Sequence[str]) -> None:
    """Warns of each split that has images but no label file, or raises if it is for training."""
    with_files = set(map(folder_of, files))
    without_files = set()
    for parent in set(map(folder_of, with_files)):
        prefix = f"{parent}/" if parent else ""
        below = (name.removeprefix(prefix) for name in tree.folders if name.startswith(prefix))
        siblings = {name.partition("/")[0] for name in below}
        without_files |= {prefix + name for name in siblings if parse_split_folder(name)}
    for folder in sorted(without_files - with_files):
        fault = f"{quoted(folder)} has images, but no label file like {quoted(files[0])}"
        if is_for_training(folder) and not any(map(is_for_training, with_files)):
            raise UsageError(f"{fault}. Restore it, or give another split's file as SOURCE.")
        log.warning(f"{fault}, so it is left out.")


class SplitFilesSource:
    """Wraps a source whose rows have their splits, and gives each row its split's folder.

    Args:
        source: The rows of all splits.
        probe: The tree.
        splits: Each split's label file, with the folder of its images.
        used: The paths of any other files that the source reads.
    """

    def __init__(
        self, source: Source, probe: Probe, splits: Sequence[SplitFolder], used: Sequence[str] = ()
    ) -> None:
        self._source, self._tree = source, probe.once(tree_of)
        self._folders = {split.split: split.folder for split in splits}
        self._image_root = (probe.options.image_folders or [probe.path])[0]
        used_paths = [*(split.file.path for split in splits), *used]
        used_files = [path.removeprefix(f"{probe.path}/") for path in used_paths]
        split_folders = tuple(f"{folder_of(name)}/" for name in used_files)
        self._images = [name for name in self._tree.images if name.startswith(split_folders)]
        self._unused = describe_unused_files(self._tree, [*used_files, *self._images])

    def info(self) -> SourceInfo:
        info = self._source.info()
        return replace(
            info,
            description=f"{info.description} in each split's folder",
            images=[self._image_root],
            reading=[*info.reading, *self._unused],
        )

    def rows(self) -> Iterator[Row]:
        listed_stems = set()
        for row in self._source.rows():
            listed_stems.add((row.split, listed_stem(row.filename)))
            yield row._replace(folder=self._folders[row.split])
        unlisted = [
            name
            for name in self._images
            if not any(
                (split, stem_of(name)) in listed_stems
                for split, folder in self._folders.items()
                if name.startswith(folder)
            )
        ]
        warn_left_out(unlisted, "image", "that no label file lists")


class _InOneSplit:
    """Wraps a source, and puts all its rows in one split."""

    def __init__(self, source: Source, split: str) -> None:
        self._source, self._split = source, split

    def info(self) -> SourceInfo:
        info = self._source.info()
        line = f"All rows are in the split {self._split}, as the file's folder says."
        return replace(info, reading=[*info.reading, line])

    def rows(self) -> Iterator[Row]:
        return (row._replace(split=self._split) for row in self._source.rows())


def with_split_of_folder(source: Source, probe: Probe) -> Source:
    """Keeps a file without splits, in a folder such as `test`, from becoming `train` in silence.

    Roboflow's files take their folder's split. For any other file, that name may mean something
    else, so there is a warning.
    """
    folder = paths.basename(paths.parent(probe.path))
    parsed = parse_split_folder(folder)
    if parsed is None or is_for_training(folder) or probe.options.partition:
        return source
    split = split_name(parsed.word, probe.name)
    if paths.basename(probe.path) in (ROBOFLOW_BOXES, ROBOFLOW_FLAGS, ROBOFLOW_BOX_LIST):
        return _InOneSplit(source, split)
    if probe.context.wants_splits:
        log.warning(
            f"{probe.name} lies in {quoted(folder)}, but its rows are stored in the split train. "
            f"To name the split after the folder, give --split {split}=rest."
        )
    return source
