"""CelebA's official and Kaggle trees, and which of its lists belong to which of its images."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.image_files import read_image_file

_ALIGNED_SIZE = (178, 218)


def find_list(folder: str, stem: str) -> str | None:
    places = (f"{sub}{stem}{end}" for sub in ("", "Anno/", "Eval/") for end in (".txt", ".csv"))
    files = (paths.join(folder, place) for place in places)
    return next((file for file in files if store_for(file).info(file)), None)


def with_tree_lists(folder: str, options: LabelOptions, aligned: bool, split: bool) -> LabelOptions:
    """The options, with every list of the tree that fits its images and was not given."""
    landmarks = "list_landmarks_align_celeba" if aligned else "list_landmarks_celeba"
    return replace(
        options,
        partition=options.partition
        or (find_list(folder, "list_eval_partition") if split else None),
        identity=options.identity or find_list(folder, "identity_CelebA"),
        landmarks=options.landmarks or find_list(folder, landmarks),
        boxes=options.boxes or (None if aligned else find_list(folder, "list_bbox_celeba")),
    )


def is_aligned(images: str, names: Sequence[str]) -> bool:
    """Whether these are the aligned faces, by their folder's name or else by their size."""
    from beam_pipeline.images.pillow import open_image

    if re.search(r"(?<!un)align", paths.basename(images).lower()):
        return True
    sizes = set()
    for name in names[:5]:
        try:
            sizes.add(open_image(read_image_file(paths.join(images, name))[0]).size)
        except Rejected:
            continue
    return sizes == {_ALIGNED_SIZE}


def check_frame(options: LabelOptions, aligned: bool, images: str) -> None:
    folder = printable(paths.shown(images))
    landmarks = paths.basename(os.fspath(options.landmarks or ""))
    if aligned and options.boxes:
        raise UsageError(
            f"--boxes: CelebA's boxes belong to its unaligned photos, but {folder} holds the "
            "aligned ones. Give --images img_celeba, or leave the boxes out."
        )
    if aligned and landmarks.startswith("list_landmarks_celeba"):
        right = "list_landmarks_align_celeba"
    elif paths.basename(images) == "img_celeba" and "align" in landmarks and not aligned:
        right = "list_landmarks_celeba"
    else:
        return
    raise UsageError(f"--landmarks: {landmarks} is not for the images in {folder}. Use {right}.")
