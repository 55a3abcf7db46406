"""Tests of reading YOLO: settings, boxes, polygons and poses."""

import json

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.job import Config, convert
from tests.support.making import encoded, exif, listing_of, picture, stored_as
from tests.support.scenes import HEIGHT, WIDTH, objects_of, photos, png, records_of, unpng
from tests.support.trees import reading_of, write_tree

BOX, TRIANGLE = "1 0.5 0.5 0.25 0.2\n", "0 0.1 0.2 0.5 0.2 0.1 0.8\n"
DOG = [("dog", 30, 20, 50, 30)]
NAMES = "names: [cat, dog]\n"


def flat(top, labels, settings=""):
    files = {f"labels/{i}.txt": text for i, text in enumerate(labels) if text is not None}
    files["data.yaml"] = f"train: images\n{NAMES}{settings}"
    return write_tree(top, [], photos("images/", range(len(labels))) | files)


@pytest.mark.parametrize(
    "files",
    [
        {"data.yaml": f"train: train/images\nval: valid/images\ntest:\n{NAMES}"},
        {"data.yaml": f"train: ../train/images\nval: ../valid/images\nnc: 2\n{NAMES}"},
        {"pets.yml": f"path: ../datasets/x\ntrain: [train]\nValidation: valid/images\n{NAMES}"},
        {"data.yaml": "train: C:\\x\\train\\images\nval: /c/valid\nnames: {1: dog, 0: cat}"},
        {
            "data.yaml": f"train: t.txt\nval: valid/v.txt\n{NAMES}",
            "t.txt": "data/train/images/1.jpg",
        }
        | {"valid/v.txt": "./images/1.jpg\r\n"},
        {"obj.data": "classes= 2\ntrain = data/t.txt\nvalid=v.txt\nnames=data/obj.names"}
        | {
            "t.txt": "train/images/1.jpg",
            "v.txt": "/home/x/valid/images/1.jpg",
            "obj.names": "cat\ndog\n",
        },
        {"train/labels/classes.txt": "cat\r\ndog"},
        {"data.yaml": NAMES},
    ],
    ids=range(8),
)
def test_forms_of_settings(tmp_path, files, warnings):
    labels = {"train/labels/1.txt": BOX, "valid/labels/1.txt": BOX}
    write_tree(tmp_path, [], photos("", ["train/images/1", "valid/images/1"]) | labels | files)
    rows = listing_of(tmp_path)
    assert rows.filenames == ["train/images/1.jpg", "valid/images/1.jpg"]
    assert rows.splits == ["train", "validation"] and not warnings
    assert rows.catalog.names["box_classes"] == ("cat", "dog")
    assert [objects_of(record) for record in records_of(tmp_path).values()] == [DOG, DOG]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ("nc: 3", "says there are 3 classes, but names 2"),
        ("val: [a", "not valid YAML"),
        ("val: {a: b}", "`val` holds a list or a dict"),
        ("kpt_shape: 17", "must be .K, 2. or .K, 3."),
        ("x: " + "[" * 5000 + "]" * 5000, "not valid YAML"),
    ],
    ids=range(5),
)
def test_bad_settings(tmp_path, settings, message):
    with pytest.raises(UsageError, match=message):
        listing_of(flat(tmp_path, [BOX], settings))


def test_nothing_in_the_settings_is_run(tmp_path):
    call = f'!!python/object/apply:os.mkdir ["{tmp_path}/made"]'
    flat(tmp_path / "in", [BOX], f"download: mkdir {tmp_path}/made\nx: {call}")
    assert "Its `download` is never run." in reading_of(tmp_path / "in/data.yaml")
    assert not (tmp_path / "made").exists()


def test_backgrounds_orphans_repeats_and_a_missing_split_are_counted(tmp_path, warnings):
    write_tree(flat(tmp_path, [BOX * 2, "", None], "test: gone"), [], {"labels/9.txt": BOX})
    assert [objects_of(record) for record in records_of(tmp_path).values()] == [DOG, [], []]
    assert warnings == [
        "The split test lacks 'gone', which does not exist.",
        "Left out 1 label file without an image: labels/9.txt.",
    ]
    expected = {"1 image without a label file, taken as background.", "Dropped 1 repeated row."}
    assert expected <= set(reading_of(tmp_path))


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2 0.5 0.5 0.1 0.1", "has the class 2"),
        ("0.5 0.5 0.5 0.1 0.1", "has the class 0.5"),
        ("0 0.5 0.5 0.1 0.1 0.9", "has 5 values after its class"),
        ("0 40 25 10 10", "has 40, but YOLO's values are fractions"),
        ("0 nan 0.5 0.1 0.1", "has nan"),
        ("cat 0.5 0.5 0.1 0.1", "not a row of numbers"),
    ],
)
def test_a_bad_row_rejects_its_image(tmp_path, row, reason):
    ((at, problem),) = listing_of(flat(tmp_path, [BOX, BOX + row])).problems.items()
    assert at == 1 and problem.startswith("labels/1.txt: line 2 ") and reason in problem


def test_polygons_are_masks_unless_some_are_boxes(tmp_path):
    (record,) = records_of(flat(tmp_path, [TRIANGLE])).values()
    assert objects_of(record) == [("cat", 8, 10, 40, 40)]
    mask = unpng(record["image/object/mask"][0])
    assert mask[12, 10] == 1 and mask[38, 38] == 0 and mask.sum() == pytest.approx(480, abs=15)
    flat(tmp_path, [TRIANGLE, BOX])
    assert not any("image/object/mask" in record for record in records_of(tmp_path).values())
    assert "without a polygon" in records_of(tmp_path, annotations=["masks"])["images/1.jpg"]


@pytest.mark.parametrize(
    ("size", "points", "seen"), [(3, "0.25 0.5 1 0 0 0", [1, 0]), (2, "0.25 0.5 -1 -1", [2, 0])]
)
def test_poses(tmp_path, size, points, seen):
    settings = f"kpt_shape: [2, {size}]\nkpt_names: {{0: [eye, ear]}}"
    records = records_of(flat(tmp_path, [f"{BOX[:-1]} {points}", BOX], settings))
    stored = [
        records["images/0.jpg"][f"image/object/keypoint/{k}"]
        for k in ("x", "y", "visibility", "text")
    ]
    assert stored == [[0.25, 0], [0.5, 0], seen, [b"eye", b"ear"]]
    assert "kpt_shape needs" in records["images/1.jpg"]


def test_fractions_are_of_the_upright_image(tmp_path):
    file = encoded(stored_as(picture(0, HEIGHT, WIDTH), 6), exif=exif(6))
    write_tree(flat(tmp_path, [TRIANGLE]), [], {"images/0.jpg": file})
    (record,) = records_of(tmp_path).values()
    rows, columns = np.nonzero(unpng(record["image/object/mask"][0]))
    assert objects_of(record) == [("cat", 8, 10, 40, 40)] and (rows.min(), columns.min()) == (10, 8)


def test_classes_without_names_keep_their_order(tmp_path, warnings):
    write_tree(tmp_path, [], photos("", ["a"]) | {"a.txt": "11" + BOX[1:]})
    assert records_of(tmp_path)["a.jpg"]["image/object/class/label"] == [12]
    assert "go by their numbers" in warnings[0]


def test_names_that_are_numbers(tmp_path):
    write_tree(flat(tmp_path, [BOX]), [], {"data.yaml": "train: images\nnames: ['1', '10', '2']"})
    assert objects_of(records_of(tmp_path)["images/0.jpg"])[0][0] == "10"


def test_labels_that_are_not_found_make_no_dataset_of_backgrounds(tmp_path):
    flat(tmp_path, [BOX]).joinpath("labels").rename(tmp_path / "txt")
    with pytest.raises(UsageError, match="No image has a label file"):
        listing_of(tmp_path)


def test_confidences_in_a_pose(tmp_path):
    points = "0.25 0.5 0.987 0.5 0.5 1 0 0 0.02 0.1 0.1 0"
    flat(tmp_path, [f"{BOX[:-1]} {points}", f"{BOX[:-1]} {points[:-1]}-1"], "kpt_shape: [4, 3]")
    records = records_of(tmp_path)
    assert records["images/0.jpg"]["image/object/keypoint/visibility"] == [2, 2, 0, 0]
    assert records["images/0.jpg"]["image/object/keypoint/x"] == [0.25, 0.5, 0, 0]
    assert "visibility is negative" in records["images/1.jpg"]
    assert any(line.startswith("1 pose with confidences") for line in reading_of(tmp_path))


def test_keys_without_an_effect_are_named(tmp_path):
    settings = "roboflow: {version: 1}\nminival: x\nflip_idx: [0]\nnotes:\nmasks_dir: gt\nnc: 2.0"
    expected = "Keys of data.yaml that are not used: roboflow, minival, flip_idx, masks_dir."
    assert expected in reading_of(flat(tmp_path, [BOX], settings))


@pytest.mark.parametrize(
    "order", ["[1, 2, 0]", "[1, 0]", "[0, 1, 3]", "[a, b, c]", "1", "[[0], 1, 2]"]
)
def test_a_flip_idx_that_pairs_no_points_is_not_kept(tmp_path, warnings, order):
    flat(tmp_path, [BOX[:-1] + " 0.5 0.5" * 3], f"kpt_shape: [3, 2]\nflip_idx: {order}")
    assert "Keys of data.yaml that are not used: flip_idx." in reading_of(tmp_path)
    assert "`flip_idx` is not kept" in warnings[0]


def test_flip_idx_is_in_no_fingerprint(tmp_path):
    flat(tmp_path, [BOX[:-1] + " 0.5 0.5" * 2], "kpt_shape: [2, 2]\nflip_idx: [1, 0]")
    assert listing_of(tmp_path).catalog.schema.fingerprint == "Keypoints(names=('0', '1'))/"


@pytest.mark.slow
def test_flip_idx_survives_an_append_and_another_conversion(tmp_path):
    def flip_idx_after(source, out, **options):
        convert(Config(source=tmp_path / source, output=tmp_path / out, **options))
        return json.loads((tmp_path / out / "manifest.json").read_text()).get("flip_idx")

    pose = BOX[:-1] + " 0.5 0.5" * 2
    flat(tmp_path / "in", [pose], "kpt_shape: [2, 2]\nflip_idx: [1, 0]")
    assert flip_idx_after("in", "out") == [1, 0]
    flat(tmp_path / "in", [pose, pose], "kpt_shape: [2, 2]")
    assert flip_idx_after("in", "out", append=True) == [1, 0]
    assert flip_idx_after("out", "again") == [1, 0]


@pytest.mark.parametrize(
    ("settings", "classes", "stored"),
    [
        (NAMES, ["dog", "cat"], (1, b"dog")),
        ("nc: 2", ["ant", "bee"], (2, b"bee")),
        ("nc: 2", ["class_1", "class_0"], (1, b"class_1")),
        (None, ["ant", "bee"], (2, b"bee")),
        (None, ["class_1", "class_0"], (1, b"class_1")),
        (None, ["class_1", "class_2"], (2, b"class_2")),
    ],
)
def test_the_classes_option_orders_names_and_names_numbers(tmp_path, settings, classes, stored):
    files = {"a.txt": BOX} | ({"data.yaml": settings} if settings else {})
    write_tree(tmp_path, [], photos("", "a") | files)
    record = records_of(tmp_path, classes=classes)["a.jpg"]
    assert (*record["image/object/class/label"], *record["image/object/class/text"]) == stored


def with_mask(top, values, settings, folder="gt"):
    """A dataset whose one mask has these values in stripes."""
    mask = png(np.tile(np.repeat(values, WIDTH // len(values)), (HEIGHT, 1)))
    files = {f"{folder}/train/a.png": mask, "data.yaml": f"train: images/train\n{settings}"}
    return write_tree(top, [], photos("images/train/", "a") | files)


def stripes_of(top, count, **options):
    record = records_of(top, **options)["images/train/a.jpg"]
    return unpng(record["image/segmentation/class/encoded"][0])[0, :: WIDTH // count].tolist()


@pytest.mark.parametrize(
    ("settings", "values", "stored", "names"),
    [
        (NAMES, [0, 1, 255, 1], [0, 1, 255, 1], ("cat", "dog")),
        (
            NAMES + "label_mapping: {-1: ignore_label, 0: ignore_label, 7: 0, 8: null, 9: 255}",
            [0, 1, 7, 8, 9],
            [255, 1, 0, 255, 255],
            ("cat", "dog"),
        ),
        ("names: [road]", [0, 1], [0, 1], ("background", "road")),
        ("names: [road]", [0, 255], [0, 1], ("background", "road")),
    ],
    ids=range(4),
)
def test_masks_of_classes(tmp_path, settings, values, stored, names):
    with_mask(tmp_path, values, f"masks_dir: gt\n{settings}")
    assert stripes_of(tmp_path, len(values)) == stored
    assert listing_of(tmp_path).catalog.names == {"mask_classes": names}
    assert not any("not used" in line.lower() for line in reading_of(tmp_path))


def test_masks_in_their_usual_folder_need_no_key(tmp_path):
    assert stripes_of(with_mask(tmp_path, [1, 0], NAMES, "masks"), 2) == [1, 0]


def test_masks_of_classes_beside_boxes_are_taken_on_request(tmp_path):
    with_mask(tmp_path, [1, 0], f"masks_dir: gt\n{NAMES}")
    write_tree(tmp_path, [], {"labels/train/a.txt": BOX})
    assert "Not stored: masks. --annotations boxes,masks takes all." in reading_of(tmp_path)
    both = {"annotations": ["boxes", "masks"]}
    assert stripes_of(tmp_path, 2, **both) == [1, 0]
    assert objects_of(records_of(tmp_path, **both)["images/train/a.jpg"]) == DOG


def test_images_and_splits_without_masks(tmp_path, warnings):
    with_mask(tmp_path, [0, 1], f"masks_dir: gt\ntest: images/test\n{NAMES}")
    rows = listing_of(write_tree(tmp_path, [], photos("images/", ["train/b", "test/c"])))
    assert rows.splits == ["train", "train"] and rows.problems == {1: "it has no mask"}
    assert warnings == ["Left out the split test, which has no masks."]


@pytest.mark.parametrize(
    ("mapping", "message"),
    [("{7: 2}", "has the class 2, but"), ("{7: sky}", "has 'sky'"), ("[7]", "must be a dict")],
)
def test_a_bad_label_mapping(tmp_path, mapping, message):
    with_mask(tmp_path, [0, 1], f"masks_dir: gt\nlabel_mapping: {mapping}\n{NAMES}")
    with pytest.raises(UsageError, match=message):
        listing_of(tmp_path)
