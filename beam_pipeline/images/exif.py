"""Reads the orientation from an image's EXIF block."""

import struct

_ORIENTATION_TAG = 0x0112
_32_BIT_TYPES = (4, 9)  # LONG and SLONG. The standard asks for a SHORT.
_ENTRY_BYTES = 12


def exif_orientation(exif: bytes) -> int:
    """Returns the orientation tag of an EXIF block, or 1 if it has none that is valid.

    Pillow's parser takes ten times as long on a camera's block: more than decoding a thumbnail.
    """
    exif = exif.removeprefix(b"Exif\0\0")
    byte_order = "<" if exif.startswith(b"II") else ">"
    try:
        (directory,) = struct.unpack_from(byte_order + "I", exif, 4)
        (num_entries,) = struct.unpack_from(byte_order + "H", exif, directory)
        first_entry = directory + 2
        for entry in range(first_entry, first_entry + _ENTRY_BYTES * num_entries, _ENTRY_BYTES):
            tag, value_type = struct.unpack_from(byte_order + "HH", exif, entry)
            if tag == _ORIENTATION_TAG:
                value_format = "I" if value_type in _32_BIT_TYPES else "H"
                (value,) = struct.unpack_from(byte_order + value_format, exif, entry + 8)
                return value if 1 <= value <= 8 else 1
    except struct.error:  # the block is cut short
        pass
    return 1
