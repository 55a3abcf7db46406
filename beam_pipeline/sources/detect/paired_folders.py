"""Notices class folders that hold the same scenes under the same names: inputs for --pair."""

import re
from collections.abc import Iterator
from itertools import combinations
from typing import Any

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.messages import printable, quoted
from beam_pipeline.sources.detect.file_tree import Tree, folder_of
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.name_samples import sample_of
from beam_pipeline.sources.joins.pairs import without_shared_ending
from beam_pipeline.storage import paths
from beam_pipeline.storage.image_files import read_image_file

_MOST_SIBLINGS = 3  # more folders with the same names are classes that number their files
_MOST_FOLDERS = 12
_TRIED_SCENES = 8
_LEAST_SCENES = 5  # among fewer, unrelated images often match their namesakes by chance
_MOST_PIXELS = 25_000_000
_SIDE = 32  # of the thumbnails that are compared
_LEAST_SIMILARITY = 0.3


def paired_folder_warnings(tree: Tree) -> Iterator[str]:
    """Yields a warning for the first two folders, side by side, that look like pairs."""
    if len(tree.folders) > _MOST_FOLDERS:
        return
    siblings: dict[str, list[str]] = {}
    for folder in filter(None, tree.folders):
        siblings.setdefault(folder_of(folder), []).append(folder)
    for folders in siblings.values():
        if len(folders) > _MOST_SIBLINGS:
            continue
        for first, second in combinations(folders, 2):
            if _show_same_scenes(tree, tree.folders[first], tree.folders[second]):
                source, partner = (as_argument(tree.path(one)) for one in (first, second))
                name = re.sub(r"\W", "_", paths.basename(second))
                yield (
                    f"{quoted(first)} and {quoted(second)} hold the same scenes under the same "
                    "names, but become two classes. To store both in one record, give one folder "
                    f"as SOURCE and the other with --pair, as in {printable(source)} "
                    f"--pair {name}={printable(partner)}."
                )
                return


def _show_same_scenes(tree: Tree, first: list[str], second: list[str]) -> bool:
    """Returns whether most files are more like their namesake than like any other sampled file."""
    by_key = [dict(zip(without_shared_ending(one), one, strict=True)) for one in (first, second)]
    keys = [key for key in by_key[0] if key in by_key[1]]
    if len(keys) < max(_LEAST_SCENES, 0.9 * max(len(first), len(second))):
        return False
    import numpy as np

    sampled = sample_of(keys, _TRIED_SCENES)
    edges = [[_edges(tree.path(names[key])) for names in by_key] for key in sampled]
    edges = [pair for pair in edges if pair[0] is not None and pair[1] is not None]
    if len(edges) < _LEAST_SCENES:
        return False
    similarity = np.array([pair[0] for pair in edges]) @ np.array([pair[1] for pair in edges]).T
    is_best = similarity.argmax(1) == np.arange(len(edges))
    return bool(np.mean(is_best & (similarity.diagonal() > _LEAST_SIMILARITY)) > 0.7)


def _edges(path: str) -> Any:
    """Returns where a thumbnail has edges, as a unit vector. A depth map shares those too."""
    import numpy as np
    from PIL.Image import Resampling

    from beam_pipeline.images.jpeg import check_scans
    from beam_pipeline.images.pillow import open_image

    try:
        data, _ = read_image_file(path)
        image = open_image(data)
        if image.format == "JPEG":
            check_scans(data)
            image.draft("L", (4 * _SIDE, 4 * _SIDE))
        if image.width * image.height > _MOST_PIXELS:
            return None
        gray = np.asarray(image.convert("F").resize((_SIDE, _SIDE), Resampling.BOX))
    except (Rejected, OSError, SyntaxError, ValueError):  # converting will say what is wrong
        return None
    strength = np.nan_to_num(np.hypot(*np.gradient(gray))).ravel()
    strength -= strength.mean()
    return strength / norm if (norm := np.linalg.norm(strength)) else None
