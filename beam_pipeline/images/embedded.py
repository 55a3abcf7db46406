"""The image within a LabelMe file."""

import msgspec

from beam_pipeline.core.errors import Rejected


class _Holder(msgspec.Struct):
    imageData: bytes  # msgspec reads it as base64


def embedded_image(data: bytes) -> bytes:
    try:
        return msgspec.json.decode(data, type=_Holder).imageData
    except (msgspec.DecodeError, RecursionError, UnicodeError):
        raise Rejected("the file is JSON without a picture in `imageData`") from None
