"""Finds the folder where the paths in a table's column of masks start."""

import posixpath
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import held_back, listed, quoted
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.image_folder import find_images, spread
from beam_pipeline.sources.formats.table.cells import is_missing, path_text
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_TRIED = 12


class MaskColumn(NamedTuple):
    column: int
    folder: str
    is_rooted: bool  # whether a leading / means that folder

    def read(self, cells: list[str]) -> str:
        return _name(cells[self.column], self.is_rooted)


def _name(cell: str, is_rooted: bool) -> str:
    return path_text(cell).lstrip("/") if is_rooted else path_text(cell)


def locate_masks(
    columns: TableColumns, column: int, image: int, options: LabelOptions
) -> MaskColumn:
    table = columns.table
    rows = [row for row in table.sample if row[image] and not is_missing(row[column])]
    if not (rows := [rows[at] for at in spread(len(rows), _TRIED)]):
        raise UsageError(
            f"{columns.file}: the column {quoted(columns.names[column])} names no masks."
        )
    near = table.folders
    with held_back():  # it is said again when the images are settled
        images = find_images(options.images, near, [path_text(row[image]) for row in table.sample])

    def count(folder: str, is_rooted: bool) -> int:
        def is_there(row: list[str]) -> bool:
            path = paths.join(folder, _name(row[column], is_rooted))
            own = paths.join(images, _name(row[image], is_rooted))
            is_other = posixpath.normpath(path) != posixpath.normpath(own)
            return is_other and input_store(path).info(path) is not None

        return sum(ordered_map(is_there, rows, _TRIED if paths.scheme(folder) else 1))

    usual = list(dict.fromkeys([images, near[0], above := paths.parent(images)]))
    # Only for a folder such as images/train. Further up there are other datasets, with their masks.
    further = [paths.parent(above)] if folder_words.is_container(paths.basename(above)) else []
    tiers = [[one] for one in usual] + [_named_for_masks([*usual, *further], images)]
    for folders in tiers if options.masks is None else [[paths.absolute(options.masks)]]:
        for is_rooted in (False, True):
            if len(found := [folder for folder in folders if count(folder, is_rooted)]) == 1:
                return MaskColumn(column, found[0], is_rooted)
            if found:
                shown = listed([*map(paths.shown, found)])
                raise UsageError(f"The masks could be those in {shown}. Choose with --masks.")
    raise UsageError(
        f"Cannot find the masks, such as {quoted(rows[0][column])}. Say where their paths start "
        "with --masks, or give --label-type none and no --mask-column for the images alone."
    )


def _named_for_masks(parents: list[str], images: str) -> list[str]:
    """Also masks/train, for images/train."""
    found = [
        paths.join(parent, name)
        for parent in dict.fromkeys(parents)
        for name in input_store(parent).children(parent)[0]
        if folder_words.MASK_WORD.search(" ".join(folder_words.words_of(name)))
    ]
    return [*found, *(paths.join(folder, paths.basename(images)) for folder in found)]
