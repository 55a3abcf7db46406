"""Distinguishes the zeros that end a tar from those that stand where its members should be.

A download tool may set a file to its full size first, so a stopped download has zeros for all that
did not arrive. A tar has no list of its members, and two blocks of zeros are its end mark. Such a
file therefore reads as a valid, shorter tar, unless the amount of zeros is checked.
"""

BLOCK = 512
_END_MARK = 2  # blocks
# A writer pads a tar with zeros to a whole record, whose size in blocks is the blocking factor.
_DEFAULT_FACTOR = 20
_LARGE_FACTORS = (126, *(2**n for n in range(5, 18)), 100, 200, 500, 1000, 2000, 5000, 10_000)
MOST_ZERO_BLOCKS = max(_LARGE_FACTORS) + _END_MARK

_END_MARKERS = {".jpg": b"\xff\xd9", ".jpeg": b"\xff\xd9", ".png": b"IEND"}
_TEXT_ENDINGS = (".txt", ".json", ".jsonl", ".xml", ".csv", ".tsv", ".yaml", ".yml", ".cls")
TAIL_OF_ZEROS = bytes(4)  # text in UTF-16 or UTF-32 ends in fewer


def is_padding(zero_blocks: int, tar_blocks: int, ends_file: bool) -> bool:
    """Returns whether a run of zeros is no more than a tar's end mark and padding.

    Args:
        zero_blocks: The length of the run.
        tar_blocks: The length of the tar, with the run.
        ends_file: False if more members follow, as they do when tars are concatenated.
    """
    if zero_blocks == _END_MARK or (ends_file and zero_blocks < _END_MARK + _DEFAULT_FACTOR):
        return True
    return any(
        tar_blocks % factor == 0 and _END_MARK <= zero_blocks < _END_MARK + factor
        for factor in (_DEFAULT_FACTOR, *_LARGE_FACTORS)
    )


def may_hide_members(zero_blocks: int, tar_blocks: int) -> bool:
    """Returns whether long padding could also be damage to a tar of the default factor."""
    return zero_blocks >= _END_MARK + _DEFAULT_FACTOR and tar_blocks % _DEFAULT_FACTOR == 0


def has_known_end(name: str) -> bool:
    """Returns whether `is_incomplete` can judge a file of this name."""
    return name.lower().endswith((*_END_MARKERS, *_TEXT_ENDINGS))


def is_incomplete(name: str, data: bytes) -> bool:
    """Returns whether a file that ends in zeros has lost its end. Some cameras pad their JPEGs."""
    marker = _END_MARKERS.get(name[name.rfind(".") :].lower())
    return marker is None or marker not in data
