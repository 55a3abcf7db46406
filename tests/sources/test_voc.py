"""Tests of reading Pascal VOC: XML files, ImageSets and masks."""

import numpy as np
import pytest

from beam_pipeline import UsageError
from tests.support.making import encoded, listing_of
from tests.support.scenes import HEIGHT, WIDTH, objects_of, photos, png, records_of, unpng, voc_xml
from tests.support.trees import reading_of, write_tree

CAT = [("cat", 1, 2, 30, 40)]
MASK = "image/segmentation/class/encoded"


def tree(top, stems, files):
    xml = {f"Annotations/{stem}.xml": voc_xml(CAT) for stem in stems.split() if stem.islower()}
    return write_tree(top, [], photos("JPEGImages/", stems.split()) | xml | files)


def test_an_object_as_tools_write_it(tmp_path):
    part = "<part><name>head</name><bndbox><xmin>5</xmin></bndbox></part>"
    xml = voc_xml(
        [("猫 ", "1.0", " 2 ", "30,5", 40)], "<source><annotation/></source><!-- x -->", (0, 0)
    )
    xml = xml.replace("<object>", f"<object>{part}<difficult/><truncated>1</truncated>")
    files = {"Annotations/a.xml": f'<?xml version="1.0" encoding="GBK"?>{xml}'.encode("gbk")}
    record = records_of(tree(tmp_path, "a", files))["JPEGImages/a.jpg"]
    assert objects_of(record) == [("猫", 1, 2, 30.5, 40)]
    assert (record["image/object/difficult"], record["image/object/truncated"]) == ([0], [1])
    assert "Not stored: <part> of 1 object." in reading_of(tmp_path)


LAUGHS = "".join(f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9))


@pytest.mark.parametrize(
    ("xml", "reason"),
    [
        (voc_xml(CAT)[:-20], "the XML is malformed"),
        ("", "the XML is malformed"),
        ("<doc/>", "outermost element is 'doc'"),
        (voc_xml([("", 1, 2, 3, 4)]), "object 1 has no name"),
        (voc_xml([*CAT, ("a", 1, "NaN", 3, 4)]), "object 2 has 'NaN' as its ymin"),
        (voc_xml(CAT).replace("bndbox", "robndbox"), "has no bndbox"),
        (voc_xml(CAT).replace("</name>", "</name><difficult>2</difficult>"), "must be 0 or 1"),
        ("<annotation><objects><object/></objects></annotation>", "not VOC's form"),
        (f'<!DOCTYPE a [<!ENTITY e0 "x">{LAUGHS}]>' + voc_xml([("&e9;", 1, 2, 3, 4)]), "malformed"),
        (
            '<!DOCTYPE a [<!ENTITY e SYSTEM "SECRET">]>' + voc_xml([("&e;", 1, 2, 3, 4)]),
            "malformed",
        ),
        (voc_xml(CAT) + " " * 2**24, "over the limit of 16 MiB"),
    ],
    ids=range(11),
)
def test_a_damaged_file_rejects_its_image_by_name(tmp_path, xml, reason):
    (tmp_path / "secret").write_text("dog")
    files = {"Annotations/b.xml": xml.replace("SECRET", (tmp_path / "secret").as_uri())}
    ((row, problem),) = listing_of(tree(tmp_path / "in", "a b", files)).problems.items()
    assert row == 1 and problem.startswith("Annotations/b.xml: ") and reason in problem


def test_a_box_that_cvat_has_rotated(tmp_path):
    turn = (
        "<attributes><attribute><name>rotation</name><value>90.0</value></attribute></attributes>"
    )
    xml = voc_xml([("cat", 10, 20, 40, 30)]).replace("</object>", f"{turn}</object>")
    (record,) = records_of(tree(tmp_path, "a", {"Annotations/a.xml": xml})).values()
    assert objects_of(record) == [("cat", 20, 10, 30, 40)]


def test_a_stale_size_rejects_its_image(tmp_path):
    tree(tmp_path, "a", {"Annotations/a.xml": voc_xml(CAT, size=(500, 375))})
    assert "declare 500×375" in records_of(tmp_path)["JPEGImages/a.jpg"]


def test_files_pair_by_their_stem_and_else_by_filename(tmp_path, warnings):
    files = {
        "Annotations/a.xml": voc_xml(CAT, "<filename>B.jpg</filename>"),
        "Annotations/other.xml": voc_xml([("dog", 1, 1, 5, 5)], r"<filename>C:\x\C</filename>"),
        "Annotations/lost.xml": voc_xml(CAT),
    }
    records = records_of(tree(tmp_path, "a B C", files))
    assert {k[-5:]: objects_of(r)[0][0] for k, r in records.items()} == {
        "a.jpg": "cat",
        "C.jpg": "dog",
    }
    assert warnings == [
        "Left out 1 XML file without an image: Annotations/lost.xml.",
        "Left out 1 image without an XML file: JPEGImages/B.jpg.",
    ]


def test_image_sets(tmp_path, warnings):
    lists = {
        "train": "a\r\nD\r\ngone",
        "val": "b.jpg",
        "trainval": "a\nb\nc",
        "test": "E",
        "cat_train": "a -1",
    }
    files = {f"ImageSets/Main/{name}.txt": text for name, text in lists.items()}
    rows = listing_of(tree(tmp_path / "VOC2007", "a b c D E f", files).parent)
    names = [name.rpartition("/")[2] for name in rows.filenames]
    assert dict(zip(names, rows.splits, strict=True)) == {
        **dict.fromkeys(("a.jpg", "c.jpg", "D.jpg", "gone"), "train"),
        **{"b.jpg": "validation", "E.jpg": "test"},
    }
    assert {names[row]: why[:15] for row, why in rows.problems.items()} == {
        "D.jpg": "it has no XML f",
        "gone": "ImageSets lists",
    }
    assert "1 image in none of the ImageSets" in warnings[0] and "split 'test'" in warnings[1]


def test_split_folders_with_the_same_names(tmp_path):
    files = {"train/1.xml": voc_xml(CAT), "valid/1.xml": voc_xml([])}
    rows = listing_of(write_tree(tmp_path, [], photos("", ["train/1", "valid/1"]) | files))
    assert rows.splits == ["train", "validation"]
    assert [len(found.boxes) for found in rows.annotations.values()] == [1, 0]


@pytest.mark.parametrize(
    ("colours", "files", "classes"),
    [
        ([(0, 0, 0), (192, 128, 128), (224, 224, 192)], {}, [0, 15, 255]),
        (
            [(0, 0, 0), (9, 8, 7)],
            {"labelmap.txt": "# a:b\nsky:0,0,0::\nx:1,1,2::\ny:9,8,7::"},
            [0, 2],
        ),
    ],
)
def test_rgb_masks_go_by_the_formats_colours(tmp_path, colours, files, classes):
    places = np.arange(WIDTH * HEIGHT).reshape(HEIGHT, WIDTH) * len(colours) // (WIDTH * HEIGHT)
    mask = {"SegmentationClass/a.png": encoded(np.array(colours, np.uint8)[places], "PNG")}
    (record,) = records_of(tree(tmp_path, "a", files | mask), annotations=["masks"]).values()
    assert (unpng(record[MASK][0]) == np.array(classes)[places]).all()
    assert "image/object/class/label" not in record


def test_boxes_unless_masks_are_asked_for(tmp_path):
    mask = png(np.ones((HEIGHT, WIDTH)), palette=[0, 0, 0, 128, 0, 0])
    files = {"SegmentationClass/a.png": mask, "SegmentationObject/a.png": mask}
    tree(
        tmp_path,
        "a b",
        files | {"ImageSets/Segmentation/val.txt": "a", "ImageSets/Main/train.txt": "a\nb"},
    )
    assert [MASK in record for record in records_of(tmp_path).values()] == [False, False]
    assert "Not stored: masks. --annotations boxes,masks takes all." in reading_of(tmp_path)
    (record,) = records_of(tmp_path, annotations=["boxes", "masks"]).values()
    assert objects_of(record) == CAT and (unpng(record[MASK][0]) == 1).all()


def test_images_elsewhere(tmp_path):
    tree(tmp_path, "a", {})
    with pytest.raises(UsageError, match=r"No image fits.*--images"):
        listing_of(tmp_path / "Annotations")
    assert list(records_of(tmp_path / "Annotations", images=tmp_path / "JPEGImages")) == ["a.jpg"]


@pytest.mark.parametrize(
    ("stems", "lines"),
    [
        (["a", "b"], "a 1\nb  -1\na 2"),
        (["a", "b"], "JPEGImages/a.jpg SegmentationClass/a.png\r/JPEGImages/b.jpg\tb.xml\t0"),
        (["a x", "b x"], "a x 1\nb x 1"),
    ],
    ids=range(3),
)
def test_further_columns_of_an_image_set_are_named_and_not_used(tmp_path, warnings, stems, lines):
    files = {f"Annotations/{stem}.xml": voc_xml(CAT) for stem in stems}
    files["ImageSets/Main/val.txt"] = lines
    rows = listing_of(write_tree(tmp_path, [], photos("JPEGImages/", stems) | files))
    assert rows.filenames == [f"JPEGImages/{stem}.jpg" for stem in stems]
    assert rows.splits == ["validation"] * 2 and not rows.problems
    assert warnings[0].startswith("Only the first column of ImageSets/Main/val.txt is used")


def test_a_missing_id_with_a_space_is_not_taken_for_its_first_word(tmp_path):
    stems = ["cat", "cat 1"]
    files = {f"Annotations/{stem}.xml": voc_xml(CAT) for stem in stems}
    files["ImageSets/Main/train.txt"] = "cat 1\ncat 2"
    rows = listing_of(write_tree(tmp_path, [], photos("JPEGImages/", stems) | files))
    assert rows.filenames == ["JPEGImages/cat 1.jpg", "cat 2"] and list(rows.problems) == [1]


def test_every_tag_with_a_value_that_is_not_stored_is_named(tmp_path):
    xml = voc_xml(CAT * 2, "<folder>x</folder><weather>rain</weather><notes/>")
    xml = xml.replace("</name>", "</name><pose>Unspecified</pose><occluded>0</occluded><!-- x -->")
    xml = xml.replace("<pose>Unspecified", "<colour>red</colour><pose>Left", 1)
    reading = reading_of(tree(tmp_path, "a", {"Annotations/a.xml": xml}))
    assert "Not stored: <colour> of 1 object, <pose> of 1 object, <weather> of 1 file." in reading


def test_lists_of_an_image_and_its_xml_file_give_the_splits(tmp_path, warnings):
    files = {
        "train_list.txt": "./JPEGImages/b.jpg ./Annotations/b.xml\n",
        "valid.txt": "JPEGImages/a.jpg Annotations/a.xml",
        "test.txt": "notes",
    }
    rows = listing_of(tree(tmp_path / "set", "a b", files).parent)
    assert rows.filenames == ["set/JPEGImages/b.jpg", "set/JPEGImages/a.jpg"]
    assert rows.splits == ["train", "validation"] and not warnings


def test_an_empty_list_of_images_and_xml_files_stops_too(tmp_path):
    lists = {"train_list.txt": "", "val_list.txt": "JPEGImages/a.jpg Annotations/a.xml"}
    assert listing_of(tree(tmp_path, "a", lists)).splits == ["validation"]
    with pytest.raises(UsageError, match=r"'train_list.txt' lists no image, .* JPEGImages/b\.jpg"):
        listing_of(tree(tmp_path, "a b", lists))


def test_an_empty_train_list_stops_if_images_would_be_lost(tmp_path):
    lists = {"ImageSets/Main/train.txt": "", "ImageSets/Main/val.txt": "a"}
    assert listing_of(tree(tmp_path, "a", lists)).splits == ["validation"]
    with pytest.raises(
        UsageError, match=r"lists no image, and no other list has JPEGImages/b\.jpg"
    ):
        listing_of(tree(tmp_path, "a b", lists))
    (tmp_path / "ImageSets/Main/train.txt").unlink()
    assert listing_of(tmp_path).filenames == ["JPEGImages/a.jpg"]
