"""--exclude, in a first conversion and in an update."""

import pytest

from tests.support.growing import SPLIT, Pets
from tests.support.making import contents, encoded, picture, write_images
from tests.support.syncing import Table, files_with, stored_records


def exclude(data, text, encoding="utf-8"):
    (data.top / "exclude.txt").write_bytes(text.encode(encoding))
    return "--exclude", data.top / "exclude.txt"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_first_conversion_leaves_the_rows_out(tmp_path, encoding):
    table = Table(tmp_path)
    (table.source / "n1.jpg").write_bytes(b"never read")
    options = exclude(table, "n1.jpg \r\n\r\nn2\r\n", encoding)
    assert "--exclude leaves out 2 rows" in table.convert(*options, "--split", "a=50%,b=50%")
    assert table.records().keys() == table.labels.keys() - {"n1.jpg", "n2.jpg"}
    assert [split.num_records for split in table.manifest.splits.values()] == [5, 5]
    assert not files_with(table.out, b"n1.jpg")
    assert "up to date" in table.convert(*options, "--split", "a=50%,b=50%")


def test_limit_and_duplicates_see_only_what_is_left(tmp_path):
    table = Table(tmp_path)
    (table.source / "n2.jpg").write_bytes((table.source / "n0.jpg").read_bytes())
    table.convert(*exclude(table, "n0.jpg"), "--drop-duplicates", "--limit", 3, "--no-shuffle")
    assert list(table.records()) == ["n1.jpg", "n2.jpg", "n3.jpg"]


def test_excluded_rows_stay_out_until_another_list_is_given(table):
    before = table.records()
    options = exclude(table, "n1.jpg\nn2.jpg\n")
    assert "Give --sync in place of --append" in table.append(*options, status=2)
    assert "removed 2 records" in table.convert("--sync", *options)
    assert table.records() == {k: v for k, v in before.items() if k not in ("n1.jpg", "n2.jpg")}
    assert not files_with(table.out, b"n1.jpg")
    for again in (("--sync", *options), ("--sync",), ("--append",)):
        assert "up to date" in table.convert(*again)
    del table.labels["n1.jpg"]
    assert "warning" not in table.convert("--sync", *options)
    assert "brings back 1 row: n2.jpg" in table.convert("--sync", *exclude(table, ""))
    assert table.records()["n2.jpg"][2] == 12


def test_a_list_that_only_names_a_new_row_is_remembered(table):
    (table.source / "new.jpg").write_bytes(encoded(picture(50)))
    table.labels["new.jpg"] = "cat"
    table.append(*exclude(table, "new.jpg"))
    assert "up to date" in table.append()


def test_a_record_that_the_source_lacks_is_removed_by_name(table):
    del table.labels["n3.jpg"]
    table.convert("--sync", *exclude(table, "n3.jpg"))
    assert table.records().keys() == table.labels.keys()


def test_names_of_no_row(table):
    said = table.convert("--sync", *exclude(table, "/photos/n3.jpg"), status=2)
    assert "names no row" in said and "such as 'n0.jpg'" in said
    assert "1 name of no row: n33.jpg" in table.convert(
        "--sync", *exclude(table, "n3.jpg\nn33.jpg")
    )


def test_a_renamed_file_must_be_listed_under_its_new_name(table):
    (table.source / "n3.jpg").rename(table.source / "moved.jpg")
    table.labels["moved.jpg"] = table.labels.pop("n3.jpg")
    assert "another name: moved.jpg" in table.convert("--sync", *exclude(table, "n3.jpg"), status=2)
    table.convert("--sync", *exclude(table, "n3.jpg\nmoved.jpg"))
    assert len(table.records()) == 11


def test_a_line_can_be_confined_to_one_split(tmp_path):
    pets = Pets(tmp_path)
    names = [f"{split}/{kind}/1.jpg" for split in ("train", "test") for kind in ("cat", "dog")]
    write_images(pets.source, names)
    pets.convert()
    before = list(stored_records(pets.out))
    split, name = before[0]
    pets.convert("--sync", *exclude(pets, f"{name}\t{split}\n"))
    assert list(stored_records(pets.out)) == before[1:]
    assert "up to date" in pets.convert("--sync")


def test_a_path_from_windows_names_a_row(pets):
    pets.convert("--sync", *exclude(pets, "cat\\3.jpg"))
    assert pets.balance().total() == 39


def test_a_list_may_not_take_everything(table):
    before = contents(table.out)
    options = exclude(table, "\n".join(table.in_split("test")))
    assert "--exclude would empty the split 'test'" in table.convert("--sync", *options, status=2)
    options = exclude(table, "\n".join(table.labels))
    assert "leaves no row" in table.convert("--overwrite", *options, *SPLIT, status=2)
    assert contents(table.out) == before


def test_a_removed_image_does_not_return_under_another_name(table):
    options = exclude(table, "n1.jpg\n")
    table.convert("--sync", *options)
    before = table.records()
    (table.source / "n1.jpg").rename(table.source / "moved.jpg")
    table.labels["moved.jpg"] = table.labels.pop("n1.jpg")
    for again in (("--append",), ("--sync",), ("--sync", *options)):
        assert "--exclude has removed: moved.jpg" in table.convert(*again)
        assert table.records() == before
    table.convert("--sync", *exclude(table, "\n"))
    assert "moved.jpg" in table.records()


def test_a_dropped_copy_does_not_take_the_place_of_a_removed_image(tmp_path):
    table = Table(tmp_path)
    image = (table.source / "n0.jpg").read_bytes()
    (table.source / "n2.jpg").write_bytes(image)
    table.convert("--drop-duplicates")
    table.convert("--sync", *exclude(table, "n0.jpg"))
    assert len(table.records()) == 10 and not files_with(table.out, image)


def test_an_excluded_name_stays_out_in_another_spelling(tmp_path):
    table = Table(tmp_path)
    with_extensions = table.labels
    table.labels = {name.removesuffix(".jpg"): label for name, label in with_extensions.items()}
    table.convert(*exclude(table, "n3"))
    table.labels = with_extensions
    assert "up to date" in table.append()
    assert len(table.records()) == 11
