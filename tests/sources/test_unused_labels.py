"""Labels in a source folder are used, or the command stops. Other files stop nothing."""

import shutil

import pytest

from beam_pipeline import UsageError
from beam_pipeline.sources.detect import label_entries
from tests.support.making import listing_of
from tests.support.stores import upload
from tests.support.trees import coco_of, write_tree

FLAT = [f"a{number}.jpg" for number in range(6)]
TRAIN = [f"train/{name}" for name in FLAT]
CLASS_FOLDERS = [f"{'cat' if i < 3 else 'dog'}/{name}" for i, name in enumerate(FLAT)]
YOLO_ROW = "0 0.5 0.5 0.2 0.2\n"
BOX = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>9</xmax><ymax>9</ymax></bndbox>"
VOC = f"<annotation><object><name>cat</name>{BOX}</object></annotation>"
SHAPE = {"label": "cat", "points": [[1, 1], [9, 9]], "shape_type": "rectangle"}
# By format, the files that give one stray image a box.
STRAYS = {
    "yolo": {"train/shot.txt": YOLO_ROW, "train/classes.txt": "cat"},
    "voc": {"train/shot.xml": VOC},
    "labelme": {"train/shot.json": {"imagePath": "shot.jpg", "shapes": [SHAPE]}},
    "coco": {"test/_annotations.coco.json": coco_of("shot.jpg")},
}


def lines(template, header="", names=FLAT):
    """Returns a line for each image. The template may use its `name`, `stem`, `i` and `odd`."""
    rows = (
        template.format(name=name, stem=name[:-4], i=i, odd=i % 2) for i, name in enumerate(names)
    )
    return header + "\n".join(rows)


@pytest.mark.parametrize(
    "text",
    [
        lines("{name},cat"),
        lines("{name} {odd}"),
        lines("cat;{name}"),
        lines("{stem},{odd}", "id,has_cactus\n"),
        lines('"{name}",640,480,"a, b"', "file,width,height,tags\r\n"),
        lines("{name}\t7", "Counted in May\nfile\tspecies_id\n"),
        lines("C:\\old\\{name},cat"),
        lines("{name},cat").encode("utf-16"),
    ],
    ids=range(8),
)
def test_a_table_beside_images_without_labels_stops_the_job(tmp_path, text):
    top = write_tree(tmp_path, FLAT, {"key.txt": text})
    with pytest.raises(UsageError, match=r"no labels, though their labels are in key\.txt"):
        listing_of(top)
    assert listing_of(top, label_type="none").filenames == FLAT
    assert listing_of(top, format="folders").filenames == FLAT


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.txt", lines("{name}")),
        ("list.txt", lines("{i} {name}")),
        ("list.csv", lines("{i},{name}", ",file\n")),
        ("list.csv", lines("{name},train")),
        ("list.csv", lines("{name},", "file,label\n")),
        ("list.csv", lines("{name},640,480,2020-01-01", "file,width,height,taken\n")),
        ("list.csv", lines("{name},Kim,MIT,https://x.test/{i}", "file,author,license,from\n")),
        ("list.txt", lines("{name} by Kim, CC BY 2.0")),
        ("sums.txt", lines("d41d8cd98f00b204e9800998ecf8427e  {name}")),
        ("list.txt", lines("{name} {name}")),
        ("few.csv", lines("{name},cat", names=FLAT[:3])),
        ("sample_submission.csv", lines("{name},0", "id,label\n")),
        ("list_eval_partition.txt", lines("{name} {odd}")),
    ],
    ids=range(13),
)
def test_lists_without_labels_stop_nothing(tmp_path, name, text):
    assert listing_of(write_tree(tmp_path, FLAT, {name: text})).filenames == FLAT


def test_a_list_of_classes_labels_no_numbered_images(tmp_path):
    names = ["0.jpg", "1.jpg", "2.jpg"]
    assert len(listing_of(write_tree(tmp_path, names, {"names.txt": "0 cat\n1 dog\n2 elk"}))) == 3


@pytest.mark.parametrize("stray", STRAYS)
@pytest.mark.parametrize(
    ("files", "named"),
    [
        ({"train/key.txt": lines("{name} 1,1,9,9,0")}, "train/key.txt"),
        ({"key.json": dict.fromkeys(FLAT, "cat")}, "key.json"),
        ({f"train/points/{name[:-4]}.pts": "1 2" for name in FLAT}, "train/points/a0.pts"),
    ],
    ids=["list", "json", "sidecars"],
)
def test_a_stray_file_does_not_cost_the_others_their_labels(tmp_path, stray, files, named):
    shot = "test/shot.jpg" if stray == "coco" else "train/shot.jpg"
    top = write_tree(tmp_path, [*TRAIN, shot], STRAYS[stray] | files)
    with pytest.raises(UsageError, match=f"train images would .*{named}.* --format {stray}"):
        listing_of(top)
    rows = listing_of(top, format=stray)
    assert sum(len(found.boxes) for found in rows.annotations.values()) == 1


def test_one_small_split_is_enough(tmp_path):
    files = {f"{name[:-4]}.txt": YOLO_ROW for name in TRAIN} | {"val.csv": "a1.jpg,1,1,9,9,cat"}
    top = write_tree(tmp_path, [*TRAIN, "val/a1.jpg"], files)
    with pytest.raises(UsageError, match=r"most validation images .* val\.csv"):
        listing_of(top)


def test_a_list_of_all_images_outweighs_boxes_for_half_of_them(tmp_path):
    files = {f"xmls/{name[:-4]}.xml": VOC for name in FLAT[:3]} | {
        "list.txt": lines("{stem} {odd}")
    }
    images = [*(f"images/{name}" for name in FLAT), *(f"trimaps/{n[:-4]}.png" for n in FLAT[3:])]
    with pytest.raises(UsageError, match=r"many images would be left out.* list\.txt"):
        listing_of(write_tree(tmp_path, images, files))


def test_a_second_export_stops_nothing(tmp_path):
    """The table lists other images of the same names, and the JSON also those without objects."""
    files = {f"{name[:-4]}.txt": YOLO_ROW for name in TRAIN}
    files["boxes.csv"] = lines("{name},1,1,9,9,cat")
    files["all.jsonl"] = lines('{{"image": "{name}", "boxes": [1]}}', '{"image": "b.jpg"}\n')
    assert len(listing_of(write_tree(tmp_path, [*TRAIN, "test/a1.jpg", "val/b.jpg"], files))) == 8


def test_a_file_that_is_read_may_list_mostly_backgrounds(tmp_path):
    coco = coco_of(*FLAT)
    coco["annotations"] = coco["annotations"][:1]
    files = {"train/_annotations.coco.json": coco, "old/train.json": coco}
    assert len(listing_of(write_tree(tmp_path, TRAIN, files))) == 6


def test_images_that_an_image_set_leaves_out_stop_nothing(tmp_path):
    files = {f"Annotations/{name[:-4]}.xml": VOC for name in FLAT}
    files |= {"ImageSets/Main/train.txt": "a0", "ImageSets/Main/cat_all.txt": lines("{stem} -1")}
    top = write_tree(tmp_path, [f"JPEGImages/{name}" for name in FLAT], files)
    assert listing_of(top).filenames == ["JPEGImages/a0.jpg"]


@pytest.mark.parametrize(
    "text",
    [
        "file,label\n" + "".join(f"{name},{name[:3]}\n" for name in CLASS_FOLDERS),
        "".join(f"{name} {i // 3}\n" for i, name in enumerate(CLASS_FOLDERS)),
        lines("{name},animal", "file,category\n"),
        lines("{name},{odd}", "file,blurred\n"),
    ],
    ids=["names", "numbers", "coarser", "no label column"],
)
def test_class_folders_may_have_a_table_that_agrees(tmp_path, text):
    top = write_tree(tmp_path, CLASS_FOLDERS, {"key.csv": text})
    assert listing_of(top).catalog.classes == ("cat", "dog")


def test_class_folders_with_a_table_of_other_labels_stop_the_job(tmp_path):
    top = write_tree(tmp_path, CLASS_FOLDERS, {"key.csv": lines("{name},{odd}", "file,label\n")})
    with pytest.raises(UsageError, match=r"key\.csv gives most images other labels"):
        listing_of(top)
    assert listing_of(top, format="folders").catalog.classes == ("cat", "dog")


def test_a_long_file_is_judged_by_its_beginning(tmp_path, monkeypatch):
    names = [f"a{number}.jpg" for number in range(10, 30)]
    monkeypatch.setattr(label_entries, "_MOST_BYTES", 60)
    with pytest.raises(UsageError, match=r"labels are in key\.csv"):
        listing_of(write_tree(tmp_path, names, {"key.csv": lines("{name},cat", names=names)}))


def test_an_archive_and_a_store_are_checked_too(tmp_path, remote):
    files = STRAYS["coco"] | {"train/key.csv": lines("{name},cat")}
    top = write_tree(tmp_path / "data", [*TRAIN, "test/shot.jpg"], files)
    upload(top, remote)
    for source in (shutil.make_archive(top, "zip", top), remote):
        with pytest.raises(UsageError, match=r"left out, though their labels are in train/key"):
            listing_of(source)
