"""Draws one image with its boxes, masks and keypoints, as a tile of a contact sheet."""

import textwrap
from itertools import chain, repeat
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from beam_pipeline.core.geometry import as_points
from beam_pipeline.core.messages import printable
from beam_pipeline.dataset.samples import Sample
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.sources.annotations.exports.model import VISIBLE
from beam_pipeline.tools.palette import (
    HIDDEN_POINT_COLOR,
    IGNORED_COLOR,
    VISIBLE_POINT_COLOR,
    Color,
    Palette,
)

LINE_HEIGHT = 14  # of text, in pixels

_PLAIN_SIDE, _DETAILED_SIDE = 152, 256  # the longer side of a tile's image
_MAX_CAPTION_LINES, _MAX_MASK_LINES = 6, 12
_MIN_NAMED_BOX_WIDTH = 20
_MASK_OPACITY = 128


class CaptionLine(NamedTuple):
    """One line under a tile's image."""

    text: str
    swatch: Color | None = None  # the colour that the line explains


class Tile(NamedTuple):
    """A small image with its annotations drawn in, and the lines to print under it."""

    image: Image.Image
    caption: list[CaptionLine]
    legend: list[CaptionLine]  # the sheet's lines for what is drawn but is no class


_IGNORED = CaptionLine("ignored pixels", IGNORED_COLOR)
_VISIBLE_POINT = CaptionLine("visible point", VISIBLE_POINT_COLOR)
_HIDDEN_POINT = CaptionLine("hidden point", HIDDEN_POINT_COLOR)


def draw_tile(sample: Sample, font: Any, palette: Palette) -> Tile:
    """Returns the tile of a sample. It is larger if it has boxes, a mask or long texts."""
    sketch = sample.sketch
    pixels, remarks = _in_8_bits(sample)
    is_detailed = sketch.boxes or sketch.texts or sketch.mask is not None
    image = _scaled(pixels, _DETAILED_SIDE if is_detailed else _PLAIN_SIDE)
    mask_classes = _paint_class_mask(image, sketch, palette)
    legend = [_IGNORED] if _IGNORED in mask_classes else []
    _paint_instance_masks(image, sketch, palette)
    _draw_boxes(image, sketch, font, palette)
    legend += _draw_points(image, sketch)
    texts = [line for text in sketch.texts for line in textwrap.wrap(text[:400], 42, max_lines=2)]
    lines = [CaptionLine(text) for text in (*remarks, *sketch.caption, *texts)]
    caption = _shortened(lines, _MAX_CAPTION_LINES) + _shortened(mask_classes, _MAX_MASK_LINES)
    return Tile(image, caption, legend)


def _shortened(lines: list[CaptionLine], max_lines: int) -> list[CaptionLine]:
    if len(lines) <= max_lines:
        return lines
    kept = lines[: max_lines - 1]
    return [*kept, CaptionLine(f"and {len(lines) - len(kept)} more")]


def _in_8_bits(sample: Sample) -> tuple[Pixels, list[str]]:
    """Returns the pixels as uint8, and remarks for the caption.

    A mask or a 16-bit image that would look black is brightened, and a remark says by how much.
    """
    pixels = sample.pixels
    white, brightest = np.iinfo(pixels.dtype).max, int(pixels.max())
    remarks = []
    if (sample.is_mask or white > 255) and 0 < brightest <= white // 4:
        white = brightest
        remarks.append(f"white is {brightest:,}")
    return np.rint(pixels * np.float32(255 / white)).astype(np.uint8), remarks


def _scaled(pixels: Pixels, longer_side: int) -> Image.Image:
    """Returns an RGB image of the given size. A much smaller one keeps its pixels sharp."""
    image = Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels)
    scale = longer_side / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    method = Image.Resampling.NEAREST if scale >= 3 else Image.Resampling.LANCZOS
    return image.convert("RGB").resize((width, height), method)


def _paint_class_mask(image: Image.Image, sketch: Sketch, palette: Palette) -> list[CaptionLine]:
    """Tints the image by its mask of classes, and returns a line for each colour.

    Class 0 is left clear, and the pixels to be ignored turn white.
    """
    if sketch.mask is None:
        return []
    lines = {}
    for number, name in sketch.legend.items():
        if number != 0:
            name = palette.mask_class_name(name, number)
            lines[number] = CaptionLine(name, palette.color_of(name))
    classes = _resized(sketch.mask, image)
    for number in np.unique(classes).tolist():
        if number != 0:
            color = lines.setdefault(number, _IGNORED).swatch
            _tint(image, classes == number, color or IGNORED_COLOR)
    return list(lines.values())


def _paint_instance_masks(image: Image.Image, sketch: Sketch, palette: Palette) -> None:
    """Tints each object in the colour of its box."""
    names = [name for *_, name in sketch.boxes]
    for mask, name in zip(sketch.instance_masks, chain(names, repeat("")), strict=False):
        _tint(image, _resized(mask, image) > 0, palette.color_of(name))


def _resized(mask: Any, image: Image.Image) -> Any:
    full_size = Image.fromarray(mask.astype(np.int32))
    return np.asarray(full_size.resize(image.size, Image.Resampling.NEAREST))


def _tint(image: Image.Image, where: Any, color: Color) -> None:
    """Tints some pixels. Their edge is opaque, so that it has the legend's colour on any image."""
    padded = np.pad(where, 1)
    is_inner = padded[:-2, 1:-1] & padded[2:, 1:-1] & padded[1:-1, :-2] & padded[1:-1, 2:]
    opacity = np.where(is_inner, _MASK_OPACITY, 255) * where
    image.paste(color, mask=Image.fromarray(opacity.astype(np.uint8)))


def _draw_boxes(image: Image.Image, sketch: Sketch, font: Any, palette: Palette) -> None:
    """Draws each box in the colour of its class."""
    pen = ImageDraw.Draw(image)
    for xmin, ymin, xmax, ymax, name in sketch.boxes:
        color = palette.color_of(name)
        left, right = sorted((xmin * image.width, xmax * image.width))
        top, bottom = sorted((ymin * image.height, ymax * image.height))
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        pen.rectangle(corners, outline=color, width=2)
        if name and right - left >= _MIN_NAMED_BOX_WIDTH:
            # The name goes above the box, or inside it where there is no room.
            text_top = top - LINE_HEIGHT + 1 if top >= LINE_HEIGHT else top + 1
            position = (left + 2, text_top)
            edge = "white" if _is_dark(color) else "black"
            pen.text(position, printable(name), color, font, stroke_width=1, stroke_fill=edge)


def _is_dark(color: Color) -> bool:
    red, green, blue = color
    return 0.3 * red + 0.6 * green + 0.1 * blue < 100


def _draw_points(image: Image.Image, sketch: Sketch) -> list[CaptionLine]:
    """Draws the keypoints and the landmarks, and returns the legend's lines for the keypoints."""
    pen = ImageDraw.Draw(image)
    landmarks = [(x, y, VISIBLE) for x, y in as_points(sketch.points)]
    for x, y, visibility in [*sketch.keypoints, *landmarks]:
        color = _legend_line(visibility).swatch
        pen.circle((x * image.width, y * image.height), 2.5, color, "black")
    return list(dict.fromkeys(_legend_line(visibility) for _, _, visibility in sketch.keypoints))


def _legend_line(visibility: int) -> CaptionLine:
    return _VISIBLE_POINT if visibility == VISIBLE else _HIDDEN_POINT
