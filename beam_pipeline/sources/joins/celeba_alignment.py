"""Checks that CelebA's boxes and landmarks are used with the images that they were measured on.

CelebA has each face twice: as the original photo, and aligned and cropped. The boxes fit only the
photos, and there is a list of landmarks for each version.
"""

import os
import re
from collections.abc import Sequence

from beam_pipeline.core.errors import Rejected, UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import read_image_file

ALIGNED_LANDMARKS = "list_landmarks_align_celeba"
UNALIGNED_LANDMARKS = "list_landmarks_celeba"
_ALIGNED_SIZE = (178, 218)  # width and height
_SAMPLED_IMAGES = 5


def is_aligned(image_folder: str, names: Sequence[str]) -> bool:
    """Returns whether these are the aligned faces, by their folder's name or else by their size."""
    from beam_pipeline.images.pillow import open_image

    if re.search(r"(?<!un)align", paths.basename(image_folder).lower()):
        return True
    sizes = set()
    for name in names[:_SAMPLED_IMAGES]:
        try:
            data, _ = read_image_file(paths.join(image_folder, name))
            sizes.add(open_image(data).size)
        except Rejected:
            continue
    return sizes == {_ALIGNED_SIZE}


def check_lists_fit_images(options: LabelOptions, aligned: bool, image_folder: str) -> None:
    """Raises UsageError if --boxes or --landmarks is for the other version of the images."""
    folder = printable(paths.shown(image_folder))
    if aligned and options.boxes:
        raise UsageError(
            f"--boxes: CelebA's boxes belong to its unaligned photos, but {folder} holds the "
            "aligned ones. Leave --boxes out, or give the folder of the photos, which CelebA "
            "calls img_celeba, as the only --images."
        )
    landmarks = os.path.basename(options.landmarks or "")
    if aligned:
        is_wrong_list = landmarks.startswith(UNALIGNED_LANDMARKS)
    else:
        is_wrong_list = paths.basename(image_folder) == "img_celeba" and "align" in landmarks
    if is_wrong_list:
        right_list = ALIGNED_LANDMARKS if aligned else UNALIGNED_LANDMARKS
        raise UsageError(
            f"--landmarks: {landmarks} is not for the images in {folder}. Use {right_list}."
        )
