"""--append on a folder of classes."""

import json
import os
import shutil

import pytest

from beam_pipeline import reader
from tests.support.faults import run
from tests.support.growing import SPLIT, Pets, elements
from tests.support.making import contents, encoded, examples, inodes, picture, write_images
from tests.support.outputs import flip


@pytest.mark.slow
def test_old_records_stay_and_new_ones_fill_the_shares(pets):
    import tensorflow_datasets as tfds

    before, files = pets.records(), inodes(pets.out)
    pets.add("ant", 12)
    pets.add("dog", 8, size=(30, 30))
    assert "Added 20 records" in pets.append()
    after = pets.records()
    assert before.items() <= after.items() and files.items() <= inodes(pets.out).items()
    assert sorted(number for _, _, number in after.values()) == list(range(60))
    assert pets.manifest.classes == ("cat", "dog", "ant")
    shares = {"cat": (15, 5), "dog": (21, 7), "ant": (9, 3)}
    assert {c: (pets.balance()["train", c], pets.balance()["test", c]) for c in shares} == shares
    assert pets.manifest.splits["test"].label_counts == {"cat": 5, "dog": 7, "ant": 3}
    assert pets.manifest.image_shape == (None, None, 3)
    assert len(examples(pets.out, "train-*")) == len(list(reader.load(pets.out))) == 45
    builder = tfds.builder_from_directory(pets.out)
    assert len(list(builder.as_dataset(split="train"))) == 45
    assert builder.info.features["label"].names == ["cat", "dog", "ant"]
    assert "OK: 60 records" in run("verify", pets.out, "--decode")

    written = contents(pets.out)
    assert "up to date" in pets.append() and "up to date" in pets.convert(*SPLIT)
    assert contents(pets.out) == written
    pets.add("cat", 1)
    assert "Add them with --append" in pets.convert(*SPLIT, status=2)
    assert "train: 1 row" in pets.append("--dry-run") and contents(pets.out) == written


def test_a_source_of_only_new_rows_and_a_first_run(tmp_path):
    pets = Pets(tmp_path)
    pets.add("dog", 4)
    pets.add("owl", 4)
    assert "Wrote 8 records" in pets.append("--compression", "gzip")
    shutil.rmtree(pets.source)
    pets.add("cat", 1)
    pets.add("owl", 1)
    assert "It keeps 8 other records" in pets.append("--compression", "gzip")
    found = {one["filename"][0]: one["label"][0] for one in examples(pets.out)}
    assert (len(found), found[b"cat/9.jpg"], found[b"owl/10.jpg"]) == (10, 2, 1)


def test_what_has_changed_is_refused(pets):
    written = contents(pets.out)
    pets.add("cat", 2)
    for options, message in (
        (("--height", 8, "--width", 8), "height was not set, and is now 8"),
        (("--compression", "gzip"), "compression was none"),
        (("--layout", "imagenet"), "other settings"),
        (("--overwrite",), "not both"),
    ):
        assert message in pets.append(*options, status=2)
    (pets.source / "cat/3.jpg").write_bytes(encoded(picture(99)))
    assert "The image has changed for 1 name" in (said := pets.append(status=2))
    assert "cat/3.jpg" in said and "--sync" in said and contents(pets.out) == written


def test_a_changed_label_is_refused_and_a_moved_source_is_not(tmp_path):
    pets, names = Pets(tmp_path), [f"{n}.jpg" for n in range(8)]
    table = write_images(pets.source, names) / "labels.csv"

    def write(labels):
        rows = "".join(f"{name},{label}\n" for name, label in zip(names, labels, strict=False))
        table.write_text(f"file,label\n{rows}")

    write("ababab")
    pets.convert(source=table)
    table = shutil.copytree(pets.source, tmp_path / "moved", copy_function=shutil.copy) / table.name
    write("aaababab")
    assert "label has changed for 1 name" in pets.append(source=table, status=2)
    write("abababab")
    (table.parent / "0.jpg").unlink()
    said = pets.append(source=table)
    assert "Added 2 records" in said and "1 cannot be read now" in said


@pytest.mark.slow
def test_a_rejected_row_is_added_once_it_is_mended(pets):
    pets.add("cat", 2)
    (pets.source / "cat/41.jpg").write_bytes(b"broken")
    assert "Rejected: 1" in pets.append("--max-bad", 1)
    assert "up to date" in pets.append()
    (pets.source / "cat/41.jpg").write_bytes(encoded(picture(41)))
    assert "Rejected: 0" in pets.append()
    assert len(pets.records()) == 42 and (pets.out / "rejected.jsonl").read_text() == ""
    assert "up to date" in pets.append()


@pytest.mark.slow
@pytest.mark.parametrize("loss", ["shards", "manifest.json", "ledger.bin", "receipts.jsonl"])
def test_repair_sees_the_whole(pets, loss):
    pets.add("ant", 8)
    pets.append()
    written = contents(pets.out, ["receipts.jsonl"])
    if loss == "shards":
        flip(pets.out / "train-00000-of-00001.tfrecord", 100)
        (pets.out / "test-00001-of-00001.tfrecord").unlink()
    else:
        (pets.out / loss).unlink()
    if loss != "manifest.json":
        run("verify", pets.out, status=1)
    assert "Renewed" in pets.convert(*SPLIT, "--repair")
    assert contents(pets.out, ["receipts.jsonl"]) == written
    assert "up to date" in pets.append()


def test_a_shard_that_the_source_cannot_give_is_named(pets):
    shutil.rmtree(pets.source)
    pets.add("cat", 2)
    pets.add("dog", 2)
    (pets.out / "test-00000-of-00001.tfrecord").unlink()
    assert "test-00000-of-00001.tfrecord. This source lacks" in pets.append(status=2)


def test_an_unlabelled_split_whose_names_repeat_those_of_train(tmp_path):
    pets = Pets(tmp_path)
    table = write_images(pets.source, ["0.jpg", "1.jpg", "2.jpg", "3.jpg"]) / "train.csv"
    table.write_text("file,label\n0.jpg,a\n1.jpg,b\n2.jpg,a\n")
    pets.convert(source=table)
    test = write_images(tmp_path / "more", ["0.jpg", "3.jpg"], height=20)
    assert "a split of their own" in pets.append(source=test, status=2)
    assert "unlabelled" in pets.append("--split", "test=100%", source=test)
    assert [int(one["label"]) for one in elements(pets.out, "test")] == [-1, -1]
    assert pets.manifest.splits["test"].is_unlabelled and pets.manifest.format_version == 2
    assert "up to date" in pets.append("--split", "test=100%", source=test)
    write_images(test, ["0.jpg"], height=22)
    assert "image has changed" in pets.append("--split", "test=100%", source=test, status=2)
    os.utime(pets.source / "0.jpg")
    table.write_text(f"{table.read_text()}3.jpg,b\n")
    assert "Added 1 record" in pets.append(source=table)
    assert "up to date" in pets.append(source=table)
    run("extract", pets.out, tmp_path / "files", "--split", "test")
    lines = (tmp_path / "files/labels.jsonl").read_text().splitlines()
    assert [json.loads(line).get("label") for line in lines] == [None, None]


def test_overwrite_says_what_it_changes(pets):
    before = pets.records()
    pets.add("ant", 12)
    assert "give --append" in pets.convert(*SPLIT, status=2)
    said = pets.convert(*SPLIT, "--overwrite")
    moved = sum(split != pets.records()[name][0] for name, (split, _, _) in before.items())
    assert moved and f"{moved} of 40 known rows change split" in said
    assert "cat (0 to 1), dog (1 to 2)" in said and "--append" in said


def test_identical_pictures(tmp_path):
    pets = Pets(tmp_path)
    for name in ("train/cat", "train/dog", "test/cat", "test/dog"):
        pets.add(name, 2)
    shutil.copy(pets.source / "train/cat/1.jpg", pets.source / "test/cat/copy.jpg")
    said = pets.convert()
    assert "1 image identical in two splits" in said and "'test/cat/copy.jpg' (test)" in said
    assert "two splits" not in pets.convert("--drop-duplicates", "--overwrite", "--max-bad", 0)
    (row,) = map(json.loads, (pets.out / "rejected.jsonl").read_text().splitlines())
    assert row["filename"] == "train/cat/1.jpg"
    assert row["reason"] == "it is identical to test/cat/copy.jpg"
    assert "up to date" in pets.append()
    shutil.copy(pets.source / "train/dog/3.jpg", pets.source / "test/dog/copy.jpg")
    pets.add("test/dog", 1)
    assert "Added 1 record" in pets.append("--max-bad", 0) and pets.manifest.num_rejected == 2


def test_a_picture_that_comes_again_under_another_name_is_warned_of(pets):
    shutil.copy(pets.source / "cat/1.jpg", pets.source / "dog/1.jpg")
    assert "1 image added again under another name" in pets.append()


def test_a_duplicate_is_dropped_once(pets):
    shutil.copy(pets.source / "cat/1.jpg", pets.source / "dog/1.jpg")
    pets.convert(*SPLIT, "--drop-duplicates", "--overwrite")
    pets.add("cat", 1)
    assert "gains 1" in pets.append() and pets.manifest.num_rejected == 1


@pytest.mark.parametrize("lost", ["rejected.jsonl", "offsets.bin", "ledger.bin", "features.json"])
def test_an_append_without_new_rows_restores_a_lost_file(pets, lost):
    before = (pets.out / lost).read_bytes()
    (pets.out / lost).unlink()
    assert "up to date" not in pets.append()
    assert (pets.out / lost).read_bytes() == before
    assert "up to date" in pets.append()
