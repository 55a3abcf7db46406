"""Which of CelebA's lists belong to which of its images."""

import os
import re
from collections.abc import Sequence

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import read_image_file

_ALIGNED_SIZE = (178, 218)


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
