"""Decodes the image files in other tools' records, by default without rotating them."""

from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.dataset.foreign.image_headers import exif_orientation
from beam_pipeline.images.arrays import Pixels, as_stored
from beam_pipeline.images.decode_any import decode_upright, stored_bits


def decode_stored(data: bytes, channels: int | None, bits: int) -> Pixels:
    """Decodes an image as `convert` does, but ignores its EXIF orientation. Raises Rejected."""
    return as_stored(decode_upright(data, channels, bits), exif_orientation(data))


class FeatureDecoder:
    """Decodes the image files of one feature to the type and the channels of its spec."""

    def __init__(self, key: str, spec: FeatureSpec, upright: bool) -> None:
        """`upright` says whether to rotate the images by their EXIF orientation."""
        self._subject = f"The feature {quoted(key)}"
        self._spec = spec
        self._decode = decode_upright if upright else decode_stored
        self._has_warned = False

    def __call__(self, data: bytes) -> Pixels:
        bits = 16 if self._spec.dtype == "uint16" else 8
        try:
            pixels = self._decode(data, self._spec.shape[-1], bits)
        except Rejected as reason:
            raise DatasetError(
                f"{self._subject} cannot be decoded: {reason}. `img2tfrecord verify --decode` "
                "names the record."
            ) from None
        if bits == 8 and not self._has_warned and stored_bits(data) == 16:
            self._has_warned = True
            lossless = FeatureSpec("uint16", self._spec.shape)
            log.warning(
                f"{self._subject} has 16-bit images, which are cut to 8. Describe it as "
                f'"{lossless}" to keep them.'
            )
        return pixels
