"""Rewrites 32-bit BMPs whose channels sit at unusual bits, since Pillow refuses those."""

import struct

import numpy as np

_STANDARD_RGB_MASKS = (0xFF0000, 0xFF00, 0xFF)
_STANDARD_ALPHA_MASK = 0xFF000000
_32_BITS_WITH_MASKS = b"\x20\0\x03\0\0\0"  # the header's bit count, and BI_BITFIELDS
_MASKS_OFFSET = 54


def with_standard_channels(data: bytes) -> bytes:
    """Returns the same image with its channels in the usual bits. Other BMPs are left unchanged."""
    header_size, bits_and_compression = data[14], data[28:34]
    if header_size < 40 or bits_and_compression != _32_BITS_WITH_MASKS:
        return data
    num_masks = 4 if header_size >= 56 else 3  # only the longer headers have one for alpha
    old_masks = struct.unpack_from(f"<{num_masks}I", data, _MASKS_OFFSET)
    if old_masks[:3] == _STANDARD_RGB_MASKS:
        return data

    (pixels_offset,) = struct.unpack_from("<I", data, 10)
    old_pixels = np.frombuffer(data, "<u4", (len(data) - pixels_offset) // 4, pixels_offset)
    new_pixels = np.zeros(len(old_pixels), "<u4")
    new_masks = []
    standard_masks = (*_STANDARD_RGB_MASKS, _STANDARD_ALPHA_MASK)
    for old_mask, new_mask in zip(old_masks, standard_masks, strict=False):
        if not old_mask:  # the file lacks this channel
            new_masks.append(0)
            continue
        new_masks.append(new_mask)
        channel = np.rint((old_pixels & old_mask) * (255 / old_mask)).astype("<u4")
        new_pixels |= channel * (new_mask // 255)  # the product shifts it into place

    packed_masks = struct.pack(f"<{num_masks}I", *new_masks)
    rest_of_header = data[_MASKS_OFFSET + len(packed_masks) : pixels_offset]
    return data[:_MASKS_OFFSET] + packed_masks + rest_of_header + new_pixels.tobytes()
