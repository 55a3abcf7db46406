"""Finds which landmark or keypoint becomes which when an image is flipped."""

import re
from collections.abc import Sequence

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed

# Left or right as a word, or as a letter that stands apart, as in l_eye and eyeL.
_SIDE = re.compile(r"(?i:left|right)|(?<![A-Za-z])[lrLR](?![a-z])|(?<=[a-z])[LR](?![a-z])")
_OTHER = {"left": "right", "right": "left", "l": "r", "r": "l"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")

_CENTRE_WORDS = {"mid", "center", "centre"}
_CHAINS = {"spine", "tail", "neck"}  # whose points may be numbered
_MIDLINE_PARTS = _CHAINS | {
    *("nose", "snout", "beak", "mouth", "lip", "chin", "forehead", "head", "crown", "throat"),
    *("nape", "thorax", "chest", "breast", "belly", "abdomen", "back", "withers", "torso"),
    *("body", "pelvis", "root", "headtop", "tailbase"),
}
_PLACES = {"top", "bottom", "upper", "lower", "middle", "base", "tip", "start", "end", "of"}


def mirror_order(
    flip: bool | Sequence[int],
    count: int,
    names: Sequence[str],
    noun: str,
    flip_idx: Sequence[int] = (),
) -> list[int]:
    """Returns each point's mirror image: as `flip` or the source lists it, or else by its name."""
    if not isinstance(flip, bool):
        if len(flip) != count:
            raise UsageError(f"flip lists {len(flip)} points, but there are {count} {noun}.")
        return list(flip)
    if flip_idx:
        return list(flip_idx)
    lowered = [name.lower() for name in names]
    mirrored = [_SIDE.sub(lambda side: _OTHER[side[0].lower()], name).lower() for name in names]
    unclear = [
        name
        for name, own, other in zip(names, lowered, mirrored, strict=True)
        if other not in lowered
        or lowered.count(own) > 1
        or (other == own and not _is_midline(name))
    ]
    if unclear or not names:
        which = f": {listed(unclear, 6)}" if unclear else ""
        raise UsageError(
            f"flip=True cannot tell which {noun} are left and right of each other{which}. Give "
            "each one the index of its mirror image, as in flip=[1, 0, 2, 4, 3] for eyes, nose and "
            "mouth."
        )
    return list(map(lowered.index, mirrored))


def _is_midline(name: str) -> bool:
    """Returns whether a name clearly means a point that is its own mirror image."""
    words = {word.lower() for word in _WORD.findall(name)}
    if words & _CHAINS:
        words = {word for word in words if not word.isdigit()}
    if words & _CENTRE_WORDS and len(words - _CENTRE_WORDS) <= 1:
        return True
    return bool(words & _MIDLINE_PARTS) and words <= _MIDLINE_PARTS | _PLACES | _CENTRE_WORDS
