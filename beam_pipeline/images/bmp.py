"""32-bit BMPs whose channels sit at unusual bits, which Pillow refuses."""

import struct

import numpy as np

_PLAIN = (0xFF0000, 0xFF00, 0xFF)
_MASKS_AT = 54


def with_plain_channels(data: bytes) -> bytes:
    """The same image with its channels in the usual places. Other BMPs are left as they are."""
    header_size, bits_and_compression = data[14], data[28:34]
    if header_size < 40 or bits_and_compression != b"\x20\0\x03\0\0\0":
        return data
    masks = struct.unpack_from("<4I" if header_size >= 56 else "<3I", data, _MASKS_AT)
    if masks[:3] == _PLAIN:
        return data
    (start,) = struct.unpack_from("<I", data, 10)
    words = np.frombuffer(data, "<u4", (len(data) - start) // 4, start)
    plain = np.zeros(len(words), "<u4")
    new_masks = [new if old else 0 for old, new in zip(masks, (*_PLAIN, 0xFF000000), strict=False)]
    for old, new in zip(masks, new_masks, strict=True):
        if old:
            plain |= np.rint((words & old) * (255 / old)).astype("<u4") * (new // 255)
    packed = struct.pack(f"<{len(masks)}I", *new_masks)
    return data[:_MASKS_AT] + packed + data[_MASKS_AT + len(packed) : start] + plain.tobytes()
