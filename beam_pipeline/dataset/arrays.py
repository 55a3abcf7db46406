"""One record of ours as NumPy values, as `load` gives them."""

from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, Placement, Rect, Size
from beam_pipeline.core.views import DRAWS, LEAST_DETAIL, MOST_DETAIL, RATIOS, Views, choose_views
from beam_pipeline.dataset.casting import Casting
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.fields.base import Element
from beam_pipeline.images import jpeg, masks
from beam_pipeline.images.decode_any import decode_upright
from beam_pipeline.images.formats import JPEG_START
from beam_pipeline.images.png import read_header
from beam_pipeline.records.example import parse_example

_NUMPY = SimpleNamespace(
    **{name: getattr(np, name) for name in ("minimum", "maximum", "round", "floor", "sqrt", "exp")},
    **{name: getattr(np, name) for name in ("where", "reshape", "repeat", "stack", "take")},
    cast=lambda values, dtype: values.astype(dtype),
    sum=np.sum,
    first=lambda flags, values, otherwise: np.where(
        flags.any(1), values[np.arange(len(flags)), flags.argmax(1)], otherwise
    ),
)


def to_array(stored: Any, spec: FeatureSpec) -> Any:
    """Of a list or of raw bytes. A size that varies leaves it flat."""
    if spec.encoding == "raw":
        values = np.frombuffer(stored[0], spec.dtype).copy()
    elif spec.dtype == "string" or spec.encoding == "image":
        (values := np.empty(len(stored), object))[:] = list(stored)
    else:
        values = np.array(stored, spec.dtype)
    shape = spec.shape[:-3] if spec.encoding == "image" else spec.shape
    return values if None in shape else values.reshape(shape)[()]  # type: ignore[arg-type]


def resized(pixels: Any, placement: Placement, ratio: int = 1) -> Any:
    if (
        ratio == 1
        and pixels.shape[1::-1] == placement.canvas == placement.crop[2:] == placement.target[2:]
    ):
        return pixels
    from beam_pipeline.images.resize import resize_for_a_loader  # only this needs OpenCV

    return resize_for_a_loader(pixels, placement, ratio)


@dataclass(frozen=True)
class OwnArrays:
    shaping: Shaping
    casting: Casting

    def __call__(self, record: bytes, chance: np.random.Generator | None) -> Any:
        """Raises Rejected, or another error if the record does not fit its manifest."""
        shaping, specs = self.shaping, self.shaping.manifest.features
        if (features := parse_example(record)) is None:
            raise Rejected("it is not a tf.train.Example")
        stored = {key: to_array(features[key][1], spec) for key, spec in specs.items()}
        width, height = size = self._size(stored)
        whole, view, is_mirrored = Rect(0, 0, *size), shaping.view, False
        canvas = (view.width or width, view.height or height)
        placement = Placement(size, whole, Rect(0, 0, *canvas), canvas)
        if view.moves:
            draws = chance and chance.random((1, DRAWS))
            views = choose_views(
                _NUMPY, view, np.full(1, float(width)), np.full(1, float(height)), draws
            )
            placement, is_mirrored = _placement(views), bool(views.mirrored[0])
            self._reframe(stored, views)
        pixels = self._picture(stored[shaping.image], placement)
        stored[shaping.image] = self.casting(_mirrored(pixels) if is_mirrored else pixels)
        for key in shaping.masks:
            stored[key] = self._masks(key, stored[key], placement, is_mirrored)
        return shaping.finished(shaping.elements(stored, self._element))

    def _size(self, stored: dict[str, Any]) -> Size:
        shaping = self.shaping
        if (spec := shaping.manifest.features[shaping.image]).encoding != "image":
            height, width = (
                [stored[key] for key in shaping.size_keys] if spec.size is None else spec.shape[:2]
            )
            return int(width or 0), int(height or 0)
        data = stored[shaping.image]
        header = jpeg.read_header(data) if data.startswith(JPEG_START) else read_header(data)
        return header.width, header.height

    def _reframe(self, stored: dict[str, Any], views: Views) -> None:
        specs = self.shaping.manifest.features
        lists = [
            key for key in stored if specs[key].shape[:1] == (None,) and key != self.shaping.image
        ]
        lists = [key for key in lists if isinstance(stored[key], np.ndarray)]
        fixed = [
            key
            for key in stored
            if specs[key].encoding == "list" and specs[key].size and specs[key].shape
        ]
        flat = {key: stored[key] for key in lists} | {key: stored[key][None] for key in fixed}
        kept = self.shaping.transform_view(
            views, flat, {key: np.zeros(len(flat[key]), int) for key in lists}
        )
        stored.update({key: flat[key][kept[key]] if key in kept else flat[key] for key in lists})
        stored.update({key: flat[key][0] for key in fixed})

    def _picture(self, stored: Any, placement: Placement) -> Any:
        spec = self.shaping.manifest.features[self.shaping.image]
        channels = spec.shape[2] or 3
        if spec.encoding != "image":
            pixels = stored.reshape(*placement.source[::-1], channels)
        elif stored.startswith(JPEG_START):
            ratio = _ratio(placement)
            shrink = ratio if ratio > 1 else jpeg.decoder_shrink(placement)
            colorspace = "GRAY" if channels == 1 else "RGB"
            try:
                pixels = jpeg.decode(stored, jpeg.read_header(stored), colorspace, shrink)[0]
                return resized(pixels, placement, ratio)
            except jpeg.UnusualSampling:
                pixels = decode_upright(stored, channels)
        else:
            pixels = np.array(decode_upright(stored, channels, self.casting.bits))
        return resized(pixels, placement)

    def _masks(self, key: str, files: Any, placement: Placement, is_mirrored: bool) -> Any:
        dtype, frame = self.shaping.manifest.features[key].dtype, Frame(placement)

        def one(file: bytes) -> Any:
            plane = masks.sampled(masks.stored_mask(file, placement.source, dtype), frame)
            plane = masks.padded(plane, frame, self.shaping.outside(key))
            return _mirrored(plane) if is_mirrored else plane

        if isinstance(files, bytes):
            return one(files)[..., None]
        return np.array(list(map(one, files)), dtype).reshape(-1, *placement.canvas[::-1])

    def _element(self, part: Element, sides: list[Any]) -> Any:
        if part.each:
            count = len(getattr(self.shaping.manifest, part.each))
            return np.stack(sides, -1).astype(np.float32).reshape(-1, count, len(sides))
        value, kind = np.stack(sides, -1) if sides[1:] else sides[0], self.casting.asked
        casts = part.follows_dtype and kind is not None and kind.kind == value.dtype.kind == "f"
        return value.astype(kind) if casts else value


def _ratio(placement: Placement) -> int:
    """By which a whole JPEG may shrink, if one bilinear step is then enough."""
    source, crop, target, _ = placement
    least, most = sorted((crop.width / target.width, crop.height / target.height))
    ratio = max((one for one in RATIOS if least >= LEAST_DETAIL * one), default=1)
    # The decoder is given a size, and for a tiny one it might choose another ratio.
    return ratio if crop[2:] == source and most <= MOST_DETAIL * ratio and min(source) >= 64 else 1


def _placement(views: Views) -> Placement:
    x, y = ([int(value[0]) for value in axis] for axis in (views.x, views.y))
    source, start, length, offset, span, canvas = zip(x, y, strict=True)
    return Placement(source, Rect(*start, *length), Rect(*offset, *span), canvas)


def _mirrored(pixels: Any) -> Any:
    """Band by band, which is several times as fast as pixel by pixel."""
    if pixels.ndim == 2:
        return np.ascontiguousarray(pixels[:, ::-1])
    mirrored = np.empty(pixels.shape, pixels.dtype)
    for band in range(pixels.shape[2]):
        mirrored[..., band] = pixels[:, ::-1, band]
    return mirrored
