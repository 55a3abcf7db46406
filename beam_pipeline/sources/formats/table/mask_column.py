"""Finds the folder to which the paths in a table's column of masks are relative."""

import posixpath
from typing import NamedTuple

from beam_pipeline.core import vocabulary
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import captured_log, listed, quoted
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.sources.detect import folder_words
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.detect.name_samples import evenly_spaced
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.text.cells import is_missing, path_text
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_ROWS_TRIED = 12  # how many rows' masks are looked for in each folder


class MaskColumn(NamedTuple):
    """A column of paths to masks, and the folder in which they start."""

    column: int
    folder: str
    dropped: int  # how many first steps of each path stand for that folder; a leading / is one

    def read(self, cells: list[str]) -> str:
        """Returns the path of a row's mask."""
        return _path_in(cells[self.column], self.dropped)


def _path_in(cell: str, dropped: int) -> str:
    """Returns the path in a cell without its first `dropped` steps."""
    path = path_text(cell)
    return path.lstrip("/") if dropped == 1 else path.split("/", dropped)[-1]


def locate_masks(
    columns: TableColumns, column: int, image: int, options: LabelOptions
) -> MaskColumn:
    """Finds the masks' folder, by looking for a few rows' masks in each likely one.

    Args:
        columns: The table's columns.
        column: The column that names the masks.
        image: The column that names the images.
        options: The user's options. With --masks, only that folder is tried.

    Raises:
        UsageError: If no folder has the masks, or two equally likely ones do.
    """
    table = columns.table
    rows_with_masks = [row for row in table.sample if row[image] and not is_missing(row[column])]
    rows = [rows_with_masks[index] for index in evenly_spaced(len(rows_with_masks), _ROWS_TRIED)]
    if not rows:
        raise UsageError(
            f"{columns.file}: the column {quoted(columns.names[column])} names no masks."
        )
    image_names = [path_text(row[image]) for row in table.sample]
    with captured_log():  # any warning is logged later, when the images' folder is finally chosen
        image_folder = find_images(options.images, table.folders, image_names)

    def count_masks(folder: str, dropped: int) -> int:
        def has_mask(row: list[str]) -> bool:
            mask_path = paths.join(folder, _path_in(row[column], dropped))
            image_path = paths.join(image_folder, _path_in(row[image], dropped))
            if posixpath.normpath(mask_path) == posixpath.normpath(image_path):
                return False  # a mask may have its image's name, but it is not the same file
            return input_store(mask_path).info(mask_path) is not None

        threads = _ROWS_TRIED if paths.scheme(folder) else 1
        return sum(ordered_map(has_mask, rows, threads))

    tiers = _likely_folders(image_folder, table_folder=table.folders[0])
    if options.masks is not None:
        tiers = [[paths.absolute(options.masks)]]
    attempts = [(folders, dropped) for folders in tiers for dropped in (0, 1)]
    # A path of another machine is tried by its endings, the longest first. A bare file name could
    # be that of any file, so it counts only in the folder that --masks names.
    steps = path_text(rows[0][column]).count("/")
    most_dropped = steps if options.masks is not None else steps - 1
    attempts += [(folders, dropped) for dropped in range(2, most_dropped + 1) for folders in tiers]
    for folders, dropped in attempts:
        with_masks = [folder for folder in folders if count_masks(folder, dropped)]
        if len(with_masks) == 1:
            return MaskColumn(column, with_masks[0], dropped)
        if with_masks:
            shown = listed([paths.shown(folder) for folder in with_masks])
            raise UsageError(f"The masks could be those in {shown}. Choose with --masks.")
    raise UsageError(
        f"Cannot find the masks, such as {quoted(rows[0][column])}. Say where their paths start "
        "with --masks, or give --label-type none and no --mask-column for the images alone."
    )


def _likely_folders(image_folder: str, table_folder: str) -> list[list[str]]:
    """Returns the folders to try, in tiers of equally likely ones, with the likeliest first."""
    above_images = paths.parent(image_folder)
    nearby = list(dict.fromkeys([image_folder, table_folder, above_images]))
    parents = list(nearby)
    # Go further up only from a folder such as images/train. Otherwise other datasets are there,
    # with masks of their own.
    if folder_words.is_container(paths.basename(above_images)):
        parents.append(paths.parent(above_images))
    tiers = [[folder] for folder in nearby]
    return [*tiers, _folders_named_for_masks(parents, image_folder)]


def _folders_named_for_masks(parents: list[str], image_folder: str) -> list[str]:
    """Returns the subfolders with a name such as `masks`, and masks/train for images/train."""
    mask_folders = []
    for parent in dict.fromkeys(parents):
        subfolders, _ = input_store(parent).children(parent)
        mask_folders += [
            paths.join(parent, name) for name in subfolders if vocabulary.has_mask_word(name)
        ]
    split_folders = [paths.join(folder, paths.basename(image_folder)) for folder in mask_folders]
    return [*mask_folders, *split_folders]
