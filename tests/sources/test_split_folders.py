"""The top folders of WIDER FACE, COCO and CelebA."""

import pytest

from beam_pipeline import UsageError
from beam_pipeline.storage import store_for
from tests.support.making import listing_of, write_images
from tests.support.trees import coco_of, reading_of, write_tree

WIDER = {
    f"wider_face_split/wider_face_{split}_bbx_gt.txt": f"0--Parade/{split}.jpg\n0\n"
    for split in ("train", "val")
}
FACES = [f"WIDER_{split}/images/0--Parade/{split}.jpg" for split in ("train", "val")]
COCO = {f"annotations/instances_{split}2017.json": coco_of("1.jpg") for split in ("train", "val")}
PHOTOS = ["images/train2017/1.jpg", "images/val2017/1.jpg"]
CELEBA = {"Anno/list_attr_celeba.txt": "2\nBald Young\n1.jpg -1 1\n2.jpg 1 1\n"}
ALIGNED = ["Img/img_align_celeba/1.jpg", "Img/img_align_celeba/2.jpg"]


def found(top, images):
    listing = listing_of(top, images=images)
    return [f"{listing.catalog.images}/{name}" for name in listing.image_names()]


@pytest.mark.parametrize("apart", [False, True])
@pytest.mark.parametrize(
    ("files", "pictures", "images"),
    [
        *((WIDER, FACES, images) for images in ("", "WIDER_val", "WIDER_val/images")),
        *((COCO, PHOTOS, images) for images in ("", "images", "images/val2017")),
        (CELEBA, ALIGNED, "Img/img_align_celeba"),
    ],
)
def test_images_may_name_any_folder_on_the_way(tmp_path, warnings, files, pictures, images, apart):
    top = write_tree(tmp_path / "top", [], files)
    root = write_images(tmp_path / "disk" if apart else top, pictures)
    below = [str(root / name) for name in pictures if name.startswith(images)]
    assert found(top, root / images) == below
    assert ["train" in text and "left out" in text for text in warnings] == [True] * (
        len(pictures) - len(below)
    )


@pytest.mark.parametrize("picture", ["val/1.jpg", "val/val/1.jpg"])
def test_names_that_start_with_their_splits_folder(tmp_path, picture):
    top = write_tree(tmp_path, [picture], {"annotations/instances_val.json": coco_of("val/1.jpg")})
    assert found(top, None) == found(top, top) == [f"{top}/{picture}"]


def test_images_in_a_folder_of_another_name(tmp_path, warnings):
    top = write_tree(tmp_path, ["faces/0--Parade/val.jpg"], WIDER)
    assert found(top, top / "faces") == [f"{top}/faces/0--Parade/val.jpg"]
    assert "wider_face_train_bbx_gt.txt is left out" in warnings[0]
    with pytest.raises(UsageError, match=r"WIDER FACE's lists, but no folder.*--images"):
        listing_of(top)
    with pytest.raises(UsageError, match="has none of the"):
        listing_of(top, images=top / "wider_face_split")


@pytest.mark.parametrize("source", ["", "wider_face_split/wider_face_val_bbx_gt.txt"])
@pytest.mark.parametrize("folder", ["WIDER_val/images", "faces"])
def test_a_partial_download(tmp_path, source, folder):
    entries = "".join(f"{i // 50}--Event/{i}.jpg\n0\n" for i in range(3000))
    files = {"wider_face_split/wider_face_val_bbx_gt.txt": entries}
    top = write_tree(tmp_path, [f"{folder}/0--Event/7.jpg"], files)
    assert found(top / source, top / folder)[7] == f"{top}/{folder}/0--Event/7.jpg"


@pytest.mark.parametrize(
    ("files", "pictures", "extra"),
    [
        (WIDER, FACES, "wider_face_split/wider_face_val.mat"),
        (COCO, PHOTOS, "annotations/captions_val2017.json"),
        (CELEBA, ALIGNED, "Anno/list_bbox_celeba.txt"),
    ],
)
def test_the_rest_of_a_tree_is_named_without_a_walk_of_its_images(
    tmp_path, monkeypatch, files, pictures, extra
):
    top = write_tree(tmp_path, [*pictures, "more/1.jpg"], {**files, extra: "x"})
    store = type(store_for(str(top)))
    walk = store.walk

    def walk_only_unused(self, folder, skip):
        assert folder == f"{top}/more"
        return walk(self, folder, skip)

    monkeypatch.setattr(store, "walk", walk_only_unused)
    assert sorted(reading_of(top)[-1].removeprefix("Not used: ")[:-1].split(", ")) == sorted(
        [extra, "more"]
    )
