"""What the classes of masks are called, and which number each gets."""

import json

import numpy as np
import pytest

from beam_pipeline import UsageError
from beam_pipeline.core.mask_values import parse_mask_values
from beam_pipeline.job import Config, LabelOptions, convert
from tests.support.making import examples, listing_of
from tests.support.scenes import HEIGHT, WIDTH, photos, png, records_of, unpng
from tests.support.trees import reading_of, write_tree

MASK = "image/segmentation/class/encoded"
COLOURS = {"cat": (48, 112, 32), "background": (0, 0, 0), "dog": (176, 112, 32)}
ORDER = ["background", "cat", "dog"]


def stripes(*values):
    """Returns a mask with a vertical stripe of each value or colour."""
    row = np.array(values)[np.arange(WIDTH) * len(values) // WIDTH]
    return png(np.repeat(row[None], HEIGHT, axis=0))


def stripes_in(record):
    return list(dict.fromkeys(unpng(record[MASK][0])[0].tolist()))


def stored(source, **options):
    """Returns the first record's stripes, or why it is rejected, and the names of the classes."""
    record = next(iter(records_of(source, **options).values()))
    names = listing_of(source, **options).catalog.names["mask_classes"]
    return record if isinstance(record, str) else stripes_in(record), list(names)


def cvat(top, mask, colours=COLOURS, name="p"):
    label_map = "".join(f"{name}:{r},{g},{b}::\n" for name, (r, g, b) in colours.items())
    files = {"labelmap.txt": label_map, f"SegmentationClass/{name}.png": mask}
    return write_tree(top, [], photos("JPEGImages/", [name]) | files)


def roboflow(top, mask, table, splits=("train", "valid")):
    for split in splits:
        name = f"{split}/face_mask_{split}_jpg.rf.0a1b"
        write_tree(top, [], photos("", [name]) | {f"{name}_mask.png": mask})
        (top / split / "_classes.csv").write_text(f"Pixel Value, Class\n{table}")
    return top


@pytest.mark.parametrize(
    "mask", [stripes(*map(COLOURS.get, ORDER)), stripes(1, 0, 2)], ids=["colours", "numbers"]
)
def test_classes_reorders_the_masks_own_names(tmp_path, mask, warnings):
    top = cvat(tmp_path, mask)
    assert stored(top) == ([1, 0, 2], list(COLOURS))
    assert stored(top, classes=ORDER) == ([0, 1, 2], ORDER)
    assert stored(top, classes=["elk", *ORDER])[0] == [1, 2, 3]
    assert not warnings


def test_ignored_pixels_stay_so_when_reordered(tmp_path):
    assert stored(cvat(tmp_path, stripes(1, 255, 0)), classes=ORDER)[0] == [0, 255, 1]


def test_a_class_that_is_not_chosen_rejects_its_image(tmp_path, warnings):
    reason, _ = stored(cvat(tmp_path, stripes(1, 0, 2)), classes=["background", "cat"])
    assert "the value 2, which has no class" in reason and "lack dog" in warnings[0]


def test_other_names_rename_by_position_with_a_warning(tmp_path, warnings):
    names = ["Katze", "background", "Hund"]
    assert stored(cvat(tmp_path, stripes(1, 0, 2)), classes=names) == ([1, 0, 2], names)
    assert "'cat' to 'Katze', 'dog' to 'Hund'" in warnings[0]


def test_names_in_mask_values_are_reordered_and_its_numbers_are_final(tmp_path):
    top = cvat(tmp_path, stripes(1, 0, 2))
    assert stored(top, classes=ORDER, mask_values="0=cat,1=background,2=dog") == ([0, 1, 2], ORDER)
    assert stored(top, classes=ORDER, mask_values="0=1,1=0,2=2") == ([0, 1, 2], ORDER)


def test_a_label_map_of_black_and_white_counts(tmp_path):
    colours = {"cat": (255, 255, 255), "background": (0, 0, 0)}
    assert stored(cvat(tmp_path, stripes(0, 255), colours)) == ([1, 0], ["cat", "background"])


@pytest.mark.slow
def test_appending_and_classes_from_go_by_name(tmp_path):
    out, options = tmp_path / "out", LabelOptions(classes=ORDER)
    convert(Config(cvat(tmp_path / "a", stripes(1, 0, 2)), out, labels=options))
    same_order = cvat(tmp_path / "b", stripes(1, 0, 2), name="q")
    convert(Config(same_order, out, labels=options, append=True))
    final_order = cvat(tmp_path / "c", stripes(0, 1, 2), {n: COLOURS[n] for n in ORDER}, "r")
    convert(Config(final_order, out, append=True))
    assert [stripes_in(record) for record in examples(out)] == [[0, 1, 2]] * 3
    assert json.loads((out / "manifest.json").read_text())["mask_classes"] == ORDER

    assert stored(same_order, classes_from=out) == ([0, 1, 2], ORDER)
    elk = dict(zip(["background", "cat", "elk"], COLOURS.values(), strict=True))
    assert "has no class" in stored(cvat(tmp_path / "d", stripes(0, 2), elk), classes_from=out)[0]


def test_a_range_is_shifted(tmp_path):
    files = photos("images/", [1]) | {"masks/1.png": stripes(0, 1, 13, 150)}
    top = write_tree(tmp_path, [], files)
    assert stored(top, mask_values="0=ignore,1-150=0-149") == ([255, 0, 12, 149], [])


@pytest.mark.parametrize("text", ["1-150=0-148", "1=0-9", "1-3=2-0", "3-1=2-0", "#000001=0-1"])
def test_ranges_of_unequal_length_are_refused(text):
    with pytest.raises(UsageError, match="range of values of the same length"):
        parse_mask_values(text)


def test_a_name_may_look_like_a_range_among_other_names():
    assert parse_mask_values("0=bare,1=10-20").names == ("bare", "10-20")
    with pytest.raises(UsageError, match="must name all its classes"):
        parse_mask_values("0=bare,1-3=0-2")


def test_roboflow_names_the_values(tmp_path, warnings):
    top = roboflow(tmp_path, stripes(0, 2, 1), '0, background\n1, cat\n2, "dog, wild"\n')
    assert stored(top) == ([0, 2, 1], ["background", "cat", "dog, wild"])
    assert stored(top, classes=["dog, wild", "cat", "background"])[0] == [2, 0, 1]
    assert listing_of(top).splits == ["train", "validation"]
    assert not warnings and not any("Not used" in line for line in reading_of(top))


def test_roboflows_values_need_not_count_up(tmp_path):
    top = roboflow(tmp_path, stripes(0, 255, 7), "0, background\n7, cat\n255, dog")
    assert stored(top) == ([0, 2, 1], ORDER)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("0, background\n1, dog", "line 3: the value 1 is 'dog' here"),
        ("x, cat", "line 2: 'x, cat'"),
    ],
)
def test_roboflows_tables_must_be_valid_and_agree(tmp_path, table, message):
    roboflow(tmp_path, stripes(0, 1), "0, background\n1, cat", ["train"])
    with pytest.raises(UsageError, match=message):
        listing_of(roboflow(tmp_path, stripes(0, 1), table, ["valid"]))
