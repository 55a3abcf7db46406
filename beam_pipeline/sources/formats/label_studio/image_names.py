"""Finds the image in a task's `data`, whose keys each project chooses for itself."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any
from urllib.parse import unquote

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable, quoted
from beam_pipeline.core.names import looks_like_image
from beam_pipeline.core.system import shell
from beam_pipeline.sources.text.cells import path_text

_LOCAL_FILES = "/data/local-files/?d="


def image_name(url: str) -> str:
    """Returns the path in the URL under which Label Studio has shown an image.

    An object store's URL is kept whole, since the image can be read from there.
    """
    if _LOCAL_FILES in url:
        return path_text(unquote(url.partition(_LOCAL_FILES)[2]))
    if url.lower().startswith(("http://", "https://")):
        _, slash, path = url.partition("://")[2].partition("/")
        return path_text(unquote(slash + path.partition("?")[0]))
    return url if "://" in url else path_text(unquote(url))


def image_key(
    file_name: str, all_data: Sequence[Mapping[str, Any]], shown: Collection[str], given: str | None
) -> str:
    """Returns the key of the tasks' images. Raises UsageError unless just one fits.

    Args:
        file_name: The export's name, for messages.
        all_data: The `data` of each task.
        shown: The `to_name` of the results, which often repeats the key.
        given: The value of --image-column.
    """
    texts: dict[str, bool] = {}  # for each key with text, whether any of it names an image
    for data in all_data:
        for key, value in data.items():
            if isinstance(value, str) and not texts.get(key):
                texts[key] = looks_like_image(image_name(value))
    if not texts:
        raise UsageError(
            f"{file_name}: no task names an image in its `data`. Tasks with a list of images are "
            "not supported."
        )
    if given is not None:
        if given not in texts:
            raise UsageError(
                f"--image-column {quoted(given)} is not among the keys of the tasks' `data`: "
                f"{listed(texts)}."
            )
        return given
    keys = [key for key, names_images in texts.items() if names_images] or list(texts)
    keys = [key for key in keys if key in shown] or keys
    if len(keys) > 1:
        raise UsageError(
            f"{file_name}: the image could be any of {listed(keys)} in the tasks' `data`. Choose "
            f"the one that was annotated, as in --image-column {printable(shell.quote(keys[0]))}."
        )
    return keys[0]
