"""Extracts the image that a LabelMe JSON file embeds."""

import msgspec

from beam_pipeline.core.errors import Rejected


class _LabelMeFile(msgspec.Struct):
    """The one key of a LabelMe file that is needed here."""

    imageData: bytes  # msgspec reads it as base64


def embedded_image(data: bytes) -> bytes:
    """Returns the image file within a LabelMe file. Raises Rejected if there is none."""
    try:
        return msgspec.json.decode(data, type=_LabelMeFile).imageData
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise Rejected("the file is JSON without an image in `imageData`") from None
