"""Applies --masks, which joins a folder of masks to any source by the images' names."""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.vocabulary import is_plain_split_word, split_purpose
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import folder_of
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.pairing import pair_up, unpaired, warn_left_out
from beam_pipeline.sources.joins.companion_folder import CompanionFolder
from beam_pipeline.sources.joins.listed_images import find_listed_images
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

_NOT_CLASS_NUMBERS = re.compile(r"colou?r|rgb|inst|viz|visual|overlay", re.IGNORECASE)


def join_masks(base: Source, options: LabelOptions) -> Source:
    """Returns the source with the masks of --masks, which its format may have applied already.

    Raises UsageError if the source has other masks.
    """
    if options.masks is None:
        return base
    info = base.info()
    if not info.masks:
        return MaskedSource(base, options)
    own_folders = [info.mask_folder] if info.mask_folder else info.images[:1]
    if CompanionFolder.of(options.masks).path not in map(paths.absolute, own_folders):
        raise UsageError(
            "--masks cannot go with a source that has masks of its own, and this one is "
            f"{info.description}. Leave --masks out, or give the images alone as SOURCE."
        )
    return base


class MaskedSource:
    """Wraps a source, and gives each of its rows the mask that has the image's name."""

    def __init__(self, base: Source, options: LabelOptions) -> None:
        assert options.masks is not None
        mask_folder = CompanionFolder.of(options.masks)
        self._base = base
        self._mask_folder = mask_folder.path
        masks = mask_folder.list_files("--masks")
        images, image_folder = find_listed_images(base, options, mask_folder.path)
        if paths.overlap(image_folder, mask_folder.path):  # an image must not be taken for a mask
            image_paths = {posixpath.normpath(paths.join(image_folder, name)) for name in images}
            masks = [
                name
                for name in masks
                if posixpath.normpath(f"{mask_folder.path}/{name}") not in image_paths
            ]
        self._pairs = pair_masks(images, masks, mask_folder.pairing_name)
        refuse_several_masks(self._pairs, mask_folder.path)

    def info(self) -> SourceInfo:
        info = self._base.info()
        summary = [*info.reading, describe_pairing(self._pairs)]
        return replace(info, masks=True, mask_folder=self._mask_folder, reading=summary)

    def rows(self) -> Iterator[Row]:
        for row in self._base.rows():
            mask, problem = sole_mask(self._pairs.get(paths.join(row.folder, row.filename), ()))
            yield row._replace(
                split=_usual_split_name(row.split),
                problem=row.problem or problem,
                annotations=(row.annotations or Annotations())._replace(mask=mask),
            )


def pair_masks(
    images: Collection[str], masks: Sequence[str], pairing_name: Callable[[str], str]
) -> dict[str, list[str]]:
    """Returns the masks that fit each image's name, and warns of masks that fit none.

    Args:
        images: The names of the images.
        masks: The names of the masks.
        pairing_name: Returns the name by which a mask is compared, which must be unique to it.

    Raises:
        UsageError: No mask fits any image.
    """
    mask_by_pairing_name = {pairing_name(mask): mask for mask in masks}
    pairs = {
        image: [mask_by_pairing_name[name] for name in names]
        for image, names in pair_up(images, mask_by_pairing_name, are_masks=True).items()
    }
    if not pairs:
        raise UsageError(
            f"No mask can be paired with one image by its name: there are {listed(images, 2)}, "
            f"and the masks {listed(masks, 2)}. Mark the part that they share, as in --masks "
            "'truth/*_manual.png', or list the pairs in a table, with --mask-column."
        )
    warn_left_out(unpaired(masks, pairs), "mask", "without an image")
    return pairs


def refuse_several_masks(pairs: dict[str, list[str]], folder: str) -> None:
    """Raises UsageError, with the values of --masks that choose, if no image has just one mask.

    Args:
        pairs: The masks that fit each image.
        folder: The folder that the masks' names are relative to.
    """
    if any(len(masks) == 1 for masks in pairs.values()):
        return
    image, masks = next(iter(pairs.items()))
    masks = sorted(masks, key=lambda name: (bool(_NOT_CLASS_NUMBERS.search(name)), name))
    own_names = [paths.basename(name) for name in masks]
    shown = own_names if len(set(own_names)) == len(masks) else masks
    problem = f"Every image has several masks: {quoted(image)} has {listed(shown, 4)}."
    choices = _choices(masks, [name for names in pairs.values() for name in names])
    if not choices:
        raise UsageError(
            f"{problem} Merging masks is not supported. To choose one for each image, list the "
            "pairs in a table, with --mask-column."
        )
    first, *others = (as_argument(paths.join(folder, choice)) for choice in choices[:4])
    alternatives = f", or else {' or '.join(others)}" if others else ""
    raise UsageError(f"{problem} Choose with --masks {printable(first + alternatives)}.")


def _choices(masks: Sequence[str], all_masks: Sequence[str]) -> list[str]:
    """Returns for each of one image's masks the pattern or the folder that selects its like."""
    own_names = [paths.basename(name) for name in masks]
    shared = posixpath.commonprefix(own_names)
    cut = max(map(shared.rfind, "_-. "))
    if len(set(own_names)) == len(masks) and cut > 0:
        endings = [name[cut:] for name in own_names]
        groups = [[name for name in all_masks if name.endswith(ending)] for ending in endings]
        choices = [
            paths.join(posixpath.commonpath(list(map(folder_of, group))), f"*{ending}")
            for group, ending in zip(groups, endings, strict=True)
        ]
    else:
        choices = list(map(folder_of, masks))
        groups = [[name for name in all_masks if folder_of(name) == folder] for folder in choices]
    # A choice must cover every image, and not only those of one split.
    covers_all = all(len(group) * len(masks) >= 0.9 * len(all_masks) for group in groups)
    return choices if covers_all and len(set(choices)) == len(choices) else []


def sole_mask(candidates: Sequence[str]) -> tuple[str | None, str | None]:
    """Returns `(mask, None)` if exactly one mask fits an image, or else `(None, problem)`."""
    if len(candidates) == 1:
        return candidates[0], None
    if not candidates:
        return None, "it has no mask"
    names = listed(candidates, 4)
    return None, f"its mask could be any of {names}; choose as in --masks 'DIR/*_ids.png'"


def describe_pairing(pairs: dict[str, list[str]]) -> str:
    """Returns the line of the source summary that shows, by the first pair, how masks are found."""
    image, masks = next(iter(pairs.items()))
    return f"Masks are paired by name, as {quoted(masks[0])} is with {quoted(image)}."


def _usual_split_name(split: str | None) -> str | None:
    """Returns `train` for `training` and so on, as a tree of images and masks names its splits."""
    return split_purpose(split) if split and is_plain_split_word(split) else split
