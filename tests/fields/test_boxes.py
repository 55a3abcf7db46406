import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from beam_pipeline.core.errors import Rejected
from beam_pipeline.encode.encoder import Encoder
from beam_pipeline.fields.catalog import Catalog
from beam_pipeline.fields.cutting import Cutter
from beam_pipeline.fields.record_format import record_format
from beam_pipeline.fields.regions import region_of
from beam_pipeline.fields.schema import Schema
from beam_pipeline.images.coco_masks import run_lengths
from beam_pipeline.images.measure import measure
from beam_pipeline.job import Annotations, Box, Config, ImageOptions, SourceInfo, convert
from beam_pipeline.records.example import parse_example
from tests.support.making import cli, encoded, examples, exif, stored_as, write_images
from tests.support.rows import fetched_row
from tests.support.scenes import SIDES, png, unpng


def encode(data, annotations, mask=None, **image):
    more = {"masks": True, "instance_masks": True, "keypoints": ["dot"]} if mask else {}
    schema = Schema.of(SourceInfo(boxes=True, landmarks=len(annotations.landmarks) // 2, **more))
    record = record_format("standard", ImageOptions(encoding="raw", **image), schema)
    names = ["x"] * len(annotations.boxes)
    files = [data] if mask is None else [data, mask]
    row = fetched_row(schema, *files, annotations=annotations, box_names=names)
    records, tally = Encoder(record, schema).encode_one(row)
    if tally.rejected:
        raise Rejected(tally.rejected[0]["reason"])
    return {key: list(values) for key, (_, values) in parse_example(*records).items()}, tally


def extent(mask):
    rows, columns = np.nonzero(mask)
    return columns.min(), rows.min(), columns.max() + 1, rows.max() + 1


def cut_around(point, annotations, file, **options):
    """The annotations of a tile or a crop that holds the point well inside it."""
    schema = Schema.of(SourceInfo(boxes=True, instance_masks=True, keypoints=["dot"]))
    catalog = Catalog("", "", schema, {"box_classes": ("x",)})
    cutter = Cutter(catalog, ImageOptions(**options), keeps_empty=False, layout=None)
    pieces = [piece.annotations for piece in cutter.cut(None, annotations, *measure(file)).pieces]

    def distance_from_centre(piece):
        return np.abs(np.reshape(region_of(piece), (2, 2)).mean(axis=0) - point).sum()

    return min(pieces, key=distance_from_centre)


@pytest.mark.slow
@pytest.mark.parametrize("cut", [None, "tile", "crop"])
@pytest.mark.parametrize("mode", ["stretch", "crop", "pad", "fit"])
@pytest.mark.parametrize("orientation", range(1, 9))
@settings(max_examples=8)
@given(data=st.data())
def test_a_painted_rectangle_and_dot_are_where_every_kind_says(cut, mode, orientation, data):
    def number(low, high):
        return data.draw(st.integers(low, high))

    width, height, size = number(201, 320), number(120, 200), (number(40, 240), number(40, 240))
    kind, zoom = data.draw(st.sampled_from([("PNG", 1), ("JPEG", 1), ("JPEG", 3)]))
    width, height = width * zoom, height * zoom
    x, y, radius = width // 2 + number(-2, 2), height // 2 + number(-2, 2), 4 * zoom
    upright = np.zeros((height, width, 3), np.uint8)
    rows = slice(number(0, y - 20), number(y + 20, height))
    upright[rows, number(0, x - 20) : number(x + 20, width), 0] = 255
    upright[y - radius : y + radius + 1, x - radius : x + radius + 1, 1] = 255
    stored = stored_as(upright, orientation)
    file = encoded(stored, kind, exif=exif(orientation), quality=98, subsampling=0)
    # Labels are made on the upright photo or, which the declared size shows, on the stored one.
    seen = np.asarray(stored) if orientation >= 5 and data.draw(st.booleans()) else upright
    dot = np.argwhere(seen[..., 1]).mean(axis=0)[::-1].tolist()
    box = Box(*map(float, extent(seen[..., 0])), 0)
    outline = [[*box[:2], box.xmax, box.ymin, *box[2:4], box.xmin, box.ymax]]
    annotations = Annotations(
        [box],
        dot,
        size=seen.shape[1::-1],
        instance_masks=[data.draw(st.sampled_from([outline, run_lengths(seen[..., 0])]))],
        keypoints=[[dot[0] + 0.5, dot[1] + 0.5, 1]],
    )
    mask = png(seen[..., 0] // 255 * 7 + seen[..., 1] // 255)

    if cut == "tile":  # which may be higher than the image
        sides = (number(130, 220) * zoom, number(130, 200) * zoom)
        tiles = {"tile": sides, "overlap": min(sides) * 9 // 10, "min_visible": "5%"}
        annotations = cut_around((x, y), annotations, file, **tiles)
    elif cut == "crop":
        margin = f"{number(0, 60)}%"
        annotations = cut_around((x, y), annotations, file, crop_boxes=True, margin=margin)
    if cut and mode == "crop":  # the dot is off the region's centre, so it could be cut off
        x0, y0, x1, y1 = region_of(annotations)
        size = ((y1 - y0) // zoom, (x1 - x0) // zoom)

    record, _ = encode(file, annotations, mask, height=size[0], width=size[1], resize=mode)
    shape = np.array([record["width"][0], record["height"][0]])
    pixels = np.frombuffer(record["image"][0], np.uint8).reshape(*shape[::-1], 3)
    corners = np.array([record[side][0] for side in SIDES]) * np.tile(shape, 2)
    assert np.abs(extent(pixels[..., 0] > 127) - corners).max() <= 1
    weights = pixels[..., 1] * (pixels[..., 1] > 24)
    centre = [np.average(axis + 0.5, weights=weights) for axis in np.indices(weights.shape)[::-1]]
    assert np.abs(centre - np.array(record["landmarks"]) * shape).max() <= 1
    point = np.array([record[f"image/object/keypoint/{axis}"][0] for axis in "xy"])
    assert np.abs(centre - point * shape).max() <= 1
    classes = unpng(record["image/segmentation/class/encoded"][0])
    instance = unpng(record["image/object/mask"][0])
    assert np.array_equal(instance, np.isin(classes, (7, 8))) and set(classes.flat) <= {
        0,
        7,
        8,
        255,
    }
    assert np.abs(np.subtract(extent(instance), extent(pixels[..., 0] > 127))).max() <= 1
    assert np.abs(np.argwhere(classes == 8).mean(axis=0)[::-1] + 0.5 - centre).max() <= 1
    assert not pixels[classes == 255].any() and (
        mode == "pad" or cut == "tile" or 255 not in classes
    )


BLANK = encoded(np.zeros((10, 20, 3), np.uint8), "PNG")


def test_boxes_are_clipped_or_dropped_and_counted():
    corners = [(2, 1, 10, 5), (-5, 5, 5, 30), (3, 3, 3, 8), (8, 8, 2, 2), (25, 0, 30, 5)]
    record, tally = encode(BLANK, Annotations([Box(*each, 0) for each in corners]))
    stored = np.array([record[side] for side in SIDES]).T
    assert stored == pytest.approx(np.array([[0.1, 0.1, 0.5, 0.5], [0, 0.5, 0.25, 1]]))
    assert (tally.counts["boxes_clipped"], tally.counts["boxes_dropped"]) == (1, 3)


@pytest.mark.parametrize("declared", [(30, 10), (10, 20)])
def test_a_declared_size_that_does_not_fit_is_a_rejection(declared):
    with pytest.raises(Rejected, match="but the image is 20×10"):
        encode(BLANK, Annotations(size=declared))


def test_mtcnn_offsets_move_with_a_crop(tmp_path):
    write_images(tmp_path, ["a.jpg"], 10, 20)
    (tmp_path / "list").write_text("a 1 0.3 0.1 -0.3 -0.1\n")
    image = ImageOptions(height=12, width=12, resize="crop")
    convert(Config(tmp_path / "list", tmp_path / "out", image=image))
    roi = np.frombuffer(examples(tmp_path / "out")[0]["roi_raw"][0], np.float32)
    assert roi == pytest.approx([0.1, 0.1, -0.1, -0.1])


@pytest.mark.slow
def test_the_detection_layout(tmp_path):
    write_images(tmp_path / "val2017", ["a.jpg", "b.png"], 20, 40)
    box = {"image_id": 7, "category_id": 3, "bbox": [30, 5, 20, 10], "area": 100, "iscrowd": 1}
    data = {
        "images": [{"id": 7, "file_name": "a.jpg"}, {"id": 9, "file_name": "b.png"}],
        "categories": [{"id": 3, "name": "cat's toy"}, {"id": 1, "name": "person"}],
        "annotations": [box, {**box, "bbox": [1, 1, 0, 0]}],
    }
    (tmp_path / "annotations").mkdir()
    (tmp_path / "annotations/instances_val2017.json").write_text(json.dumps(data))
    done = cli("convert", tmp_path, tmp_path / "out", "--no-shuffle")
    assert "1 stored, of which 1 clipped; 1 dropped" in done.stdout
    first, second = examples(tmp_path / "out", "validation-*")
    assert first.pop("image/encoded") == [(tmp_path / "val2017/a.jpg").read_bytes()]
    assert {key.removeprefix("image/"): value for key, (value,) in first.items()} == {
        **{"format": b"jpeg", "height": 20, "width": 40, "filename": b"a.jpg", "source_id": b"7"},
        **{"object/bbox/xmin": 0.75, "object/bbox/xmax": 1, "object/bbox/ymin": 0.25},
        **{"object/bbox/ymax": 0.75, "object/class/label": 3, "object/class/text": b"cat's toy"},
        **{"object/is_crowd": 1, "object/area": 50},
    }
    assert (second["image/format"], second[SIDES[0]]) == ([b"png"], [])
    assert (tmp_path / "out/label_map.pbtxt").read_text().split() == (
        "item { id: 1 name: 'person' } item { id: 3 name: 'cat\\047s toy' }".split()
    )
    assert "up to date" in cli("convert", tmp_path, tmp_path / "out", "--no-shuffle").stdout
    cli("verify", tmp_path / "out", "--decode")


@pytest.mark.parametrize(("name", "boxes"), [("wider_layout", [3, 3]), ("coco_layout", [1, 2])])
def test_public_trees(samples, tmp_path, name, boxes):
    manifest = convert(Config(samples / "datasets" / name, tmp_path))
    counts = {split: sum(part.box_counts.values()) for split, part in manifest.splits.items()}
    assert counts == dict(zip(["train", "validation"], boxes, strict=True))
