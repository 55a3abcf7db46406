"""Turns one of our records into NumPy values, which equal the tensors that `load` gives."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.geometry import Frame, Placement, Rect, Size, place, scaled_placement
from beam_pipeline.core.views import (
    DRAWS,
    JPEG_SHRINK_FACTORS,
    MAX_DETAIL,
    MIN_DETAIL,
    Views,
    choose_views,
)
from beam_pipeline.dataset.casting import Casting
from beam_pipeline.dataset.finishing import Finishing
from beam_pipeline.dataset.numpy_backend import NUMPY, NumpyBackend
from beam_pipeline.dataset.shaping import Shaping
from beam_pipeline.fields.elements import Element
from beam_pipeline.images import jpeg, masks
from beam_pipeline.images.decode_any import decode_upright
from beam_pipeline.images.formats import JPEG_START
from beam_pipeline.images.png import read_header
from beam_pipeline.records.example import parse_example


def to_array(stored: Any, spec: FeatureSpec) -> Any:
    """Returns a feature's list of values as an array. It stays flat if its shape varies."""
    if spec.encoding == "raw":
        values = np.frombuffer(stored[0], spec.dtype).copy()
    elif spec.dtype == "string" or spec.encoding == "image":
        values = np.empty(len(stored), object)
        values[:] = list(stored)
    else:
        values = np.array(stored, spec.dtype)
    shape = spec.shape[:-3] if spec.encoding == "image" else spec.shape
    if None in shape:
        return values
    return values.reshape(shape)[()]  # type: ignore[arg-type]  # [()] unwraps a scalar


def resized(pixels: Any, placement: Placement, ratio: int = 1) -> Any:
    """Returns pixels cropped, resized and padded. The decoder has shrunk them by `ratio`."""
    size = pixels.shape[1::-1]
    if ratio == 1 and size == placement.canvas == placement.crop[2:] == placement.target[2:]:
        return pixels
    from beam_pipeline.images.resize import resize_for_a_loader  # only this needs OpenCV

    return resize_for_a_loader(pixels, placement, ratio)


@dataclass(frozen=True)
class OwnArrays:
    """Decodes the records of a dataset with a manifest, for `data_source`."""

    shaping: Shaping
    casting: Casting
    finishing: Finishing

    def __call__(self, record: bytes, rng: np.random.Generator | None) -> Any:
        """Returns an element. Raises Rejected, or another error if it does not fit the manifest."""
        shaping, view = self.shaping, self.shaping.view
        specs = shaping.manifest.features
        features = parse_example(record)
        if features is None:
            raise Rejected("it is not a tf.train.Example")
        stored = {key: to_array(features[key][1], spec) for key, spec in specs.items()}
        width, height = size = self._image_size(stored)
        if view.moves:
            draws = rng.random((1, DRAWS)) if rng else None
            widths, heights = np.full(1, float(width)), np.full(1, float(height))
            views = choose_views(NUMPY, view, widths, heights, draws, shaping.patch_step)
            placement, is_mirrored = _placement(views), bool(views.mirrored[0])
            self._transform_annotations(stored, views)
        else:
            placement = place(size, view.width, view.height, "stretch")
            is_mirrored = False
        for key in shaping.images:
            pixels = self._image(stored[key], specs[key], placement)
            stored[key] = self.casting(_mirrored(pixels) if is_mirrored else pixels)
        for key, scale in shaping.pairs.items():
            pixels = _paired(stored[key], specs[key], scaled_placement(placement, scale))
            pixels = _mirrored(pixels) if is_mirrored else pixels
            stored[key] = self.casting(pixels) if shaping.follows_image_type(key) else pixels
        for key in shaping.masks:
            stored[key] = self._masks(key, stored[key], placement, is_mirrored)
        element = shaping.elements(stored, self._element)
        if "filename" in shaping.keys:  # JAX and Grain batch only plain dicts, so it is a key here
            element.setdefault("filename", element[shaping.keys["filename"]])
        return self.finishing(element, NumpyBackend())

    def _image_size(self, stored: dict[str, Any]) -> Size:
        """Returns the stored size of the main image, without decoding it."""
        shaping = self.shaping
        spec = shaping.manifest.features[shaping.image]
        if spec.encoding == "image":
            data = stored[shaping.image]
            header = jpeg.read_header(data) if data.startswith(JPEG_START) else read_header(data)
            return header.width, header.height
        if spec.size is None:
            height, width = (stored[key] for key in shaping.size_keys)
        else:
            height, width = spec.shape[:2]
        return int(width or 0), int(height or 0)

    def _transform_annotations(self, stored: dict[str, Any], views: Views) -> None:
        """Lets the fields move their values in `stored`, as a batch of one record."""
        specs = self.shaping.manifest.features
        flat: dict[str, Any] = {}
        rows = {}
        for key, value in stored.items():
            has_pixels = key in self.shaping.images or key in self.shaping.pairs
            if has_pixels or not isinstance(value, np.ndarray | np.generic):
                continue
            if specs[key].shape[:1] == (None,):
                flat[key], rows[key] = value, np.zeros(value.size, int)
            else:
                flat[key] = np.asarray(value)[None]
        kept = self.shaping.transform_view(views, flat, rows)
        for key, value in flat.items():
            if key not in rows:
                stored[key] = value[0]
            else:
                stored[key] = value[kept[key]] if key in kept else value

    def _image(self, stored: Any, spec: FeatureSpec, placement: Placement) -> Any:
        """Returns an image's pixels in the view, but not yet mirrored."""
        channels = spec.shape[2] or 3
        if spec.encoding != "image":
            pixels = stored.reshape(*placement.source[::-1], channels)
        elif stored.startswith(JPEG_START):
            ratio = _shrink_ratio(placement)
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
        """Returns one mask with a channel axis, or a list of masks stacked without one."""
        dtype, frame = self.shaping.manifest.features[key].dtype, Frame(placement)

        def decode(file: bytes) -> Any:
            plane = masks.resize_mask(masks.stored_mask(file, placement.source, dtype), frame)
            plane = masks.pad_mask(plane, frame, self.shaping.masks[key])
            return _mirrored(plane) if is_mirrored else plane

        if isinstance(files, bytes):
            return decode(files)[..., None]
        return np.array(list(map(decode, files)), dtype).reshape(-1, *placement.canvas[::-1])

    def _element(self, element: Element, parts: list[Any]) -> Any:
        """Returns an element's value, from the values of its contents."""
        if element.per_box_names:
            count = len(getattr(self.shaping.manifest, element.per_box_names))
            return np.stack(parts, -1).astype(np.float32).reshape(-1, count, len(parts))
        value = np.stack(parts, -1) if len(parts) > 1 else parts[0]
        dtype = self.casting.asked
        if element.follows_dtype and dtype is not None and dtype.kind == value.dtype.kind == "f":
            return value.astype(dtype)
        return value


def _paired(stored: Any, spec: FeatureSpec, placement: Placement) -> Any:
    """Returns a paired image in the view. Only values of 8 bits are ever blended."""
    channels = spec.shape[2] or 3
    if spec.encoding == "image":
        pixels = np.array(decode_upright(stored, channels, 8 * np.dtype(spec.dtype).itemsize))
    else:
        pixels = stored.reshape(*placement.source[::-1], channels)
    if pixels.shape[1::-1] != placement.source:
        raise Rejected(f"its {spec.pair_name} image does not have the dataset's scale")
    if spec.dtype == "uint8":
        return resized(pixels, placement)
    return masks.resize_unblended(pixels, placement)


def _shrink_ratio(placement: Placement) -> int:
    """Returns by how much the decoder may shrink a JPEG, so that one bilinear step is left."""
    source, crop, target, _ = placement
    least, most = sorted((crop.width / target.width, crop.height / target.height))
    ratio = max((ratio for ratio in JPEG_SHRINK_FACTORS if least >= MIN_DETAIL * ratio), default=1)
    is_whole = crop[2:] == source
    # The decoder is given a size, and for a tiny one it might choose another ratio.
    return ratio if is_whole and most <= MAX_DETAIL * ratio and min(source) >= 64 else 1


def _placement(views: Views) -> Placement:
    """Returns the view of a batch's only image as a Placement."""
    x, y = ([int(value[0]) for value in axis] for axis in (views.x, views.y))
    source, start, length, offset, span, canvas = zip(x, y, strict=True)
    return Placement(source, Rect(*start, *length), Rect(*offset, *span), canvas)


def _mirrored(pixels: Any) -> Any:
    """Returns a flipped copy. Copying band by band is several times as fast as pixel by pixel."""
    if pixels.ndim == 2:
        return np.ascontiguousarray(pixels[:, ::-1])
    mirrored = np.empty(pixels.shape, pixels.dtype)
    for band in range(pixels.shape[2]):
        mirrored[..., band] = pixels[:, ::-1, band]
    return mirrored
