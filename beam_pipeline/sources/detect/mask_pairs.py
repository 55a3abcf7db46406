"""Images that are the masks of other images.

Names alone rarely tell: `with_mask/1.jpg` and `without_mask/1.jpg` are two classes. So where the
folders' names leave a doubt, a few pairs are looked at.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, permutations
from typing import NamedTuple

from beam_pipeline.core.errors import Rejected
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.image_folder import spread
from beam_pipeline.sources.detect.label_files import unmarked
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage.image_files import read_image_file

_LOSSY = (".jpg", ".jpeg")
_ALIASES = {"left img 8 bit": "img", "gt fine": "gt", "gt coarse": "gt"}  # Cityscapes'
_TRIED_PAIRS = 3
_TRIED_FOLDERS = 6
_MOST_PIXELS = 1 << 25
_FEW_COLOURS = 8
_MANY_COLOURS = 64


class _Look(NamedTuple):
    size: tuple[int, int]
    channels: int
    colours: int
    flatness: float  # the share of pixels that equal their neighbour

    @property
    def is_flat(self) -> bool:
        return self.colours <= _FEW_COLOURS or self.flatness > 0.8


def mask_pair_of(probe: Probe) -> tuple[str, str] | None:
    """An image and its mask, or the folders of each. For `Probe.once`."""
    tree = probe.once(tree_of)
    return _named_folders(tree) or _in_one_folder(tree) or _in_twin_folders(tree)


def _named_folders(tree: Tree) -> tuple[str, str] | None:
    """Folders side by side, such as images_train and masks_train, or val and valannot."""
    folders = set(tree.folders)
    while parents := set(map(folder_of, folders)) - folders:
        folders |= parents
    pictures, marked, others = {}, {}, Counter[str]()
    for folder in sorted(folders - {""}):
        parent, _, name = folder.rpartition("/")
        name = " ".join(folder_words.words_of(name))
        name = _ALIASES.get(name, name)
        if folder_words.MASK_WORD.search(name):
            marked[parent, folder_words.MASK_WORD.sub("", name).replace(" ", "")] = folder
        elif folder_words.IMAGE_WORD.search(name) or folder_words.PLAIN_SPLIT.fullmatch(name):
            pictures[parent, folder_words.IMAGE_WORD.sub("", name).replace(" ", "")] = folder
        elif not folder_words.is_structure(name):
            others[parent] += 1
    # Beside `button` and `slider`, `image` and `label` are two more classes.
    keys = (key for key in marked if key in pictures and others[key[0]] < 2)
    return next(((pictures[key], marked[key]) for key in keys), None)


def _in_one_folder(tree: Tree) -> tuple[str, str] | None:
    """1_mask.png or 1.png beside 1.jpg."""
    # Masks and images take turns, so each stop looks at two neighbours.
    tried = [name for i in spread(len(tree.pictures), 50) for name in tree.pictures[i : i + 2]]
    pairs = [(found, name) for name in dict.fromkeys(tried) if (found := _picture_of(tree, name))]
    if not pairs or 5 * len(pairs) < len(set(tried)):
        return None
    looks = list(_looks(tree, pairs))
    if stem_of(pairs[0][0]) == stem_of(pairs[0][1]):
        return pairs[0] if _are_masks(looks, named=True) else None
    return pairs[0] if looks and all(mask.is_flat for _, mask in looks) else None


def _picture_of(tree: Tree, mask: str) -> str | None:
    stem, beside = stem_of(mask), tree.folders[folder_of(mask)]
    plain = unmarked(stem)
    if plain == stem and mask.lower().endswith(_LOSSY):
        return None
    start = mask[: mask.rfind("/") + 1] + plain
    for prefix in (f"{start}.", f"{start}_")[: 1 + (plain != stem)]:
        at = bisect_left(beside, prefix)
        for name in beside[at : at + 4]:
            if (
                name != mask
                and name.startswith(prefix)
                and unmarked(stem_of(name)) == stem_of(name)
            ):
                return name
    return None


def _key(name: str) -> str:
    """What the names of an image and of its mask have in common."""
    return "-".join(re.findall(r"\d+", stem_of(name))) or unmarked(stem_of(name))


def _in_twin_folders(tree: Tree) -> tuple[str, str] | None:
    for pictures, candidates, named in islice(_twins(tree), _TRIED_FOLDERS):
        by_key = {_key(name): name for name in tree.folders[pictures][:1000]}
        tried = tree.folders[candidates][:20]
        pairs = [(by_key[_key(name)], name) for name in tried if _key(name) in by_key]
        if 2 * len(pairs) > len(tried) and _are_masks(list(_looks(tree, pairs)), named):
            return pairs[0]
    return None


def _twins(tree: Tree) -> Iterator[tuple[str, str, bool]]:
    """Two folders that start with the same name, and whether the second is named as masks are."""
    alike = defaultdict(list)
    for folder, names in tree.folders.items():
        alike[_key(names[0])].append(folder)
    for folders in alike.values():
        # Where every class counts its files from 1, the same names mean nothing.
        for pictures, candidates in permutations(folders if len(folders) <= 6 else (), 2):
            first = tree.folders[candidates][0]
            if folder_words.MASK_WORD.search(" ".join(folder_words.words_of(first))):
                yield pictures, candidates, True
            elif not first.lower().endswith(_LOSSY):
                yield pictures, candidates, False


def _are_masks(looks: list[tuple[_Look, _Look]], named: bool) -> bool:
    if not looks or any(picture.size != mask.size for picture, mask in looks):
        return False
    if not named and not 1 < max(mask.colours for _, mask in looks) <= _FEW_COLOURS:
        return False
    return all(
        picture.colours > _MANY_COLOURS or picture.channels > mask.channels
        if mask.colours <= _FEW_COLOURS
        else mask.is_flat and picture.colours > _MANY_COLOURS and picture.flatness < 0.7
        for picture, mask in looks
    )


def _looks(tree: Tree, pairs: list[tuple[str, str]]) -> Iterator[tuple[_Look, _Look]]:
    for at in spread(len(pairs), _TRIED_PAIRS):
        picture, mask = (_look(tree.path(name)) for name in pairs[at])
        if picture and mask:
            yield picture, mask


def _look(path: str) -> _Look | None:
    import numpy as np

    from beam_pipeline.images.jpeg import check_scans
    from beam_pipeline.images.pillow import open_image

    try:
        image = open_image(data := read_image_file(path)[0])
        if image.format == "JPEG":
            check_scans(data)
        if image.width * image.height > _MOST_PIXELS or image.width < 2:
            return None
        # The values as stored: turned to grey or to 8 bits, class numbers would merge.
        pixels = np.atleast_3d(np.asarray(image))[:: 1 + image.height // 64]
    except (Rejected, OSError, SyntaxError, ValueError):  # converting will say what is wrong
        return None
    values = pixels @ 256.0 ** np.arange(pixels.shape[2])
    flatness = np.mean(values[:, 1:] == values[:, :-1])
    return _Look(image.size, pixels.shape[2], len(np.unique(values)), flatness)
