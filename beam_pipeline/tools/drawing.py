"""Draws one record with its annotations."""

import colorsys
import textwrap
import zlib
from typing import Any, NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from beam_pipeline.core.geometry import pairs
from beam_pipeline.core.messages import printable
from beam_pipeline.dataset.samples import Sample
from beam_pipeline.fields.base import Sketch
from beam_pipeline.images.arrays import Pixels

LINE = 14
_COLORS = ("#ff3b30", "#00c853", "#ffd600", "#00b8d4", "#e040fb", "#ff9100")
_MOST_LINES = 6
_OPACITY = 128

Colour = tuple[int, ...]


class Tile(NamedTuple):
    image: Image.Image
    caption: list[tuple[str, Colour | None]]  # lines, some with the colour that they explain


def draw_tile(sample: Sample, font: Any) -> Tile:
    (pixels, remarks), sketch = _visible(sample), sample.sketch
    image = Image.fromarray(pixels.squeeze(2) if pixels.shape[2] == 1 else pixels)
    is_detailed = sketch.boxes or sketch.texts or sketch.mask is not None
    scale = (256 if is_detailed else 152) / max(image.size)
    width, height = (max(1, round(side * scale)) for side in image.size)
    method = Image.Resampling.NEAREST if scale >= 3 else Image.Resampling.LANCZOS
    image = image.convert("RGB").resize((width, height), method)
    legend = _paint_masks(image, sketch)
    _draw_shapes(image, sketch, font)
    texts = [line for text in sketch.texts for line in textwrap.wrap(text[:400], 42, max_lines=2)]
    lines = [(line, None) for line in (*remarks, *sketch.caption, *texts)]
    return Tile(image, [*_shortened(lines, _MOST_LINES), *_shortened(legend, 2 * _MOST_LINES)])


def _shortened(lines: list[Any], most: int) -> list[Any]:
    more = (f"and {len(lines) - most + 1} more", None)
    return lines if len(lines) <= most else [*lines[: most - 1], more]


def _visible(sample: Sample) -> tuple[Pixels, list[str]]:
    """In 8 bits, with a line for the caption if a dark mask or deep image was brightened."""
    pixels = sample.pixels
    white, high = np.iinfo(pixels.dtype).max, int(pixels.max())
    is_dark = (sample.is_mask or white > 255) and 0 < high <= white // 4
    shown = np.rint(pixels * np.float32(255 / (high if is_dark else white))).astype(np.uint8)
    return shown, [f"white is {high:,}"] * is_dark


def _colour(number: int) -> Colour:
    """Neighbouring numbers get far hues."""
    shades = colorsys.hsv_to_rgb(number * 0.618 % 1, 1, 1 - number % 3 * 0.2)
    return tuple(round(255 * shade) for shade in shades)


def _paint_masks(image: Image.Image, sketch: Sketch) -> list[tuple[str, Colour | None]]:
    """Class 0 is left clear, and what is ignored turns white. Gives the legend."""

    def shrunk(plane: Any) -> Any:
        whole = Image.fromarray(plane.astype(np.int32))
        return np.asarray(whole.resize(image.size, Image.Resampling.NEAREST))

    def paint(where: Any, colour: Colour) -> None:
        image.paste(colour, mask=Image.fromarray(where.astype(np.uint8) * _OPACITY))

    if sketch.mask is not None:
        mask = shrunk(sketch.mask)
        for number in filter(None, np.unique(mask).tolist()):
            paint(mask == number, _colour(number) if number in sketch.legend else (255, 255, 255))
    for number, plane in enumerate(sketch.instance_masks):
        paint(shrunk(plane) > 0, _colour(number))
    return [(name, _colour(number)) for number, name in sketch.legend.items() if number]


def _draw_shapes(image: Image.Image, sketch: Sketch, font: Any) -> None:
    pen, (width, height) = ImageDraw.Draw(image), image.size
    for xmin, ymin, xmax, ymax, name in sketch.boxes:
        color = _COLORS[zlib.crc32(name.encode(errors="replace")) % len(_COLORS)]
        left, right = sorted((xmin * width, xmax * width))
        top, bottom = sorted((ymin * height, ymax * height))
        pen.rectangle((left, top, max(left, right - 1), max(top, bottom - 1)), None, color, 2)
        if name and right - left >= 20:
            at = (left + 2, top - LINE + 1 if top >= LINE else top + 1)
            pen.text(at, printable(name), color, font, stroke_width=1, stroke_fill="black")
    for x, y, visibility in [*sketch.keypoints, *((*point, 2) for point in pairs(sketch.points))]:
        pen.circle(
            (x * width, y * height), 2.5, _COLORS[1] if visibility == 2 else "white", "black"
        )
