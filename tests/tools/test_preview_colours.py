"""In a preview no two classes share a colour, and the legend has them all."""

import numpy as np
import pytest
from PIL import Image

from beam_pipeline.dataset.samples import Sample
from beam_pipeline.fields.sketch import Sketch
from beam_pipeline.tools import preview
from beam_pipeline.tools.palette import Palette

GREY = np.full((256, 256, 3), 90, np.uint8)
NAMES = [f"class {number:03}" for number in range(150)]


@pytest.fixture
def draw(tmp_path, monkeypatch):
    """Previews sketches. Returns the pixels of each tile, and the legend's colours by name."""

    def draw_sketches(*sketches):
        lines = []
        add_legend = preview._add_legend

        def record_legend(sheet, legend, font):
            lines.extend(legend)
            return add_legend(sheet, legend, font)

        monkeypatch.setattr(preview, "find_dataset", lambda patterns: None)
        monkeypatch.setattr(preview, "_files_of_split", lambda *_: [])
        monkeypatch.setattr(preview, "_samples", lambda *_: ([Sample(GREY, s)] for s in sketches))
        monkeypatch.setattr(preview, "_add_legend", record_legend)
        preview.preview([], str(tmp_path / "sheet.png"), None, len(sketches))
        sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
        below_tiles = {tuple(pixel) for pixel in sheet[264:].reshape(-1, 3).tolist()}
        assert all(color in below_tiles for _, color in lines)
        return [sheet[8:264, 8 + 264 * i : 264 + 264 * i] for i in range(len(sketches))], dict(
            lines
        )

    return draw_sketches


def corner_of(number):
    """The top and the left of a cell of 16×16 pixels."""
    return 16 * (number // 16), 16 * (number % 16)


def test_150_classes_of_boxes_and_of_masks(draw):
    mask, boxes = np.zeros((256, 256), np.uint8), []
    for number, name in enumerate(NAMES):
        top, left = corner_of(number)
        mask[top : top + 16, left : left + 16] = number + 1
        boxes.append((left / 256, top / 256, (left + 16) / 256, (top + 16) / 256, name))
    masked = Sketch(mask=mask, legend=dict(enumerate(["background", *NAMES])))
    tiles, legend = draw(Sketch(boxes=boxes[::-1]), masked)
    assert list(legend) == NAMES and len(set(legend.values())) == 150
    for tile in tiles:
        assert [tuple(tile[corner_of(n)].tolist()) for n in range(150)] == list(legend.values())


def test_an_object_s_mask_has_the_colour_of_its_class(draw):
    masks = [np.zeros((256, 256), bool) for _ in range(3)]
    for number, mask in enumerate(masks):
        mask[100:120, 50 * number + 20 : 50 * number + 40] = True
    boxes = [(0, 0, 1, 1, name) for name in ("cat", "dog", "cat")]
    points = [(0.5, 0.9, 1)]
    (tile,), legend = draw(Sketch(boxes=boxes, instance_masks=masks, keypoints=points))
    assert list(legend) == ["cat", "dog", "hidden point"]
    edges = [tuple(tile[100, left].tolist()) for left in (20, 70, 120)]
    assert edges == [legend["cat"], legend["dog"], legend["cat"]]


def test_mask_classes_of_one_name_and_ignored_pixels(draw):
    mask = np.array([[0, 1], [2, 255]], np.uint8)
    _, legend = draw(Sketch(mask=mask, legend={0: "wall", 1: "screen", 2: "screen"}))
    assert list(legend) == ["screen", "screen (2)", "ignored pixels"]
    assert len(set(legend.values())) == 3


@pytest.mark.parametrize(("count", "least_distance"), [(8, 100), (150, 25), (1500, 8)])
def test_the_colours_lie_far_apart(count, least_distance):
    palette = Palette()
    colors = np.array([palette.color_of(str(number)) for number in range(count)])
    distances = np.linalg.norm(colors[:, None] - colors, axis=2)
    assert distances[np.triu_indices(count, 1)].min() >= least_distance
