"""Detects whether some images in a tree are the masks of the others.

Names alone are rarely enough: `with_mask/1.jpg` and `without_mask/1.jpg` are two classes. So where
the folders' names leave it open, the pixels of a few pairs are compared.
"""

import re
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice, permutations
from typing import NamedTuple, TypeAlias

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import Rejected
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.file_tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_words import without_mask_word
from beam_pipeline.sources.detect.name_samples import evenly_spaced, sample_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.storage.image_files import read_image_file

_LOSSY = (".jpg", ".jpeg")
_ALIASES = {"left img 8 bit": "img", "gt fine": "gt", "gt coarse": "gt"}  # Cityscapes'
_TRIED_PAIRS = 3
_TRIED_FOLDERS = 6
_MOST_PIXELS = 1 << 25
_FEW_COLOURS = 8
_MANY_COLOURS = 64


class MaskPair(NamedTuple):
    """An image and its mask, or a folder of images and the folder of their masks."""

    image: str
    mask: str


class _PixelStatistics(NamedTuple):
    """What sets a mask's pixels apart from a photo's."""

    size: tuple[int, int]
    channels: int
    colours: int
    flatness: float  # the share of pixels that equal their neighbour

    @property
    def is_flat(self) -> bool:
        return self.colours <= _FEW_COLOURS or self.flatness > 0.8


_PairStatistics: TypeAlias = tuple[_PixelStatistics, _PixelStatistics]  # the image's, the mask's


def mask_pair_of(probe: Probe) -> MaskPair | None:
    """Returns one example of an image and its mask, if the tree has masks. For `Probe.once`."""
    tree = probe.once(tree_of)
    return _in_named_folders(tree) or _in_one_folder(tree) or _in_twin_folders(tree)


def _in_named_folders(tree: Tree) -> MaskPair | None:
    """Finds folders side by side, such as images_train and masks_train, or val and valannot."""
    folders = set(tree.folders)
    while parents := set(map(folder_of, folders)) - folders:
        folders |= parents
    # Both are keyed by the parent, and by what is left of the name without its word for the kind.
    image_folders, mask_folders = {}, {}
    other_count = Counter[str]()  # by parent
    for folder in sorted(folders - {""}):
        parent, _, name = folder.rpartition("/")
        name = " ".join(vocabulary.words_of(name))
        name = _ALIASES.get(name, name)
        if vocabulary.find_mask_word(name):
            mask_folders[parent, vocabulary.without_mask_words(name).replace(" ", "")] = folder
        elif folder_words.IMAGE_WORD.search(name) or vocabulary.is_plain_split_word(name):
            image_folders[parent, folder_words.IMAGE_WORD.sub("", name).replace(" ", "")] = folder
        elif not folder_words.is_structure(name):
            other_count[parent] += 1
    for (parent, rest), mask_folder in mask_folders.items():
        # Beside `button` and `slider`, `image` and `label` are two more classes.
        if (parent, rest) in image_folders and other_count[parent] < 2:
            return MaskPair(image_folders[parent, rest], mask_folder)
    return None


def _in_one_folder(tree: Tree) -> MaskPair | None:
    """Finds masks beside their images, such as 1_mask.png or 1.png beside 1.jpg."""
    # In sorted order, masks and images take turns, so two neighbours are tried at each position.
    positions = evenly_spaced(len(tree.images), 50)
    tried = dict.fromkeys(name for i in positions for name in tree.images[i : i + 2])
    pairs = [MaskPair(image, name) for name in tried if (image := _image_beside(tree, name))]
    if not pairs or 5 * len(pairs) < len(tried):
        return None
    first, statistics = pairs[0], _sample_statistics(tree, pairs)
    if stem_of(first.image) == stem_of(first.mask):
        are_masks = _are_masks(statistics, are_named_as_masks=True)
    else:
        are_masks = bool(statistics) and all(mask.is_flat for _, mask in statistics)
    return first if are_masks else None


def _image_beside(tree: Tree, mask: str) -> str | None:
    """Returns the image in the same folder whose mask this file would be, by their names."""
    image_stem = without_mask_word(stem_of(mask))
    has_mask_word = image_stem != stem_of(mask)
    if not has_mask_word and mask.lower().endswith(_LOSSY):
        return None
    start = mask[: mask.rfind("/") + 1] + image_stem
    prefixes = (f"{start}.", f"{start}_") if has_mask_word else (f"{start}.",)
    neighbours = tree.folders[folder_of(mask)]
    for prefix in prefixes:
        position = bisect_left(neighbours, prefix)
        for name in neighbours[position : position + 4]:
            is_no_mask = without_mask_word(stem_of(name)) == stem_of(name)
            if name != mask and name.startswith(prefix) and is_no_mask:
                return name
    return None


def _pairing_key(name: str) -> str:
    """Returns what the names of an image and of its mask have in common."""
    return "-".join(re.findall(r"\d+", stem_of(name))) or without_mask_word(stem_of(name))


def _in_twin_folders(tree: Tree) -> MaskPair | None:
    """Finds two folders of any names whose files pair up, and look like images and masks."""
    for folders, are_named_as_masks in islice(_twin_folders(tree), _TRIED_FOLDERS):
        images = {_pairing_key(name): name for name in tree.folders[folders.image][:1000]}
        tried = tree.folders[folders.mask][:20]
        pairs = [
            MaskPair(images[_pairing_key(name)], name)
            for name in tried
            if _pairing_key(name) in images
        ]
        are_most_paired = 2 * len(pairs) > len(tried)
        if are_most_paired and _are_masks(_sample_statistics(tree, pairs), are_named_as_masks):
            return pairs[0]
    return None


def _twin_folders(tree: Tree) -> Iterator[tuple[MaskPair, bool]]:
    """Yields two folders whose first files pair up, and whether the second has a word for masks."""
    by_first_file = defaultdict(list)
    for folder, names in tree.folders.items():
        by_first_file[_pairing_key(names[0])].append(folder)
    for folders in by_first_file.values():
        if len(folders) > 6:
            continue  # where every class counts its files from 1, the same names mean nothing
        for image_folder, mask_folder in permutations(folders, 2):
            first_mask = tree.folders[mask_folder][0]
            is_named_as_mask = vocabulary.has_mask_word(first_mask)
            if is_named_as_mask or not first_mask.lower().endswith(_LOSSY):
                yield MaskPair(image_folder, mask_folder), is_named_as_mask


def _are_masks(statistics: list[_PairStatistics], are_named_as_masks: bool) -> bool:
    """Returns whether the second of each pair looks like the mask of the first."""
    if not statistics or any(image.size != mask.size for image, mask in statistics):
        return False
    most_colours = max(mask.colours for _, mask in statistics)
    if not are_named_as_masks and not 1 < most_colours <= _FEW_COLOURS:
        return False
    return all(_is_plainer(mask, image) for image, mask in statistics)


def _is_plainer(mask: _PixelStatistics, image: _PixelStatistics) -> bool:
    if mask.colours <= _FEW_COLOURS:
        return image.colours > _MANY_COLOURS or image.channels > mask.channels
    return mask.is_flat and image.colours > _MANY_COLOURS and image.flatness < 0.7


def _sample_statistics(tree: Tree, pairs: list[MaskPair]) -> list[_PairStatistics]:
    """Decodes a few of the pairs. It leaves out those that cannot be decoded."""
    statistics = []
    for pair in sample_of(pairs, _TRIED_PAIRS):
        image, mask = (_pixel_statistics(tree.path(name)) for name in pair)
        if image and mask:
            statistics.append((image, mask))
    return statistics


def _pixel_statistics(path: str) -> _PixelStatistics | None:
    """Measures up to 64 rows of an image. Returns None if it is unreadable or too large."""
    # These are imported late, since most folders are detected without decoding an image.
    import numpy as np

    from beam_pipeline.images.jpeg import check_scans
    from beam_pipeline.images.pillow import open_image

    try:
        data, _ = read_image_file(path)
        image = open_image(data)
        if image.format == "JPEG":
            check_scans(data)
        if image.width * image.height > _MOST_PIXELS or image.width < 2:
            return None
        # The values as stored: converted to grey or to 8 bits, class numbers would merge.
        pixels = np.atleast_3d(np.asarray(image))[:: 1 + image.height // 64]
    except (Rejected, OSError, SyntaxError, ValueError):  # converting will say what is wrong
        return None
    channels = pixels.shape[2]
    colours = pixels @ 256.0 ** np.arange(channels)  # one number for each pixel
    flatness = np.mean(colours[:, 1:] == colours[:, :-1])
    return _PixelStatistics(image.size, channels, len(np.unique(colours)), flatness)
