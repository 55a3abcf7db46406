"""Tests of reading CelebA's trees, and of which lists are joined to which images."""

import pytest

from beam_pipeline import UsageError
from tests.support.making import listing_of, rows_of, write_images

NAMES = ["000001.jpg", "000002.jpg"]
POINTS = "2\nlefteye_x lefteye_y nose_x nose_y\n000002.jpg 5 6 7 8\n000001.jpg {} 2 3 4\n"
LISTS = {
    "Anno/list_attr_celeba.txt": "2\nBald Young\n000001.jpg -1 1\n000002.jpg 1 1\n",
    "Anno/identity_CelebA.txt": "000002.jpg 9\n000001.jpg 2880\n",
    "Anno/list_landmarks_align_celeba.txt": POINTS.format(1),
    "Anno/list_landmarks_celeba.txt": POINTS.format(11),
    "Anno/list_bbox_celeba.txt": "2\nimage_id x_1 y_1 width height\n"
    "000001.jpg 1 2 10 20\n000002.jpg 0 0 5 5\n",
    "Eval/list_eval_partition.txt": "000001.png 0\n000002.png 2\n",
}
ROWS = [("000001.jpg", "01", "train"), ("000002.jpg", "11", "test")]


@pytest.fixture
def tree(tmp_path):
    for name, text in LISTS.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    write_images(tmp_path / "Img/img_align_celeba", NAMES, 218, 178)
    write_images(tmp_path / "Img/img_celeba", NAMES)
    return tmp_path


def test_the_official_tree_joins_what_fits_the_aligned_faces(tree):
    assert rows_of(tree) == ROWS
    found = listing_of(tree).annotations[0]
    assert (found.identity, found.landmarks, found.boxes) == (2880, [1, 2, 3, 4], ())


def test_the_unaligned_photos_get_their_own_landmarks_and_boxes(tree):
    listing = listing_of(tree, images=tree / "Img/img_celeba")
    assert listing.annotations[0].landmarks == [11, 2, 3, 4]
    assert listing.annotations[0].boxes[0][:4] == (1, 2, 11, 22)
    assert listing.catalog.schema.layout == "detection"


@pytest.mark.parametrize("folder", ["img_align_celeba", "renamed"])
def test_boxes_are_never_attached_to_aligned_faces(tree, folder):
    images = (tree / "Img/img_align_celeba").rename(tree / "Img" / folder)
    with pytest.raises(UsageError, match="unaligned photos"):
        listing_of(tree, images=images, boxes=tree / "Anno/list_bbox_celeba.txt")


def test_kaggles_tree(tmp_path):
    write_images(tmp_path / "img_align_celeba/img_align_celeba", NAMES)
    table = "image_id,Bald,Young\n000001.jpg,-1,1\n000002.jpg,1,1\n"
    (tmp_path / "list_attr_celeba.csv").write_text(table)
    (tmp_path / "list_eval_partition.csv").write_text(
        "image_id,partition\n000001.jpg,0\n000002.jpg,2"
    )
    (tmp_path / "list_bbox_celeba.csv").write_text(
        "image_id,x_1,y_1,width,height\n000001.jpg,1,1,1,1"
    )
    assert rows_of(tmp_path) == ROWS
    assert "box_classes" not in listing_of(tmp_path).catalog.names


def test_lists_that_lack_a_row(tree):
    (tree / "Anno/identity_CelebA.txt").write_text("000001.jpg 1\n")
    assert listing_of(tree).problems == {1: "identity_CelebA.txt has no row for it"}
    (tree / "Eval/list_eval_partition.txt").write_text("000001.jpg 0\n")
    with pytest.raises(UsageError, match=r"no row for '000002\.jpg'"):
        listing_of(tree)
