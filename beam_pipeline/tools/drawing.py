"""Draws one image with its boxes, masks and keypoints, as a tile of a contact sheet."""

import colorsys
import textwrap
import zlib
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from beam_pipeline.core.geometry import pairs
from beam_pipeline.core.messages import printable
from beam_pipeline.dataset.samples import Sample
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.images.arrays import Pixels

LINE_HEIGHT = 14  # of text, in pixels

_PLAIN_SIDE, _DETAILED_SIDE = 152, 256  # the longer side of a tile's image
_MAX_CAPTION_LINES, _MAX_LEGEND_LINES = 6, 12
_BOX_COLORS = ("#ff3b30", "#00c853", "#ffd600", "#00b8d4", "#e040fb", "#ff9100")
_MIN_NAMED_BOX_WIDTH = 20
_VISIBLE = 2  # COCO's code for a keypoint that can be seen
_VISIBLE_COLOR, _HIDDEN_COLOR = "#00c853", "white"
_IGNORED_COLOR = (255, 255, 255)
_MASK_OPACITY = 128

Color = tuple[int, ...]


class CaptionLine(NamedTuple):
    """One line under a tile's image."""

    text: str
    swatch: Color | None = None  # the colour of a mask that the line explains


class Tile(NamedTuple):
    """A small image with its annotations drawn in, and the lines to print under it."""

    image: Image.Image
    caption: list[CaptionLine]


def draw_tile(sample: Sample, font: Any) -> Tile:
    """Returns the tile of a sample. It is larger if it has boxes, a mask or long texts."""
    sketch = sample.sketch
    pixels, remarks = _in_8_bits(sample)
    is_detailed = sketch.boxes or sketch.texts or sketch.mask is not None
    image = _scaled(pixels, _DETAILED_SIDE if is_detailed else _PLAIN_SIDE)
    legend = _paint_masks(image, sketch)
    _draw_boxes(image, sketch, font)
    _draw_points(image, sketch)
    texts = [line for text in sketch.texts for line in textwrap.wrap(text[:400], 42, max_lines=2)]
    lines = [CaptionLine(text) for text in (*remarks, *sketch.caption, *texts)]
    caption = _shortened(lines, _MAX_CAPTION_LINES) + _shortened(legend, _MAX_LEGEND_LINES)
    return Tile(image, caption)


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


def _mask_color(number: int) -> Color:
    """Returns a colour for a class or an instance. Neighbouring numbers get distant hues."""
    shades = colorsys.hsv_to_rgb(number * 0.618 % 1, 1, 1 - number % 3 * 0.2)
    return tuple(round(255 * shade) for shade in shades)


def _paint_masks(image: Image.Image, sketch: Sketch) -> list[CaptionLine]:
    """Tints the image by its masks, and returns the legend.

    Class 0 is left clear, and the pixels to be ignored turn white.
    """

    def resized(mask: Any) -> Any:
        full_size = Image.fromarray(mask.astype(np.int32))
        return np.asarray(full_size.resize(image.size, Image.Resampling.NEAREST))

    def paint(where: Any, color: Color) -> None:
        image.paste(color, mask=Image.fromarray(where.astype(np.uint8) * _MASK_OPACITY))

    if sketch.mask is not None:
        classes = resized(sketch.mask)
        for number in np.unique(classes).tolist():
            if number != 0:
                color = _mask_color(number) if number in sketch.legend else _IGNORED_COLOR
                paint(classes == number, color)
    for number, instance in enumerate(sketch.instance_masks):
        paint(resized(instance) > 0, _mask_color(number))
    return [
        CaptionLine(name, _mask_color(number)) for number, name in sketch.legend.items() if number
    ]


def _draw_boxes(image: Image.Image, sketch: Sketch, font: Any) -> None:
    """Draws each box in a colour that its class has in every tile."""
    pen = ImageDraw.Draw(image)
    for xmin, ymin, xmax, ymax, name in sketch.boxes:
        color = _BOX_COLORS[zlib.crc32(name.encode(errors="replace")) % len(_BOX_COLORS)]
        left, right = sorted((xmin * image.width, xmax * image.width))
        top, bottom = sorted((ymin * image.height, ymax * image.height))
        corners = (left, top, max(left, right - 1), max(top, bottom - 1))
        pen.rectangle(corners, outline=color, width=2)
        if name and right - left >= _MIN_NAMED_BOX_WIDTH:
            # The name goes above the box, or inside it where there is no room.
            text_top = top - LINE_HEIGHT + 1 if top >= LINE_HEIGHT else top + 1
            position = (left + 2, text_top)
            pen.text(position, printable(name), color, font, stroke_width=1, stroke_fill="black")


def _draw_points(image: Image.Image, sketch: Sketch) -> None:
    """Draws the keypoints and the landmarks."""
    pen = ImageDraw.Draw(image)
    landmarks = [(x, y, _VISIBLE) for x, y in pairs(sketch.points)]
    for x, y, visibility in [*sketch.keypoints, *landmarks]:
        color = _VISIBLE_COLOR if visibility == _VISIBLE else _HIDDEN_COLOR
        pen.circle((x * image.width, y * image.height), 2.5, color, "black")
