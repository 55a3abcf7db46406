"""Finds a source's images before its rows are read, for a join that pairs files with them."""

from collections.abc import Collection
from itertools import islice
from typing import NamedTuple

from beam_pipeline.core.messages import captured_log
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.image_folder import find_images
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.storage import paths

SAMPLED_IMAGES = 1000  # by which the folder of images is found


class ListedImages(NamedTuple):
    """The distinct names of a source's images, in order, and the folder where they start."""

    names: Collection[str]
    folder: str


def find_listed_images(
    source: Source, options: LabelOptions, masks: str = "", most_rows: int | None = None
) -> ListedImages:
    """Reads the names of a source's images, and finds their folder. Raises UsageError.

    Args:
        source: The source, whose rows are read an extra time for this.
        options: The user's options, of which --images matters here.
        masks: The folder of the masks, which is not taken for that of the images.
        most_rows: How many rows to read, if not all.
    """
    with captured_log():  # the source's warnings come again when its rows are read
        rows = islice(source.rows(), most_rows)
        names = dict.fromkeys(paths.join(row.folder, row.filename) for row in rows)
        names.pop("", None)
        sample = list(islice(names, SAMPLED_IMAGES))
        return ListedImages(names, find_images(options.images, source.info().images, sample, masks))
