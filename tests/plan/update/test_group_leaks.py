"""No update leaves a group in two splits, and new rows keep the dataset's proportions."""

import re

import pytest

from beam_pipeline.plan.shares import counts_as_shares, split_sizes
from tests.plan.update.test_groups import splits_by_patient, visits
from tests.support.growing import Pets
from tests.support.making import contents, write_images

GROUP = ("--label-column", "label", "--group-column", "patient")
OLD = [(n, "ab"[n % 2], f"p{n // 2}") for n in range(16)]
MORE = [(100 + n, "ab"[n % 2], f"p{n}") for n in range(8)]
WITH_SPLITS = "file,label,patient,split"


def is_together(pets, rows):
    return all(len(splits) == 1 for splits in splits_by_patient(pets, rows).values())


def sizes(pets):
    return {name: split.num_records for name, split in pets.manifest.splits.items()}


@pytest.fixture
def folds(tmp_path):
    pets = Pets(tmp_path)
    pets.convert("--folds", 4, *GROUP, source=visits(pets, OLD))
    return pets


def test_lost_groups_are_asked_for_and_learned_again(folds):
    (folds.out / "ledger.bin").unlink()
    before = contents(folds.out)
    said = folds.append(*GROUP, source=visits(folds, MORE), status=2)
    assert "does not know the groups of 16 records" in said and contents(folds.out) == before
    folds.append(*GROUP, source=visits(folds, OLD + MORE[:2]))
    folds.append(*GROUP, source=visits(folds, MORE[2:]))
    assert is_together(folds, OLD + MORE)


def test_another_column_is_refused_and_a_renamed_one_is_not(folds):
    other = ("--label-column", "label", "--group-column", "other")
    rows = [(*row, f"s{row[0] % 3}") for row in MORE]
    path = visits(folds, rows, "file,label,patient,other")
    assert "and not those of 'other'" in folds.append(*other, source=path, status=2)
    folds.append(*other, source=visits(folds, OLD[:2] + MORE, "file,label,other"))
    assert is_together(folds, OLD + MORE)


@pytest.mark.parametrize("shares", [("--folds", 2), ("--split", "train=50%,test=50%")])
def test_shares_go_on_replacing_the_sources_splits(tmp_path, shares):
    pets = Pets(tmp_path)
    rows = [(*row, ("train", "test")[row[0] % 2]) for row in OLD + MORE]
    pets.convert(*shares, *GROUP, source=visits(pets, rows[:16], WITH_SPLITS))
    pets.append(*GROUP, source=visits(pets, rows, WITH_SPLITS))
    assert list(sizes(pets).values()) == [12, 12] and is_together(pets, OLD + MORE)


def test_a_test_set_keeps_its_split_unless_it_parts_a_group(folds):
    strangers = [(200, "a", "q1", "test"), (201, "b", "q2", "test")]
    path = visits(folds, [*strangers, (*MORE[0], "test")], WITH_SPLITS)
    said = folds.append(*GROUP, source=path, status=2)
    assert "100.jpg" in said and "200.jpg" not in said
    folds.append(*GROUP, source=visits(folds, strangers, WITH_SPLITS))
    assert sizes(folds)["test"] == 2
    path = visits(folds, [(*MORE[0], "test")], WITH_SPLITS)
    folds.append(*GROUP, *re.search(r"(--folds) (\d)", said).groups(), source=path)
    assert is_together(folds, [*OLD, MORE[0]])


@pytest.mark.parametrize(("old", "new"), [("{:03}", "{}"), ("{}", "{:05}")])
def test_a_number_is_one_group_however_it_is_padded(tmp_path, old, new):
    pets = Pets(tmp_path)

    def spelled(rows, form):
        return visits(pets, [(n, label, form.format(int(p[1:]) + 1)) for n, label, p in rows])

    pets.convert("--folds", 4, *GROUP, source=spelled(OLD, old))
    pets.append(*GROUP, source=spelled(MORE, new))
    assert is_together(pets, OLD + MORE)


def test_a_known_row_takes_a_new_group_only_within_its_split(folds):
    homes = splits_by_patient(folds, OLD)
    stranger = next(patient for patient in homes if homes[patient] != homes["p0"])
    said = folds.append(*GROUP, source=visits(folds, [(0, "a", stranger)]), status=2)
    assert "would lie in two: 0.jpg" in said
    renamed = [(n, label, f"new-{patient}") for n, label, patient in OLD + MORE]
    folds.append(*GROUP, source=visits(folds, renamed[:17]))
    folds.append(*GROUP, source=visits(folds, renamed[17:]))  # only the ledger has the new names
    assert is_together(folds, renamed)


def test_groups_cannot_be_named_later_if_they_are_parted(tmp_path):
    pets = Pets(tmp_path)
    pets.convert("--folds", 4, "--label-column", "label", source=visits(pets, OLD))
    said = pets.append(*GROUP, source=visits(pets, MORE), status=2)
    assert "made without --group-column" in said
    assert "would lie in two" in pets.append(*GROUP, source=visits(pets, OLD + MORE), status=2)


def test_counts_keep_their_proportions_after_a_limit_and_row_by_row(tmp_path):
    pets, split = Pets(tmp_path), ("--split", "train=6,test=rest")
    write_images(pets.source / "cat", [f"{n}.jpg" for n in range(6)], 8, 8)
    pets.add("dog", 6)
    pets.convert(*split, "--limit", 8)
    pets.append(*split)
    assert sizes(pets) == {"train": 9, "test": 3}
    for _ in range(4):
        pets.add("dog", 1)
        pets.append()
    assert sizes(pets) == {"train": 12, "test": 4}


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("a=16,b=rest", [800, 200]),
        ("a=16,b=4", [800, 200]),
        ("a=16,b=rest,c=50%", [400, 100, 500]),
        ("a=16,c=rest", [1000, 0]),
        ("a=10%,b=rest", [100, 900]),
    ],
)
def test_counts_become_shares(spec, expected):
    shares = counts_as_shares(spec, {"a": 16, "b": 4})
    assert list(split_sizes(shares, 1000).values()) == expected


@pytest.mark.parametrize("head", ["file", "file,patient"])
def test_first_labels_do_not_part_a_group(tmp_path, head):
    pets = Pets(tmp_path)
    pets.convert(*GROUP, source=visits(pets, OLD))
    visits(pets, OLD + MORE)
    lines = [f"{n}.jpg,{patient}" if "," in head else f"{n}.jpg" for n, _, patient in MORE]
    (test := pets.source / "test.csv").write_text("\n".join([head, *lines]))
    pets.append("--label-type", "none", "--split", "test=100%", source=test)
    assert "would lie in two" in pets.convert("--sync", source=visits(pets, OLD + MORE), status=2)
    others = [(n, label, f"other-{patient}") for n, label, patient in MORE]
    assert "test gains labels" in pets.convert("--sync", source=visits(pets, OLD + others))
    later = [(200, "a", "other-p0")]
    pets.append("--split", "train=50%,test=50%", source=visits(pets, later))
    assert is_together(pets, OLD + others + later)


def test_an_append_without_new_rows_learns_corrected_groups(tmp_path):
    pets = Pets(tmp_path)
    provisional = [(n, label, f"tmp-{patient}") for n, label, patient in OLD]
    pets.convert("--folds", 4, *GROUP, source=visits(pets, provisional))
    pets.append(source=visits(pets, OLD))
    assert "up to date" in pets.append(source=visits(pets, OLD))
    pets.append(source=visits(pets, MORE))
    assert is_together(pets, OLD + MORE)


def test_shares_replace_the_splits_of_a_source_with_only_new_rows(tmp_path):
    pets = Pets(tmp_path)
    rows = [(*row, "train") for row in OLD + MORE]
    first = visits(pets, rows[:16], WITH_SPLITS)
    pets.convert("--split", "train=50%,test=50%", "--label-column", "label", source=first)
    pets.append(source=visits(pets, rows[16:], WITH_SPLITS))
    assert sizes(pets) == {"train": 12, "test": 12}
    pets.append(source=visits(pets, [(200 + n, "a", "q", "test") for n in range(4)], WITH_SPLITS))
    assert sizes(pets) == {"train": 12, "test": 16}
