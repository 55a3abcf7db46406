"""Images that are not where their label file says: spread, moved, or named on another machine."""

import shutil
from contextlib import suppress
from dataclasses import replace

import pytest

from beam_pipeline import JobError, UsageError
from beam_pipeline.core.errors import Rejected
from beam_pipeline.job import Config, LabelOptions, Row, ShardOptions, SourceInfo, convert
from beam_pipeline.storage.image_files import read_listed_file
from beam_pipeline.storage.local import LocalStore
from tests.support.archives import dataset, files_of, pack
from tests.support.making import cli, examples, listing_of, write_images
from tests.support.stores import upload
from tests.support.trees import coco_of, reading_of, write_tree


def table(*names):
    return "file,label\n" + "".join(f"{name},{'xy'[i % 2]}\n" for i, name in enumerate(names))


def files_in(top, source, **options):
    """Each row's file below `top`, or None if there is none, or the reason for rejecting it."""
    rows = listing_of(source, **options)
    (paths,) = rows.catalog.media_paths(rows)[:1]

    def read(path):
        with suppress(Rejected):
            return read_listed_file(path, may_substitute=True)[0].removeprefix(f"{top}/")

    return [rows.problems.get(i) or read(path) for i, path in enumerate(paths)]


def found(top, names, files, *images):
    write_tree(top, files, {"labels.csv": table(*names)})
    return files_in(top, top / "labels.csv", images=[top / one for one in images] or None)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize(
    ("listed", "file"),
    [
        (r"C:\Users\me\pets\{}.jpg", "photos/{}.jpg"),
        (r"\\server\share\photos\{}.jpg", "photos/{}.jpg"),
        ("/content/drive/pets/cat/{}.jpg", "photos/cat/{}.jpg"),
        ("../../elsewhere/{}.jpg", "photos/{}.jpg"),
        ("pets_v1/cat/{}.jpg", "photos/pets_v2/cat/{}.jpg"),
        ("old/{}.jpg", "photos/new/{}.jpg"),
        ("/old/{}.jpeg", "photos/{}.png"),
        ("/old/e\u0301/{}\xe9.jpg", "photos/\xe9/{}e\u0301.jpg"),
        ("https://example.com/a/my%20{}.jpg?size=large", "photos/my {}.jpg"),
        ("/data/local-files/?d=my%20pets/{}.jpg", "photos/my pets/{}.jpg"),
        ("/data/upload/3/0a1b2c3d-{}.jpg", "photos/0a1b2c3d-{}.jpg"),
        ("/data/upload/3/0a1b2c3d-{}.jpg", "photos/{}.jpg"),
        (r"images\1/{}.jpg", "photos/{}.jpg"),
    ],
)
def test_paths_from_elsewhere(tmp_path, listed, file, given):
    names, files = ([form.format(stem) for stem in "abc"] for form in (listed, file))
    assert found(tmp_path, names, files, *["photos"] * given) == files


def test_the_longest_ending_decides(tmp_path):
    files = [f"new/{split}/{kind}/1.jpg" for split in ("train", "val") for kind in ("cat", "dog")]
    assert found(tmp_path, [name.replace("new", "D:/old") for name in files], files) == files


def test_an_upload_is_the_file_with_its_prefix_if_there_is_one(tmp_path):
    names = ["/data/upload/3/0a1b2c3d-a.jpg", "/data/upload/4/99999999-b.jpg"]
    files = ["shots/0a1b2c3d-a.jpg", "shots/b.jpg", "shots/a.jpg"]
    assert found(tmp_path, names, files) == files[:2]


@pytest.mark.parametrize("images", [(), (".",), ("north", "south")])
@pytest.mark.parametrize("extension", [".jpg", ""])
def test_images_in_several_folders(tmp_path, images, extension):
    files = ["north/a.jpg", "south/b.jpg", "north/c.jpg", "south/d.jpg"]
    names = [stem + extension for stem in "abcd"]
    assert found(tmp_path, names, files, *images) == files


def test_a_small_last_part_that_the_sample_misses(tmp_path):
    files = [f"part{1 + (i == 1)}/{i}.jpg" for i in range(40)]
    assert found(tmp_path, [f"{i}.jpg" for i in range(40)], files) == files


def test_images_beside_the_folder_of_labels(tmp_path):
    files = ["a/1.jpg", "b/2.jpg"]
    write_tree(tmp_path, files, {"annotations/all.json": coco_of("1.jpg", "2.jpg")})
    assert files_in(tmp_path, tmp_path / "annotations/all.json") == files


def test_a_list_of_one_split_whose_images_lie_deep_below(tmp_path):
    files = ["Data/CLS/val/a.JPEG", "Data/CLS/test/a.JPEG"]
    write_tree(tmp_path, files, {"val_solution.csv": "ImageId,label\na,cat\n"})
    assert files_in(tmp_path, tmp_path / "val_solution.csv") == files[:1]


def test_another_dataset_beside_the_source_is_not_searched(tmp_path):
    write_tree(tmp_path, ["other/shots/1.jpg"], {"mine/labels.csv": table("1.jpg")})
    with pytest.raises(UsageError, match="Cannot find the images"):
        listing_of(tmp_path / "mine/labels.csv")


@pytest.mark.parametrize(
    ("names", "files", "expected"),
    [
        # A neighbouring class, whether it is listed or not.
        ("cat/1 cat/2 dog/1", "cat/2 dog/1", "- cat/2 dog/1"),
        ("cat/1 cat/2", "cat/2 dog/1", "- cat/2"),
        ("/z/cat/1 /z/cat/2 /z/dog/1", "y/cat/2 y/dog/1", "- y/cat/2 y/dog/1"),
        ("/z/cat/1 /z/dog/2", "y/dog/1 y/dog/2", "- y/dog/2"),
        ("/z/cat/1 /z/cat/2", "y/cat/2 y/dog/1", "- y/cat/2"),
        ("cat/1 dog/2", "1 dog/2", "- dog/2"),
        # Another split, masks, and a second copy of all the images.
        ("/z/train/1 /z/val/2", "test/1 validation/2", "- validation/2"),
        ("1 2", "images/1 masks/2", "images/1 -"),
        ("/z/1 /z/2", "photos/1 photos_gt/1 photos_gt/2", "photos/1 -"),
        ("1 2 3", "images/1 images/2 small/1 small/3", "images/1 images/2 -"),
        ("1 2 3", "images/1 images/2 small/1 small/3 tiny/1 tiny/3", "images/1 images/2 -"),
        ("1 2 3", "images/1 images/2 small/1 small/3 more/3", "images/1 images/2 more/3"),
    ],
)
def test_a_missing_image_is_not_served_by_its_namesake(tmp_path, names, files, expected):
    def paths(text):
        return [None if stem == "-" else f"{stem}.jpg" for stem in text.split()]

    assert found(tmp_path, paths(names), paths(files)) == paths(expected)


@pytest.mark.parametrize(
    ("names", "files"),
    [
        (["cat/1.jpg", "dog/2.jpg"], ["bird/1.jpg", "bird/2.jpg"]),
        (["cat/1.jpg"], ["cat/7.jpg", "dog/1.jpg"]),
        (["x/1.jpg"], ["dog/1.jpg"]),  # x is a class
        (["/z/1.jpg"], ["masks/1.png"]),
    ],
)
def test_namesakes_alone_are_no_images(tmp_path, names, files):
    with pytest.raises(UsageError, match="Cannot find the images"):
        found(tmp_path, names, files)


def test_masks_in_a_folder_of_any_name_are_known_by_their_other_files(tmp_path):
    files = ["a/1.jpg", "b/3.jpg", "drawn/1.png", "drawn/2.png", "drawn/3.png"]
    names = ["1.jpg", "2.jpg", "3.jpg"]
    assert found(tmp_path, names, files) == ["a/1.jpg", None, "b/3.jpg"]
    with pytest.raises(UsageError, match=r"could be those in .*/a, .*/drawn\."):
        found(tmp_path, ["/z/1", "/z/2", "/z/3"], files)


def test_masks_that_lie_nearer_than_their_images(tmp_path):
    files = ["set/a/1.jpg", "set/b/2.jpg", "masks/1.png", "masks/2.png"]
    assert found(tmp_path, ["1", "2"], files) == files[:2]
    # Where there are no other images, the folder only happens to have such a name.
    files = ["seg_train/1.jpg", "seg_train/2.jpg"]
    assert found(tmp_path / "other", ["1.jpg", "2.jpg"], files) == files


def test_a_class_may_be_named_like_masks(tmp_path):
    files = ["set/with_mask/1.jpg", "set/bare/2.jpg"]
    write_tree(tmp_path, files, {"labels.csv": "file,label\n1.jpg,with_mask\n2.jpg,bare\n"})
    assert files_in(tmp_path, tmp_path / "labels.csv") == files


def test_the_part_that_the_option_leaves_out_is_named(tmp_path, warnings):
    files = ["part1/1.jpg", "part2/2.jpg"]
    assert found(tmp_path, ["1.jpg", "2.jpg"], files, "part1") == [files[0], None]
    assert warnings[0].endswith(f"add --images {tmp_path}/part2")


def test_the_list_of_one_split_gets_no_image_of_another(tmp_path):
    write_tree(tmp_path, ["train/1.jpg", "test/2.jpg"], {"train.csv": table("1.jpg", "2.jpg")})
    assert files_in(tmp_path, tmp_path / "train.csv") == ["train/1.jpg", None]
    source = (tmp_path / "train.csv").rename(tmp_path / "all.csv")
    assert files_in(tmp_path, source) == ["train/1.jpg", "test/2.jpg"]


def numbered(folder, numbers):
    return [f"{folder}{number}.jpg" for number in numbers]


def of_another_split(file):
    return f"the only such file, {file}, seems to be another split's"


def table_of_splits(**numbers):
    rows = (f"{n}.jpg,{'xy'[n % 2]},{split}\n" for split, own in numbers.items() for n in own)
    return {"labels.csv": "file,label,split\n" + "".join(rows)}


@pytest.mark.parametrize(("folder", "images"), [("train", ()), ("train", (".",)), ("shots", ())])
def test_a_stray_name_in_another_splits_folder_is_rejected(tmp_path, folder, images, warnings):
    train, names = numbered(f"{folder}/", range(1, 20)), numbered("", range(20))
    files = [*train, "test/0.jpg", "test/30.jpg"]
    assert found(tmp_path, names, files, *images) == [of_another_split("test/0.jpg"), *train]
    assert warnings[0].endswith(f"give --images {tmp_path}/{folder}")
    assert found(tmp_path, names, files, folder, "test") == ["test/0.jpg", *train]


def test_splits_with_a_name_in_common_are_not_merged(tmp_path, warnings):
    train = numbered("train_images/", range(4))
    files = [*train, *numbered("test_images/", (3, 4, 5))]
    assert found(tmp_path, numbered("", range(6)), files) == [
        *train[:3],
        "the file could be any of test_images/3.jpg, train_images/3.jpg",
        *map(of_another_split, files[-2:]),
    ]
    assert warnings[0].endswith(f"give --images {tmp_path}/train_images")


@pytest.mark.parametrize("train", [(0,), (0, 2, 3)])
def test_a_test_folder_with_all_the_names_does_not_win(tmp_path, train):
    files = [*numbered("train/", train), *numbered("test/", range(4))]
    with pytest.raises(UsageError, match=r"Choose with --images \S*/test or --images \S*/train\."):
        found(tmp_path, numbered("", range(4)), files)


def test_a_rows_split_picks_its_folder(tmp_path):
    files = [*numbered("train/", (0, 1, 4, 5)), *numbered("test/", range(5))]
    write_tree(tmp_path, files, table_of_splits(train=(0, 1, 2), test=(3, 4), val=(5,)))
    assert files_in(tmp_path, tmp_path / "labels.csv") == [
        *("train/0.jpg", "train/1.jpg", of_another_split("test/2.jpg")),
        *("test/3.jpg", "test/4.jpg", "train/5.jpg"),
    ]


@pytest.mark.parametrize("images", [(), ("train", "test")])
def test_one_name_for_a_file_in_each_split_needs_its_folder(tmp_path, images):
    files = [*numbered("train/", range(3)), *numbered("test/", range(2))]
    write_tree(tmp_path, files, table_of_splits(train=range(3), test=range(2)))
    with pytest.raises(UsageError, match=r"No option .* into its path, as in '(train|test)/0.jpg'"):
        listing_of(tmp_path / "labels.csv", images=[tmp_path / one for one in images] or None)


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["0.jpg"], r"same listed names are in each of \S*/cats, \S*/dogs\. Give only one"),
        (["D:/cat/0.jpg", "D:/dog/0.jpg"], "No option tells them apart. Name the folders as"),
    ],
)
def test_the_same_names_in_several_given_folders(tmp_path, names, message):
    with pytest.raises(UsageError, match=message):
        found(tmp_path, names, ["cats/0.jpg", "dogs/0.jpg"], "cats", "dogs")


def test_spread_images_whose_masks_have_their_names(tmp_path):
    files = ["a/1.png", "b/2.png", "drawn/1.png", "drawn/2.png"]
    write_tree(tmp_path, files, {"labels.csv": table("1.png", "2.png")})
    options = {"masks": tmp_path / "drawn", "mask_values": "#000000=all"}
    assert files_in(tmp_path, tmp_path / "labels.csv", **options) == files[:2]


def test_the_folder_of_masks_gives_no_image(tmp_path):
    files = ["a/1.jpg", "b/2.jpg", "drawn/1.png", "drawn/2.png", "drawn/3.png"]
    write_tree(tmp_path, files, {"labels.csv": table("/z/1.jpg", "/z/2.jpg", "/z/3.png")})
    options = {"masks": tmp_path / "drawn", "mask_values": "#000000=all"}
    assert files_in(tmp_path, tmp_path / "labels.csv", **options) == [*files[:2], None]


@pytest.mark.parametrize("images", [(), ("a", "b")])
def test_a_name_that_fits_several_files_is_rejected(tmp_path, images):
    files = ["a/1.jpg", "b/2.jpg", "a/3.jpg", "b/3.jpg", "a/4.png", "b/4.jpg"]
    assert found(tmp_path, [f"{i}.jpg" for i in (1, 2, 3, 4)], files, *images) == [
        *files[:2],
        "the file could be any of a/3.jpg, b/3.jpg",
        "b/4.jpg",
    ]


def test_a_file_that_fits_several_names_is_given_to_none(tmp_path):
    names = ["cat/1.jpg", "dog/1.jpg", "dog/2.jpg", "./dog/2.jpg"]
    reason = "the file 1.jpg could be that of any of cat/1.jpg, dog/1.jpg"
    files = found(tmp_path, names, ["flat/1.jpg", "flat/2.jpg"], "flat")
    assert files == [reason, reason, "flat/2.jpg", "flat/2.jpg"]


def test_a_few_images_that_were_put_aside_stay_out(tmp_path, warnings):
    files = [*(f"images/{i}.jpg" for i in range(19)), "blurred/19.jpg"]
    assert found(tmp_path, [f"{i}.jpg" for i in range(20)], files) == [*files[:19], None]
    assert warnings[0].endswith(f"give --images {tmp_path}/images --images {tmp_path}/blurred")


def test_the_summary_says_how_the_images_were_found(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files = ["a/1.jpg", "a/2.jpg", "b/3.jpg", "c/4.jpg"]
    write_tree(tmp_path, files, {"labels.csv": table("/z/1.jpg", "/z/2.jpg", "3.jpg")})
    assert reading_of("labels.csv", images=["a", "b", "c"])[-3:] == [
        "The images are spread over 2 folders: 2 in a, 1 in b.",
        "2 images found by the ending of the listed path: '/z/1.jpg' is 'a/1.jpg'.",
        "No image is read from c.",
    ]


def test_an_ordinary_source_is_neither_walked_nor_looked_up_by_row(tmp_path, monkeypatch):
    names = [f"{i}.jpg" for i in range(100)]
    write_tree(tmp_path, [f"images/{name}" for name in names], {"labels.csv": table(*names)})
    touched = []
    info = LocalStore.info
    monkeypatch.setattr(LocalStore, "info", lambda *call: touched.append(call[1]) or info(*call))
    monkeypatch.delattr(LocalStore, "walk")
    listing_of(tmp_path / "labels.csv", images=tmp_path / "images")
    assert len([path for path in touched if path.startswith(f"{tmp_path}/images/")]) == 12


def test_a_source_of_ones_own_with_backslashes(tmp_path):
    class Own:
        def info(self):
            return SourceInfo(images=[str(tmp_path)])

        def rows(self):
            return [Row(r"cat\1.jpg"), Row(r"dog\1.jpg")]

    write_images(tmp_path, ["cat/1.jpg", "dog/1.jpg"])
    assert files_in(tmp_path, Own()) == ["cat/1.jpg", "dog/1.jpg"]


def test_a_folder_with_one_coco_file(tmp_path):
    files = ["north/1.jpg", "south/2.jpg", "spare/3.jpg"]
    write_tree(tmp_path, files, {"result.json": coco_of(r"..\upload\1.jpg", r"..\upload\2.jpg")})
    assert files_in(tmp_path, tmp_path) == files[:2]
    assert "Not used: spare." in reading_of(tmp_path)


def test_a_folder_for_each_split_of_a_tree(tmp_path):
    labels = {f"annotations/instances_{split}.json": coco_of("1.jpg") for split in ("train", "val")}
    top = write_tree(tmp_path / "top", [], labels)
    files = ["disk1/train/1.jpg", "disk2/val/1.jpg"]
    write_images(tmp_path, files)
    images = [tmp_path / "disk1/train", tmp_path / "disk2"]
    assert files_in(tmp_path, top, images=images) == files


def test_voc_with_several_folders_of_images(tmp_path):
    box = "<bndbox><xmin>1</xmin><ymin>1</ymin><xmax>5</xmax><ymax>5</ymax></bndbox>"
    xml = f"<annotation><object><name>cat</name>{box}</object></annotation>"
    files = ["a/1.jpg", "b/2.jpg"]
    write_tree(tmp_path, files, {"voc/1.xml": xml, "voc/2.xml": xml})
    assert files_in(tmp_path, tmp_path / "voc", images=[tmp_path / "a", tmp_path / "b"]) == files


def test_an_imagefolder_whose_images_lie_elsewhere(tmp_path):
    metadata = {
        f"set/{split}/metadata.csv": "file_name,label\n1.jpg,a" for split in ("test", "train")
    }
    files = ["disk/test/1.jpg", "disk/train/1.jpg"]
    write_tree(tmp_path, files, metadata)
    assert files_in(tmp_path, tmp_path / "set", images=tmp_path / "disk") == files


def test_the_code_page_is_inferred_from_paths_of_another_machine(tmp_path):
    text = table("C:/z/кошка.jpg", "C:/z/b.jpg").encode("cp1251")
    write_tree(tmp_path, ["shots/кошка.jpg", "shots/b.jpg"], {"labels.csv": text})
    assert files_in(tmp_path, tmp_path / "labels.csv") == ["shots/кошка.jpg", "shots/b.jpg"]


@pytest.mark.parametrize(
    ("images", "message"),
    [([], "is an empty list"), (["a", "b"], "b is not a folder"), (["a", "c"], "have none of")],
)
def test_wrong_folders(tmp_path, images, message):
    write_tree(tmp_path, ["a/2.jpg", "c/3.jpg"], {"labels.csv": table("1.jpg")})
    with pytest.raises(UsageError, match=message):
        listing_of(tmp_path / "labels.csv", images=[tmp_path / name for name in images])


def test_a_later_folder_overrides_one_that_does_not_exist(tmp_path):
    assert found(tmp_path, ["1.jpg"], ["a/1.jpg"], "default", "a") == ["a/1.jpg"]
    with pytest.raises(UsageError, match="default is not a folder"):
        found(tmp_path, ["1.jpg", "2.jpg"], [], "default", "a")


NAMES = [f"{i}.jpg" for i in range(8)]


def spread_copy(merged, top):
    """Deals the images of a source out to two folders."""
    shutil.copytree(merged, top)
    for i, file in enumerate(sorted((top / "images").iterdir())):
        (top / f"part{i % 2}").mkdir(exist_ok=True)
        file.rename(top / f"part{i % 2}" / file.name)
    return top


@pytest.fixture
def merged(tmp_path):
    files = {"labels.csv": table(*NAMES), "ids.txt": "".join(f"{n} {n[0]}\n" for n in NAMES)}
    return write_tree(tmp_path / "merged", [f"images/{name}" for name in NAMES], files)


@pytest.mark.slow
def test_spread_images_give_the_merged_folders_dataset_and_can_update_it(tmp_path, merged):
    shutil.copy(merged / "images/0.jpg", merged / "images/5.jpg")
    top = spread_copy(merged, tmp_path / "spread")
    settings = {"shards": ShardOptions(split="train=75%,test=25%"), "drop_duplicates": True}
    labels = LabelOptions(identity=merged / "ids.txt")
    convert(Config(merged / "labels.csv", tmp_path / "one", labels=labels, workers=1, **settings))
    images = [top / "part0", pack(tmp_path / "part1.tar.gz", files_of(top / "part1", "shots/"))]
    config = Config(
        top / "labels.csv",
        tmp_path / "two",
        labels=replace(labels, images=images),
        workers=1,
        **settings,
    )
    convert(config)
    assert dataset(tmp_path / "two") == dataset(tmp_path / "one")

    # The dataset of the merged folder is repaired and extended from the spread one.
    config = replace(config, output=tmp_path / "one", labels=labels)
    next(config.output.glob("train-*")).write_bytes(b"damaged")
    convert(replace(config, repair=True))
    assert dataset(tmp_path / "one") == dataset(tmp_path / "two")
    write_tree(top, [], {"labels.csv": table(*NAMES, "8.png")})
    write_images(top, ["part2/8.png"])
    (merged / "ids.txt").write_text((merged / "ids.txt").read_text() + "8.png 8\n")
    convert(replace(config, append=True))
    stored = sorted(example["filename"][0].decode() for example in examples(config.output))
    assert stored == [*NAMES[:5], *NAMES[6:], "8.png"]


@pytest.mark.slow
def test_a_stopped_job_goes_on_after_its_images_have_been_spread(tmp_path, merged):
    broken, valid = merged / "images/3.jpg", (merged / "images/3.jpg").read_bytes()
    broken.write_bytes(b"broken")
    shards = ShardOptions(num_shards=4)
    config = Config(merged / "labels.csv", tmp_path / "out", shards=shards, workers=1)
    with pytest.raises(JobError, match="--max-bad"):
        convert(config)
    broken.write_bytes(valid)
    top = spread_copy(merged, tmp_path / "spread")
    convert(replace(config, source=top / "labels.csv"))
    stored = {one["filename"][0].decode(): one["image"][0] for one in examples(config.output)}
    assert stored == files_of(merged / "images")


@pytest.mark.slow
def test_the_option_is_repeated_with_a_store_and_a_disk(tmp_path, merged, remote):
    top = spread_copy(merged, tmp_path / "spread")
    upload(top, remote)
    images = ["--images", top / "part0", "--images", f"{remote}/part1"]
    cli("convert", merged / "labels.csv", tmp_path / "out", *images, "--workers", 1)
    stored = {one["filename"][0].decode(): one["image"][0] for one in examples(tmp_path / "out")}
    assert stored == files_of(merged / "images")
    rows = listing_of(f"{remote}/labels.csv")
    assert rows.catalog.media_paths(rows) == [[f"{remote}/part{i % 2}/{i}.jpg" for i in range(8)]]
