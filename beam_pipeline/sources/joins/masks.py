"""--masks: a folder of masks, joined to any source by the images' names."""

import posixpath
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import replace
from itertools import islice

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import held_back, listed, quoted
from beam_pipeline.fields.rows import Annotations, Row, Source, SourceInfo
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.detect.pairing import pair_up, unpaired, warn_of
from beam_pipeline.sources.joins.mask_folder import MaskFolder
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

_USUAL_SPLITS = {"training": "train", "testing": "test"}  # as a top folder of pairs names them


def pair_masks(
    pictures: Collection[str], masks: Sequence[str], plain: Callable[[str], str] = str
) -> dict[str, list[str]]:
    """Masks are compared by their `plain` names, which differ from each other too."""
    whole = {plain(name): name for name in masks}
    found = pair_up(pictures, whole, are_masks=True)
    if not (pairs := {picture: [whole[n] for n in names] for picture, names in found.items()}):
        raise UsageError(
            f"No mask can be paired with one picture by its name: there are {listed(pictures, 2)}, "
            f"and the masks {listed(masks, 2)}. Mark the part that they share, as in --masks "
            "'truth/*_manual.png', or list the pairs in a table, with --mask-column."
        )
    warn_of(unpaired(masks, pairs), "mask", "without an image")
    return pairs


def sole_mask(found: Sequence[str]) -> tuple[str | None, str | None]:
    """The mask, or else the row's problem."""
    if len(found) == 1:
        return found[0], None
    several = f"its mask could be any of {listed(found, 4)}; choose as in --masks 'DIR/*_ids.png'"
    return None, several if found else "it has no mask"


def example(pairs: dict[str, list[str]]) -> str:
    picture, found = next(iter(pairs.items()))
    return f"Masks are paired by name, as {quoted(found[0])} is with {quoted(picture)}."


class MaskedSource:
    def __init__(self, base: Source, options: LabelOptions) -> None:
        assert options.masks is not None
        given = MaskFolder.of(options.masks)
        self._base, self._folder, masks = base, given.path, given.masks()
        with held_back():  # they come again when the rows are read
            names = dict.fromkeys(paths.join(row.folder, row.filename) for row in base.rows())
            names.pop("", None)
            images = find_images(options.images, base.info().images, list(islice(names, 1000)))
        if f"{images}/".startswith(f"{self._folder}/") or self._folder.startswith(f"{images}/"):
            own = {posixpath.normpath(paths.join(images, name)) for name in names}
            masks = [m for m in masks if posixpath.normpath(f"{self._folder}/{m}") not in own]
        self._pairs = pair_masks(names, masks, given.plain)

    def info(self) -> SourceInfo:
        info = self._base.info()
        reading = [*info.reading, example(self._pairs)]
        return replace(info, masks=True, mask_folder=self._folder, reading=reading)

    def rows(self) -> Iterator[Row]:
        for row in self._base.rows():
            mask, problem = sole_mask(self._pairs.get(paths.join(row.folder, row.filename), ()))
            found = (row.annotations or Annotations())._replace(mask=mask)
            split = _USUAL_SPLITS.get(row.split or "", row.split)
            yield row._replace(split=split, problem=row.problem or problem, annotations=found)
