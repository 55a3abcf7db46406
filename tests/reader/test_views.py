"""resize= and flip=, in both readers."""

import numpy as np
import pytest
import tensorflow as tf

from beam_pipeline import UsageError, reader
from beam_pipeline.fields.mirroring import mirror_order
from beam_pipeline.job import (
    Annotations,
    Box,
    Config,
    ImageOptions,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)
from tests.support.making import encoded, picture, write_images
from tests.support.scenes import png

SIZE = {"height": 48, "width": 64}
SIDES = [(90, 120), (331, 203), (150, 150), (405, 700), (60, 40), (213, 431)]


class Painted:
    """A red box with a green dot on its left and a blue one on its right, and a box in a corner."""

    def __init__(self, folder):
        self.folder = folder

    def info(self):
        kinds = {"boxes": True, "instance_masks": True, "masks": True, "landmarks": 2}
        return SourceInfo(images=[self.folder], keypoints=["left_eye", "right_eye"], **kinds)

    def rows(self):
        for number, (height, width) in enumerate(SIDES):
            x0, y0, x1, y1 = width // 4, height // 3, width * 2 // 3, height * 3 // 4
            pixels, reach = np.zeros((height, width, 3), np.uint8), max(height, width) // 30
            pixels[y0:y1, x0:x1, 0] = 255
            dots = [(x0 + 2 * reach, y0 + 2 * reach), (x1 - 2 * reach, y1 - 2 * reach)]
            for band, (x, y) in enumerate(dots, 1):
                pixels[y - reach : y + reach, x - reach : x + reach, band] = 255
            name = f"{number}.{'png' if number == 2 else 'jpeg'}"
            file = encoded(pixels, name[2:], quality=98, subsampling=0)
            (self.folder / name).write_bytes(file)
            (self.folder / f"m{number}.png").write_bytes(png(pixels[..., 0] // 255))
            found = Annotations(
                [Box(0, 0, 3, 3, "corner"), Box(x0, y0, x1, y1, "red")],
                [value - 0.5 for dot in dots for value in dot],
                mask=f"m{number}.png",
                instance_masks=[[[0, 0, 3, 0, 3, 3, 0, 3]], pixels[..., 0]],
                keypoints=[[], [*dots[0], 2, *dots[1], 1]],
            )
            yield Row(name, annotations=found)


@pytest.fixture(scope="module", params=["auto", "raw"])
def painted(request, tmp_path_factory):
    top, image = tmp_path_factory.mktemp("painted"), ImageOptions(encoding=request.param)
    convert(
        Config(
            Painted(top),
            top / "out",
            layout="standard",
            image=image,
            shards=ShardOptions(shuffle=False),
        )
    )
    return top / "out"


def singles(way, path, passes, **options):
    if way == "numpy":
        source = reader.data_source(path, **options)
        return [one for epoch in range(passes) for one in source.set_epoch(epoch) or source]
    if way == "single":
        return list(reader.load(path, epochs=passes, **options).as_numpy_iterator())
    return [
        {key: np.asarray(value[at]) for key, value in batch.items()}
        for batch in reader.load(path, epochs=passes, batch_size=4, **options)
        for at in range(len(batch["id"]))
    ]


def extent(flags):
    rows, columns = np.nonzero(flags)
    return np.array([rows.min(), columns.min(), rows.max() + 1, columns.max() + 1])


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "single", "batched"])
@pytest.mark.parametrize("resize", ["stretch", "crop", "pad", "random-crop"])
def test_annotations_are_where_the_pixels_are(painted, way, resize):
    mirrored, dropped, scale = set(), 0, np.array([64, 48])
    for one in singles(way, painted, 4, resize=resize, flip=[1, 0], seed=0, **SIZE):
        image, classes = one["image"], one["classes"].tolist()
        assert image.shape == (48, 64, 3) and not image[one["mask"][..., 0] == 255].any()
        assert (
            len(classes) == len(one["boxes"]) == len(one["keypoints"]) == len(one["instance_masks"])
        )
        assert len(one["image/object/keypoint/text"]) == 2 * len(classes)
        dropped += 0 not in classes
        if 1 not in classes or np.count_nonzero(image[..., 0] > 127) < 100:
            continue
        box, slack = one["boxes"][-1] * [48, 64, 48, 64], 1 + (resize == "random-crop")
        assert np.abs(extent(image[..., 0] > 127) - box).max() <= slack
        assert np.abs(extent(one["mask"][..., 0] == 1) - box).max() <= 1
        assert np.array_equal(one["instance_masks"][-1], one["mask"][..., 0] == 1)
        points, marks = one["keypoints"][-1], one["landmarks"]
        assert one["image/object/keypoint/num"][-1] == np.count_nonzero(points[:, 2])
        assert marks[0, 0] < marks[1, 0]  # the left one stays on the left
        for at, (x, y, seen) in enumerate(points):
            if not seen:
                assert (x, y) == (0, 0) and not ((marks[at] > 0.01) & (marks[at] < 0.99)).all()
                continue
            column, row = np.minimum(np.array([x, y]) * scale, scale - 1).astype(int)
            assert image[row, column, 1 if seen == 2 else 2] > 100
            assert marks[at] == pytest.approx([x, y], abs=1e-5)
            mirrored.add((seen == 2) == at)
    assert mirrored == {True, False} and bool(dropped) == resize.endswith("crop")


@pytest.mark.slow
@pytest.mark.parametrize("resize", ["stretch", "crop", "pad"])
def test_the_readers_agree(painted, resize):
    ways = [
        singles(way, painted, 1, resize=resize, **SIZE) for way in ("numpy", "single", "batched")
    ]
    for first, *others in zip(*ways, strict=True):
        for other in others:
            assert first.keys() == other.keys()
            assert np.abs(first["image"].astype(int) - other["image"]).mean() < 2
            for key in first.keys() - {"image"}:
                assert np.array_equal(first[key], other[key]), key


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "single", "batched"])
def test_crops_are_seeded_and_fresh_each_epoch(painted, way):
    def crops(seed):
        found = singles(way, painted, 2, resize="random-crop", seed=seed, **SIZE)
        return [one["landmarks"].tobytes() for one in found]

    assert crops(1) == crops(1) and len({*crops(1), *crops(2), *crops(None), *crops(None)}) == 48


@pytest.mark.slow
def test_each_pass_of_one_dataset_has_new_crops_and_batches_keep_their_size(painted):
    dataset = reader.load(
        painted, batch_size=3, drop_remainder=True, resize="random-crop", seed=0, **SIZE
    )
    first, again = (next(iter(dataset))["landmarks"].numpy() for _ in range(2))
    assert len(dataset) == 2 and (first != again).all()
    assert {spec.shape[0] for spec in dataset.element_spec.values()} == {3}


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "single"])
def test_a_flip_alone_keeps_each_size(painted, way):
    plain, flipped = singles(way, painted, 2), singles(way, painted, 2, flip=[1, 0], seed=0)
    turns = [-1 if one["keypoints"][1, 0, 2] == 1 else 1 for one in flipped]
    for before, after, turn in zip(plain, flipped, turns, strict=True):
        assert all(np.array_equal(before[key][:, ::turn], after[key]) for key in ("image", "mask"))
    assert set(turns) == {1, -1}


@pytest.mark.slow
def test_random_crops_cover_the_usual_areas_and_shapes(painted):
    source = reader.data_source(painted, resize="random-crop", height=8, width=8)
    whole = np.diff(reader.data_source(painted)[2]["landmarks"], axis=0)[0]
    rng = np.random.default_rng(0)
    sides = np.array(
        [whole / np.diff(source.get(2, rng)["landmarks"], axis=0)[0] for _ in range(300)]
    )
    areas, ratios = sides.prod(1), sides[:, 0] / sides[:, 1]
    assert 0.075 < areas.min() < 0.12 and 0.85 < areas.max() < 1.001
    assert 0.72 < ratios.min() < 0.8 and 1.28 < ratios.max() < 1.38


@pytest.mark.slow
@pytest.mark.parametrize(
    "size", [(375, 500), (240, 250), (1001, 1403), (1900, 2000), (300, 2000), (100, 90)]
)
def test_default_pixels_stay_near_a_smooth_resize(tmp_path, size):
    grain = np.random.default_rng(0).normal(0, 6, (*size, 1))
    file = encoded((picture(0, *size) + grain).clip(0, 255).astype(np.uint8), quality=90)
    (write_images(tmp_path / "in", ["a.jpg"]) / "b.jpg").write_bytes(file)
    convert(Config(tmp_path / "in", tmp_path, shards=ShardOptions(shuffle=False)))
    smooth = tf.image.resize(
        tf.io.decode_jpeg(file, dct_method="INTEGER_ACCURATE"), (224, 224), antialias=True
    )
    for way in ("numpy", "batched"):
        assert (
            np.abs(
                singles(way, tmp_path, 1, height=224, width=224)[1]["image"] - smooth.numpy()
            ).mean()
            < 2
        )


@pytest.mark.parametrize(
    ("names", "order"),
    [
        ("nose left_eye right_eye", [0, 2, 1]),
        ("RWrist Neck LWrist", [2, 1, 0]),
        ("eye_l eye_r ear.R ear.L tail", [1, 0, 3, 2, 4]),
        ("frontLeft frontRight", [1, 0]),
        ("head_top MidHip spine2 root_of_tail", [0, 1, 2, 3]),
        ("left_ear right_ear FL_paw FR_paw", None),
        ("left_eye right_eye mouth_1 mouth_2", None),
        ("0 1 2", None),
        ("left_eye nose", None),
    ],
)
def test_left_and_right_by_name(names, order):
    if order:
        assert mirror_order(True, len(order), names.split(), "keypoints") == order
    else:
        with pytest.raises(UsageError, match="index of its mirror image"):
            mirror_order(True, 3, names.split(), "keypoints")


@pytest.mark.parametrize("call", [reader.load, reader.data_source])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"flip": True}, "which landmarks are left and right"),
        ({"flip": [0, 2, 1]}, "flip lists 3 points"),
        ({"flip": [1, 1]}, "must be True, False, or a list"),
        ({"flip": "yes"}, "must be True, False, or a list"),
        ({"resize": "crop"}, "needs height and width"),
        ({"resize": "random_crop"}, "Did you mean 'random-crop'"),
        ({"resize": None}, "must be one of"),
        ({"height": "9", "width": 9}, "must be a whole number"),
        ({"split": 0}, "a name or a list of names"),
        ({"split": ["train", "Train"]}, "twice"),
        ({"seed": "x"}, "must be a whole number"),
        ({"scale": "no"}, "True or False"),
        ({"dtype": object()}, "does not know"),
    ],
)
def test_wrong_arguments(painted, call, options, message):
    with pytest.raises(UsageError, match=message):
        call(painted, **options)


@pytest.mark.slow
@pytest.mark.parametrize("way", ["numpy", "batched"])
def test_numpys_numbers_are_taken_and_autograph_is_silent(painted, way, caplog):
    side, flip = np.int64(8), np.array([1, 0])
    found = singles(way, painted, 2, height=side, width=side, flip=flip, seed=side)
    assert found[0]["image"].shape == (8, 8, 3) and "AutoGraph" not in caplog.text


def test_mtcnns_offsets_are_not_moved(tmp_path):
    (write_images(tmp_path, ["a.jpg"]) / "list").write_text("a 1 0.3 0.1 -0.3 -0.1\n")
    convert(Config(tmp_path / "list", tmp_path / "out"))
    with pytest.raises(UsageError, match="can only be stretched"):
        reader.load(tmp_path / "out", flip=True)
