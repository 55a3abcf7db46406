"""A row is not added twice because its name is written differently, nor taken for another."""

import unicodedata

import pyarrow as pa
import pytest
from pyarrow import parquet

from beam_pipeline.plan.update.name_spellings import series_of, spellings
from tests.support.faults import run
from tests.support.growing import SPLIT, Pets
from tests.support.making import contents, encoded, picture

COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))
SMALL = ("--height", 16, "--width", 16)
with_and_without_ledger = pytest.mark.parametrize("lost", [(), ("ledger.bin",)])


class Photos(Pets):
    def list(self, files, names=None):
        """Replaces the source by a table of `files`, each a name with the seed of its image."""
        self.source = self.top / f"in{self.count}"
        self.source.mkdir()
        self.count += 1
        for name, seed in files.items():
            kind = "PNG" if name.endswith(".png") else "JPEG"
            (self.source / name).write_bytes(encoded(picture(seed), kind))
        rows = [f"{name},{'ab'[at % 2]}\n" for at, name in enumerate(names or files)]
        (self.source / "labels.csv").write_text("image,label\n" + "".join(rows), "utf-8")
        self.source /= "labels.csv"

    def shard(self, *seeds_by_file, split="train"):
        """Replaces the source by Parquet files whose images have no names."""
        self.source = self.top / f"in{self.count}"
        self.source.mkdir()
        self.count += 1
        for number, seeds in enumerate(seeds_by_file):
            images = [{"bytes": encoded(picture(seed)), "path": None} for seed in seeds]
            table = pa.table({"image": images, "label": ["ab"[seed % 2] for seed in seeds]})
            name = f"{split}-{number:05}-of-{len(seeds_by_file):05}.parquet"
            parquet.write_table(table, self.source / name)

    def lose(self, names):
        for name in names:
            (self.out / name).unlink()

    def gain(self, *options):
        """Appends, checks that the old records stay, and returns the names of the new ones."""
        old, count = self.records(), self.manifest.num_records
        self.said = self.append(*options)
        new = self.records()
        assert old.items() <= new.items()
        assert self.manifest.num_records - count == len(new) - len(old)
        return sorted(name.decode() for name in new.keys() - old.keys())


@pytest.fixture
def photos(tmp_path):
    return Photos(tmp_path)


def numbered(pattern, count=4):
    return {pattern.format(seed): seed for seed in range(count)}


def test_spellings():
    assert spellings("cat/a.JPG") == ["cat/a.JPG", "cat/a"]
    assert spellings(f"{DECOMPOSED}.png") == [
        *(f"{DECOMPOSED}.png", f"{COMPOSED}.png"),
        *(DECOMPOSED, COMPOSED),
    ]
    assert spellings("1.2")[0] == "1.2"
    assert {"1.2.jpg", "1.2.PNG"} < set(spellings("1.2")) and "1" not in spellings("1.2")
    assert spellings("a.jpg.png") == ["a.jpg.png"]
    assert series_of("train-00001-of-00004-3fa8-17.jpg") == "train-"
    assert series_of("page-1-of-4.jpg") is None


@with_and_without_ledger
@pytest.mark.parametrize(("old", "new"), [(COMPOSED, DECOMPOSED), (DECOMPOSED, COMPOSED)])
def test_another_unicode_form_is_the_same_name(photos, old, new, lost):
    photos.list(numbered(old + "{}.jpg"))
    photos.convert(*SPLIT, *SMALL)
    photos.lose(lost)
    photos.list(numbered(new + "{}.jpg", 5))
    assert photos.gain(*SMALL) == [f"{new}4.jpg"]
    assert "names of 4 rows differently" in photos.said

    photos.list(numbered(new + "{}.jpg") | {f"{new}0.jpg": 9})
    assert "has changed for 1 name" in photos.append(*SMALL, status=2)


def test_a_respelled_row_repairs_its_shard(photos):
    photos.list(numbered(COMPOSED + "{}.jpg"))
    photos.convert(*SPLIT)
    (shard,) = photos.out.glob("train-*")
    whole = shard.read_bytes()
    shard.unlink()
    photos.list(numbered(DECOMPOSED + "{}.jpg"))
    photos.append("--repair")
    assert shard.read_bytes() == whole


@with_and_without_ledger
@pytest.mark.parametrize(("old", "new"), [("", ".jpg"), (".jpg", "")])
def test_an_extension_may_come_or_go(photos, old, new, lost):
    photos.list(numbered("ISIC_{}.jpg"), numbered("ISIC_{}" + old))
    photos.convert(*SPLIT, *SMALL)
    photos.lose(lost)
    photos.list(numbered("ISIC_{}.jpg", 5), numbered("ISIC_{}" + new, 5))
    assert photos.gain(*SMALL) == [f"ISIC_4{new}"]


def test_a_jpeg_listed_without_its_extension_may_have_changed(photos):
    photos.list({"a.jpg": 0, "b.jpg": 1})
    photos.convert()
    photos.list({"a.jpg": 5, "b.jpg": 1}, ["a", "b"])
    assert "has changed for 1 name" in photos.append(status=2)


@with_and_without_ledger
def test_files_of_one_stem_are_not_confused(photos, lost):
    photos.list({"a.jpg": 0, "b.jpg": 1, "c.jpg": 2, "d.jpg": 3}, ["a.jpg", "b.jpg", "c", "d"])
    photos.convert()
    photos.lose(lost)
    files = {"a.png": 4, "b.png": 5, "c.png": 6, "d.png": 7, "e.jpg": 8, "d.jpg": 3}
    photos.list(files, ["a.png", "b", "c.png", "d.png", "e.jpg", "d.jpg"])
    assert photos.gain() == ["a.png", "b", "c.png", "d.png", "e.jpg"]
    assert "Taken as new: c.png. " in photos.said


def test_extracted_files_are_known_by_the_stored_images(photos):
    photos.list(numbered("ISIC_{}.jpg"), numbered("ISIC_{}"))
    photos.convert(*SMALL)
    run("extract", photos.out, photos.top / "files")
    said = photos.append(*SMALL, source=photos.top / "files", status=2)
    assert "has changed for 4 names" in said  # as if their names had no other spelling


def test_converting_a_dataset_keeps_its_names(photos):
    names = ["ISIC_0", "1.2.840", "c.json", "d.jpg"]
    photos.list({"ISIC_0.jpg": 0, "1.2.840.png": 1, "c.json.jpg": 2, "d.jpg": 3}, names)
    photos.convert(*SPLIT)
    again = Pets(photos.top / "again")
    again.convert(source=photos.out)
    assert again.records().keys() == photos.records().keys() == {name.encode() for name in names}


def test_a_dataset_that_was_given_extensions_pairs_with_its_source(photos):
    """Earlier releases added the extensions when they converted a dataset."""
    photos.list(numbered("ISIC_{}.jpg"))
    photos.convert()
    photos.list(numbered("ISIC_{}.jpg", 5), numbered("ISIC_{}", 5))
    run("convert", photos.source, photos.top / "first", "--workers", 1)
    photos.source = photos.top / "first"
    assert photos.gain() == ["ISIC_4"]


@pytest.mark.slow
@with_and_without_ledger
def test_a_series_of_files_may_grow(photos, lost):
    photos.shard([0, 1, 2], [3, 4, 5])
    photos.convert(*SMALL)
    photos.lose(lost)
    photos.shard([0, 1, 2], [3, 4, 5], [6])
    assert photos.gain(*SMALL) == ["train-00002-of-00003-1.jpg"]
    before = contents(photos.out)
    photos.append(*SMALL)
    assert contents(photos.out) == before


@pytest.mark.slow
@with_and_without_ledger
def test_a_series_that_is_sharded_anew_is_known_by_its_images(photos, lost):
    photos.shard([0, 1, 2], [3, 4, 5])
    photos.convert(*SMALL)
    photos.lose(lost)
    photos.shard([6, 0], [1, 2], [3, 4, 5])
    assert photos.gain(*SMALL) == ["train-00000-of-00003-1.jpg"]


@pytest.mark.slow
def test_another_series_may_repeat_an_image(photos):
    photos.shard([0, 1, 2, 3])
    photos.convert()
    photos.shard([0, 5], split="test")
    assert len(photos.gain()) == 2


@pytest.mark.slow
def test_a_layout_without_names_is_paired_by_its_ledger(photos):
    photos.shard([0, 1, 2], [3, 4, 5])
    photos.convert("--layout", "mtcnn", *SMALL)
    photos.shard([0, 1, 2], [3, 4, 5], [6])
    photos.append("--layout", "mtcnn", *SMALL)
    assert photos.manifest.num_records == 7
