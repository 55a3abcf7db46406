"""The image files in other tools' records: what their headers say, and their pixels."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from beam_pipeline.core.errors import DatasetError, Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import TURNS
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.images import jpeg, pillow
from beam_pipeline.images.arrays import Pixels, upright
from beam_pipeline.images.bit_depth import to_depth
from beam_pipeline.images.decode_any import decode_upright, stored_bits
from beam_pipeline.images.formats import format_of, image_format
from beam_pipeline.images.png import read_png
from beam_pipeline.images.readers import read_samples

# Decoders differ on whether to turn these. In other formats the turn is part of the image.
_WITH_EXIF = ("jpeg", "png", "webp")
_UNDOING = {6: 8, 8: 6}  # each other turn undoes itself
_MASK = re.compile(r"(?<![a-z])(mask|segmentation|annotation|label)s?(?![a-z])")
_ENOUGH_OTHERS = 100


class Facts(NamedTuple):
    format: str
    size: tuple[int, int]  # height and width, before `orientation` is applied
    channels: int  # 1 or 3
    orientation: int
    bits: int = 8  # or 16
    has_alpha: bool = False
    has_more: bool = False  # frames, pages or bands that are not read


def facts_of(data: bytes) -> Facts:
    """From the header, where that is sure to tell. Raises Rejected."""
    if (kind := format_of(data)) == "jpeg":
        width, height, components, _, orientation = jpeg.read_header(data)
        return Facts(kind, (height, width), 1 if components == 1 else 3, orientation)
    if kind in ("png", "webp", "bmp", "gif", "avif"):
        image = pillow.open_image(data)
        # Pillow reads no EXIF after a PNG's pixels, and takes 16-bit grey with alpha for RGBA.
        orientation = read_png(data).orientation if kind == "png" else pillow.orientation_of(image)
        is_gray = data[25] in (0, 4) if kind == "png" else image.mode in ("1", "L", "LA")
        return Facts(
            kind,
            (image.height, image.width),
            1 if is_gray else 3,
            orientation,
            stored_bits(data) if kind in ("png", "avif") else 8,
            image.has_transparency_data,
            _is_animated(image),
        )
    samples = read_samples(data, kind)
    height, width = samples.values.shape[:2]
    # One pixel shows what the bands become, or why they cannot be read.
    count = to_depth(samples._replace(values=samples.values[:1, :1]), 8)[0].shape[2]
    channels, bits = 1 if count < 3 else 3, stored_bits(data)
    has_alpha, has_more = count > channels, bool(samples.notes)
    return Facts(kind, (height, width), channels, samples.orientation, bits, has_alpha, has_more)


def _is_animated(image: Any) -> bool:
    try:
        return bool(getattr(image, "is_animated", False))
    except Exception:  # a GIF's later frames are damaged; Pillow raises a dozen kinds for that
        return True


def exif_turn(data: bytes) -> int:
    """The orientation that an image "as stored" lacks."""
    return facts_of(data).orientation if image_format(data) in _WITH_EXIF else 1


def decode_stored(data: bytes, channels: int | None, bits: int) -> Pixels:
    """As `convert` decodes it, but not turned by its EXIF orientation. Raises Rejected."""
    pixels, turn = decode_upright(data, channels, bits), exif_turn(data)
    return upright(pixels, _UNDOING.get(turn, turn))


def is_mask(key: str) -> bool:
    """Whether a feature's name says that its pixels are class numbers."""
    return bool(_MASK.search(key.lower()))


def keep_two(seen: set[Any], value: Any) -> None:
    if len(seen) < 2:
        seen.add(value)


@dataclass
class SeenImages:
    """What the bytes values of one feature were, as images."""

    upright: bool
    count: int = 0
    others: int = 0  # values that are no sound image
    empty: int = 0  # of those, the ones without any bytes
    faulty: int = 0  # and the ones that start like an image file
    fault: str = ""
    formats: set[str] = field(default_factory=set)
    bits: set[int] = field(default_factory=set)
    sizes: set[tuple[int, int]] = field(default_factory=set)  # two at most
    channels: int = 1
    uneven: bool = False  # whether the sizes differ within a record
    has_turn: bool = False
    has_alpha: bool = False
    has_more: bool = False

    def add(self, values: Sequence[bytes]) -> None:
        """The values of one record."""
        if self.others - self.empty > _ENOUGH_OTHERS and not self.count + self.faulty:
            return
        sizes = set()
        for data in values:
            try:
                sizes.add(self._add_picture(facts_of(data)))
            except Rejected as reason:
                self.others += 1
                self.empty += not data
                self.faulty += image_format(data) is not None
                self.fault = self.fault or str(reason)
        self.uneven |= len(sizes) > 1

    def _add_picture(self, facts: Facts) -> tuple[int, int]:
        self.count += 1
        self.formats.add(facts.format)
        self.bits.add(facts.bits)
        self.channels = max(self.channels, facts.channels)
        self.has_turn |= facts.format in _WITH_EXIF and facts.orientation != 1
        self.has_alpha |= facts.has_alpha
        self.has_more |= facts.has_more
        is_turned = self.upright or facts.format not in _WITH_EXIF
        size = facts.size[::-1] if is_turned and TURNS[facts.orientation][0] else facts.size
        keep_two(self.sizes, size)
        return size

    @property
    def are_all(self) -> bool:
        return self.count > 0 and not self.others

    @property
    def obstacle(self) -> str | None:
        """Why values that are meant as images cannot all be decoded.

        Raw pixels can start like an image file by chance, but not most of them.
        """
        if not self.others or not (self.count or 2 * self.faulty > self.others - self.empty):
            return None
        return (
            f"{self.others:,} of {self.count + self.others:,} values cannot be read as a picture "
            f"(first: {self.fault})"
        )


def warn_of_images(key: str, spec: FeatureSpec, seen: SeenImages, turn: bool | None) -> None:
    """Says where the loaded pixels are not simply what the files hold, or what `convert` gives."""
    name = f"The feature {quoted(key)}"
    if seen.has_turn and turn is None:
        log.warning(
            f"{name} has pictures with an EXIF orientation. Unlike convert, load_records leaves "
            "them as stored, since boxes and masks may refer to the stored pixels. Pass "
            "upright=True to turn the pictures alone, or upright=False to keep them so."
        )
    if spec.dtype == "uint16" and seen.bits == {8, 16}:
        log.warning(
            f"{name} has pictures of 8 bits and of 16. All load as uint16, so 8-bit values are "
            'multiplied by 257. Describe it as "uint8[...]" to get 8 bits.'
        )
    if seen.has_more:
        log.warning(f"{name} has files with further frames, pages or bands, which are not read.")


def warn_of_alpha(key: str, spec: FeatureSpec, seen: SeenImages) -> None:
    """In records, a fourth channel is often a measurement, or a part of TFDS's floats."""
    if seen.has_alpha:
        kept = replace(spec, shape=(*spec.shape[:-1], 4))
        log.warning(
            f"The feature {quoted(key)} has pictures with alpha, which is blended onto white. "
            f'Describe it as "{kept}" to keep that channel, or as "{spec}" to end this warning.'
        )


class FeatureDecoder:
    """Decodes the files of one feature to its type and channels."""

    def __init__(self, key: str, spec: FeatureSpec, turn: bool) -> None:
        self._name, self._spec = f"The feature {quoted(key)}", spec
        self._decode = decode_upright if turn else decode_stored
        self._has_warned = False

    def __call__(self, data: bytes) -> Pixels:
        bits = 16 if self._spec.dtype == "uint16" else 8
        try:
            pixels = self._decode(data, self._spec.shape[-1], bits)
        except Rejected as reason:
            raise DatasetError(
                f"{self._name} cannot be decoded: {reason}. `img2tfrecord verify --decode` names "
                "the record."
            ) from None
        if bits == 8 and not self._has_warned and stored_bits(data) == 16:
            self._has_warned = True
            deep = FeatureSpec("uint16", self._spec.shape)
            log.warning(
                f'{self._name} has 16-bit pictures, which are cut to 8. Describe it as "{deep}" '
                "to keep them."
            )
        return pixels
