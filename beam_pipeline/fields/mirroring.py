"""Finds which landmark or keypoint becomes which when an image is flipped."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError

# Left or right as a word, or as a letter that stands apart, as in l_eye and eyeL.
_SIDE = re.compile(r"(?i:left|right)|(?<![A-Za-z])[lrLR](?![a-z])|(?<=[a-z])[LR](?![a-z])")
_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}


def mirror_order(
    flip: bool | Sequence[int], count: int, names: Sequence[str], noun: str
) -> list[int]:
    """Returns each point's mirror image: as `flip` lists it, or by left and right in the names."""
    if not isinstance(flip, bool):
        if len(flip) != count:
            raise UsageError(f"flip lists {len(flip)} points, but there are {count} {noun}.")
        return list(flip)
    lowered = [name.lower() for name in names]
    mirrored = [_SIDE.sub(lambda side: _OTHER[side[0].lower()], name).lower() for name in names]
    if lowered == mirrored or sorted(lowered) != sorted(mirrored):
        raise UsageError(
            f"flip=True cannot tell which {noun} are left and right of each other. Give each one "
            "the index of its mirror image, as in flip=[1, 0, 2, 4, 3] for eyes, nose and mouth."
        )
    return list(map(lowered.index, mirrored))
