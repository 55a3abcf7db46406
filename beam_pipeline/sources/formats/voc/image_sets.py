"""Finds and reads Pascal VOC's ImageSets: text files that each list the images of one split."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from beam_pipeline.core.messages import log, printable, quoted
from beam_pipeline.core.names import looks_like_image, split_name
from beam_pipeline.core.vocabulary import TRAIN, USUAL_SPLITS, stored_split_name
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.storage import paths

_LIST_PATH = re.compile(r"(?P<root>(.*/)?)imagesets/((?P<task>\w+)/)?[^/]+\.txt", re.IGNORECASE)
_CLASS_LIST_LINE = re.compile(r".+\s(-1|0|1)")
_PADDLE_LINE = re.compile(r"\s*\S+\.\w+[ \t]+\S+\.xml(\s|$)")
# The subfolders of ImageSets in order of preference. "" stands for ImageSets itself.
_TASKS_FOR_BOXES = ("main", "", "segmentation")
_TASKS_FOR_MASKS = ("segmentation", "", "main")
_TRAINVAL = "trainval"
_STORED_AS_TRAIN = (_TRAINVAL, "default")  # CVAT writes default.txt for images without a split


class ListedImage(NamedTuple):
    """An image of the dataset, and its split."""

    name: str  # the image's path; if it does not exist, the id under which it is listed
    split: str
    exists: bool  # whether exactly one image fits its id


def find_image_sets(probe: Probe, for_masks: bool) -> list[str]:
    """Returns the paths of the files that each list a split.

    A source may hold several VOC trees, such as VOC2007 and VOC2012. The lists of each come from
    one "task", which is a subfolder of ImageSets such as Main or Segmentation.
    """
    tree = probe.once(tree_of)
    lists_by_root: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name in tree.ending(".txt"):
        if match := _LIST_PATH.fullmatch(name):
            task = (match["task"] or "").lower()
            lists_by_root[match["root"]][task].append(name)

    tasks = _TASKS_FOR_MASKS if for_masks else _TASKS_FOR_BOXES
    image_sets = []
    for lists_by_task in lists_by_root.values():
        lists = next((lists_by_task[task] for task in tasks if task in lists_by_task), [])
        usual_lists = [name for name in lists if _has_usual_name(name)]
        image_sets += usual_lists or [name for name in lists if not _is_class_list(tree, name)]
    if not image_sets and probe.context.wants_splits:
        return _paddle_lists(tree)
    return image_sets


def _paddle_lists(tree: Tree) -> list[str]:
    """Returns PaddlePaddle's lists, such as val_list.txt, with an image and its XML on a line.

    An empty list counts if it lies beside such a one.
    """
    heads = {name: tree.head(name) for name in filter(_has_usual_name, tree.ending(".txt"))}
    filled = [name for name, head in heads.items() if _PADDLE_LINE.match(head)]
    roots = set(map(_root_of, filled))
    empty = [name for name, head in heads.items() if not head.strip() and _root_of(name) in roots]
    return filled + empty


def is_train_list(list_file: str) -> bool:
    """Returns whether a list is that of the training images alone."""
    return stored_split_name(_list_name(list_file)) == TRAIN


def _has_usual_name(list_file: str) -> bool:
    name = _list_name(list_file)
    return name in _STORED_AS_TRAIN or stored_split_name(name) in USUAL_SPLITS


def _is_class_list(tree: Tree, list_file: str) -> bool:
    """Returns whether a list is one like cat_train.txt, which has -1, 0 or 1 after each id."""
    first_line = next(iter(tree.head(list_file).splitlines()), "")
    return _CLASS_LIST_LINE.fullmatch(first_line.strip()) is not None


def _list_name(list_file: str) -> str:
    name = stem_of(list_file).lower()
    return name if _LIST_PATH.fullmatch(list_file) else name.removesuffix("_list")


def _root_of(list_file: str) -> str:
    """Returns the folder that holds a list's ImageSets, or else the list. It is "" or ends in /."""
    match = _LIST_PATH.fullmatch(list_file)
    return match["root"] if match else list_file.removesuffix(paths.basename(list_file))


def read_image_sets(
    probe: Probe, image_sets: Sequence[str], images: Sequence[str]
) -> Iterator[ListedImage]:
    """Yields the images that the lists name, each with its split.

    `trainval` is read last, and adds to `train` the images that no other list has.
    """
    seen: set[str] = set()
    index_by_root: dict[str, dict[str, list[str]]] = {}
    for list_file in sorted(image_sets, key=lambda file: _list_name(file) == _TRAINVAL):
        list_name = _list_name(list_file)
        split = TRAIN if list_name in _STORED_AS_TRAIN else split_name(list_name, list_file)
        root = _root_of(list_file)
        if root not in index_by_root:
            index_by_root[root] = _index_by_id(images, root)
        index = index_by_root[root]

        for image_id in _read_ids(probe, list_file, index):
            candidates = _images_with_id(image_id, index)
            exists = len(candidates) == 1
            name = candidates[0] if exists else root + image_id
            if list_name != _TRAINVAL or name not in seen:
                yield ListedImage(name, split, exists)
            seen.add(name)


def _images_with_id(image_id: str, index: Mapping[str, list[str]]) -> list[str]:
    """Returns the images that an id fits. One that fits none is tried without its folders."""
    return index.get(image_id) or index.get(image_id.rpartition("/")[2], [])


def _read_ids(probe: Probe, list_file: str, index: Mapping[str, list[str]]) -> list[str]:
    """Returns the distinct ids of a list, in order and without an image's extension.

    A line may have further columns, and an id may have spaces. The way of reading that finds the
    most images holds for the whole list, so a missing `cat 2` is never taken for `cat`.
    """
    tree = probe.once(tree_of)
    if not tree.head(list_file).strip():
        return []
    lines = [line for _, line in probe.open_text(tree.path(list_file)).lines()]

    def count_found(ids: list[str]) -> int:
        return sum(bool(_images_with_id(image_id, index)) for image_id in ids)

    whole_lines = _distinct_ids(lines)
    if count_found(whole_lines) == len(whole_lines):
        return whole_lines
    without_last_word = _distinct_ids(line.rsplit(maxsplit=1)[0] for line in lines)
    first_words = _distinct_ids(line.split(maxsplit=1)[0] for line in lines)
    ids = max(whole_lines, without_last_word, first_words, key=count_found)
    if ids is not whole_lines and not _PADDLE_LINE.match(lines[0]):
        log.warning(
            f"Only the first column of {printable(list_file)} is used, as the image's name. "
            f"Its first line is {quoted(lines[0])}."
        )
    return ids


def _distinct_ids(cells: Iterable[str]) -> list[str]:
    names = map(path_text, cells)
    ids = (name.rpartition(".")[0] if looks_like_image(name) else name for name in names)
    return list(dict.fromkeys(ids))


def _index_by_id(images: Sequence[str], root: str) -> dict[str, list[str]]:
    """Returns the images below `root` that each id fits.

    An id is an image's path within a folder such as JPEGImages, without the extension. An image in
    a subfolder also goes by its stem alone, unless that is another image's whole id.
    """
    by_path = defaultdict(list)
    for name in images:
        if name.startswith(root):
            _, _, subfolder = folder_of(name.removeprefix(root)).partition("/")
            by_path[f"{subfolder}/{stem_of(name)}" if subfolder else stem_of(name)].append(name)
    by_stem: dict[str, list[str]] = defaultdict(list)
    for image_id, names in by_path.items():
        subfolder, _, stem = image_id.rpartition("/")
        if subfolder:
            by_stem[stem] += names
    return by_stem | by_path
