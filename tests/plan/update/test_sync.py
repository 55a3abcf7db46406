"""--sync and --delete: the dataset follows its source, and no row changes split."""

import shutil

import pytest

from tests.support.faults import run
from tests.support.growing import SPLIT
from tests.support.making import contents, encoded, inodes, picture
from tests.support.outputs import flip
from tests.support.syncing import (
    Table,
    checksums,
    features_by_name,
    files_with,
    stored_records,
    total_counts,
)

SHARDS = ("--records-per-shard", 5)


def assert_equals_a_first_conversion(data, source, *options):
    run("convert", source, data.top / "anew", "--workers", 1, "--overwrite", *options)
    assert features_by_name(data.out) == features_by_name(data.top / "anew")
    assert total_counts(data.out) == total_counts(data.top / "anew")
    run("verify", data.out)


def assert_a_second_run_does_nothing(data, *options):
    before = contents(data.out)
    assert "up to date" in data.convert("--sync", *options)
    assert contents(data.out) == before


@pytest.mark.slow
@pytest.mark.parametrize("options", [(), ("--compression", "gzip"), ("--index",)])
def test_a_corrected_label_rewrites_one_shard(tmp_path, options):
    table = Table(tmp_path)
    table.convert(*SPLIT, *SHARDS, *options)
    before, shards = stored_records(table.out), checksums(table.out)
    table.labels["n4.jpg"] = "dog"
    assert "Give --sync in place of --append" in table.append(*options, status=2)
    assert "Added 0, updated 1 and removed 0 records" in table.convert("--sync", *options)
    after = stored_records(table.out)
    assert list(after) == list(before)
    assert [name for (_, name), _ in after.items() - before.items()] == ["n4.jpg"]
    assert len(checksums(table.out).items() - shards.items()) == 1
    assert_equals_a_first_conversion(table, table.path, *options)
    assert_a_second_run_does_nothing(table, *options)


def test_a_new_class_and_a_new_image_leave_other_shards_alone(table):
    files = inodes(table.out)
    table.labels["n4.jpg"] = "bird"
    (table.source / "n5.jpg").write_bytes(encoded(picture(99)))
    records = table.records()
    table.convert("--sync")
    assert table.manifest.classes == ("cat", "dog", "bird")
    assert table.records() == records | {"n4.jpg": (records["n4.jpg"][0], 2, 4)}
    assert features_by_name(table.out)["n5.jpg"]["image"] == [encoded(picture(99))]
    assert 1 <= len(inodes(table.out).items() & files.items()) < len(files)


@pytest.mark.slow
@pytest.mark.parametrize("lost", [None, "ledger.bin", "receipts.jsonl", "manifest.json"])
def test_a_photo_that_moves_to_another_class_keeps_its_split_and_id(pets, lost):
    before = pets.records()
    [old] = [name for name in before if name.split(b"/")[-1] == b"3.jpg"]
    (pets.source / "cat/3.jpg").rename(pets.source / "dog/renamed.jpg")
    if lost:
        (pets.out / lost).unlink()
    assert "updates 1 record (1 moved or renamed)" in pets.convert("--sync")
    split, _, row_id = before.pop(old)
    assert list(pets.records().items() - before.items()) == [
        (old.replace(b"cat", b"dog").replace(b"3", b"renamed"), (split, 1, row_id))
    ]
    assert len(pets.records()) == 40
    assert_equals_a_first_conversion(pets, pets.source)
    assert_a_second_run_does_nothing(pets)


def test_images_that_swap_names_keep_their_splits(table):
    first, second = table.in_split("train")[0], table.in_split("test")[0]
    one, other = table.source / first, table.source / second
    images = one.read_bytes(), other.read_bytes()
    one.write_bytes(images[1])
    other.write_bytes(images[0])
    table.convert("--sync")
    records = stored_records(table.out)
    assert images[0] in records["train", second] and images[1] in records["test", first]


def test_rows_are_removed_only_with_delete(table):
    image = (table.source / "n7.jpg").read_bytes()
    before = stored_records(table.out)
    del table.labels["n7.jpg"]
    assert "keeps 1 other record, which --delete would remove" in table.convert("--sync")
    assert stored_records(table.out) == before
    table.convert("--sync", "--delete")
    assert stored_records(table.out) == {k: v for k, v in before.items() if k[1] != "n7.jpg"}
    assert not files_with(table.out, image) and not files_with(table.out, b"n7.jpg")
    assert_equals_a_first_conversion(table, table.path)
    assert_a_second_run_does_nothing(table, "--delete")


def test_the_id_of_a_removed_row_is_not_given_again(table):
    del table.labels["n11.jpg"]
    table.convert("--sync", "--delete")
    (table.source / "new.jpg").write_bytes(encoded(picture(50)))
    table.labels["new.jpg"] = "cat"
    table.convert("--sync")
    assert table.records()["new.jpg"][2] == 12


def test_delete_forgets_rejected_rows_and_flaws_too(tmp_path):
    table = Table(tmp_path)
    (table.source / "n1.jpg").write_bytes(b"broken")
    (table.source / "n2.jpg").rename(table.source / "n2.png")  # noted as a stand-in
    table.convert("--max-bad", 1)
    assert files_with(table.out, b"n1.jpg") and "receipts.jsonl" in files_with(table.out, b"n2.jpg")
    del table.labels["n1.jpg"], table.labels["n2.jpg"]
    table.convert("--sync", "--delete")
    assert not files_with(table.out, b"n1.jpg") and not files_with(table.out, b"n2.jpg")
    assert table.manifest.num_rejected == 0


def test_delete_stops_before_it_empties_a_split(table):
    for name in table.in_split("test"):
        del table.labels[name]
    before = contents(table.out)
    assert "would empty the split 'test'" in table.convert("--sync", "--delete", status=2)
    assert contents(table.out) == before


@pytest.mark.parametrize("options", [("--index",), ("--compression", "gzip")])
def test_a_shard_can_become_empty_and_be_repaired(tmp_path, options):
    table = Table(tmp_path)
    table.convert("--records-per-shard", 2, "--no-shuffle", *options)
    del table.labels["n0.jpg"], table.labels["n1.jpg"]
    table.labels["n2.jpg"] = "dog"
    table.convert("--sync", "--delete", *options)
    assert "OK: 10 records" in run("verify", table.out)
    whole = contents(table.out)
    for shard in sorted(table.out.glob("train-*"))[:2]:
        shard.unlink()
    table.convert("--sync", "--repair", *options)
    assert contents(table.out) == whole


def test_a_changed_row_that_is_unusable_changes_nothing(table):
    before = contents(table.out)
    table.labels["n4.jpg"] = ""
    assert "1 changed row cannot be used" in table.convert("--sync", "--max-bad", 5, status=2)
    table.labels["n4.jpg"] = "cat"
    (table.source / "n5.jpg").write_bytes(b"broken")
    assert "such as 'n5.jpg'" in table.convert("--sync", "--max-bad", 5, status=1)
    assert before.items() <= contents(table.out).items()
    (table.source / "n5.jpg").write_bytes(encoded(picture(77)))
    table.convert("--sync")
    assert_equals_a_first_conversion(table, table.path)


def test_damage_is_never_copied(table):
    for shard in table.out.glob("*.tfrecord"):
        flip(shard, -100)
    table.labels = dict.fromkeys(table.labels, "cat") | {"n0.jpg": "dog"}
    before = contents(table.out)
    for repair, status in (((), 1), (("--repair",), 2)):
        assert "shard that is damaged" in table.convert("--sync", *repair, status=status)
        assert before.items() <= contents(table.out).items()


def test_a_file_that_changes_after_a_sync_is_noticed(table):
    table.labels = {name: "dog" if n else "bird" for n, name in enumerate(table.labels)}
    table.convert("--sync")
    (table.source / "n1.jpg").write_bytes(encoded(picture(88)))
    assert "updates 1 record" in table.convert("--sync")


def test_a_dry_run_lists_the_changes(table):
    splits = {name: record[0] for name, record in table.records().items()}
    (table.source / "n0.jpg").rename(table.source / "moved.jpg")
    (table.source / "new.jpg").write_bytes(encoded(picture(50)))
    table.labels |= {"moved.jpg": "cat", "new.jpg": "dog", "n2.jpg": "dog"}
    del table.labels["n0.jpg"], table.labels["n1.jpg"]
    before = contents(table.out)
    said = table.convert("--sync", "--delete", "--dry-run")
    assert contents(table.out) == before
    table.convert("--sync", "--delete")
    assert sorted(said.partition("Changes:\n")[2].splitlines()[:-1]) == sorted(
        [
            f"  add     {table.records()['new.jpg'][0]}  new.jpg",
            f"  update  {splits['n0.jpg']}  n0.jpg -> moved.jpg",
            f"  update  {splits['n2.jpg']}  n2.jpg",
            f"  remove  {splits['n1.jpg']}  n1.jpg",
        ]
    )


@pytest.mark.parametrize("kind", ["zip", "gztar"])
def test_a_source_in_an_archive(pets, kind):
    (pets.source / "cat/3.jpg").rename(pets.source / "dog/3.jpg")
    (pets.source / "cat/4.jpg").unlink()
    archive = shutil.make_archive(pets.top / "pets", kind, pets.source)
    assert "updated 1 and removed 1" in pets.convert("--sync", "--delete", source=archive)
    assert_equals_a_first_conversion(pets, pets.source)


@pytest.fixture
def pool(table):
    """The table's dataset, with four more images in a split without labels."""
    names = [f"u{n}.jpg" for n in range(4)]
    for number, name in enumerate(names):
        (table.source / name).write_bytes(encoded(picture(60 + number)))
    (table.source / "pool.csv").write_text("file\n" + "\n".join(names))
    options = ("--label-type", "none", "--split", "pool=100%")
    table.append(*options, source=table.source / "pool.csv")
    return table


def test_a_split_gains_labels_where_it_lies(pool):
    pool.labels |= {f"u{n}.jpg": "dog" for n in range(4)}
    pool.convert("--sync")
    split = pool.manifest.splits["pool"]
    assert (split.is_unlabelled, split.label_counts) == (False, {"dog": 4})
    assert_equals_a_first_conversion(pool, pool.path)


def test_some_rows_with_first_labels_move_only_when_asked(pool):
    before = pool.records()
    pool.labels["u1.jpg"] = "dog"
    assert "as with --split train=100%" in pool.convert("--sync", status=2)
    pool.convert("--sync", "--split", "train=100%")
    assert pool.records() == before | {"u1.jpg": ("train", 1, before["u1.jpg"][2])}
    assert_a_second_run_does_nothing(pool)


def test_delete_spares_a_split_that_came_from_a_source_without_labels(pool):
    del pool.labels["n0.jpg"]
    pool.convert("--sync", "--delete")
    assert len(pool.in_split("pool")) == 4 and len(pool.records()) == 15
    options = ("--sync", "--delete", "--label-type", "none")
    assert "would empty" in pool.convert(*options, source=pool.source / "pool.csv", status=2)


def test_without_a_dataset_it_is_a_first_conversion(tmp_path):
    table = Table(tmp_path)
    assert "Wrote 12 records" in table.convert("--sync", "--delete")


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--delete"], "--delete needs --sync"), (["--sync", "--overwrite"], "not both")],
)
def test_options_that_do_not_go_together(table, options, message):
    assert message in table.convert(*options, status=2)
