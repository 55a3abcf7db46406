"""--group-column and --folds."""

from collections import Counter

import numpy as np
import pytest

from beam_pipeline.plan.group_splits import fill_splits
from tests.support.growing import SPLIT, Pets, elements
from tests.support.making import contents, write_images


def visits(pets, rows, head="file,label,patient"):
    write_images(pets.source, [f"{n}.jpg" for n, *_ in rows], 8, 8)
    lines = (",".join([f"{n}.jpg", *map(str, cells)]) for n, *cells in rows)
    (path := pets.source / "visits.csv").write_text("\n".join([head, *lines]))
    return path


def splits_by_patient(pets, rows):
    found = pets.records()
    return {p: {found[f"{n}.jpg".encode()][0] for n, _, q in rows if q == p} for _, _, p in rows}


ROWS = [(n, "ab"[n // 4 % 2], f"p{n // 4}") for n in range(64)]


def test_a_patient_stays_in_one_split_also_when_appending(tmp_path):
    pets, group = Pets(tmp_path), ("--group-column", "patient")
    assert "groups from patient" in pets.convert(*SPLIT, *group, source=visits(pets, ROWS))
    assert pets.balance() == {
        ("train", "a"): 24,
        ("train", "b"): 24,
        ("test", "a"): 8,
        ("test", "b"): 8,
    }
    assert "patient" not in elements(pets.out, "test")[0]
    more = [(100 + n, "ab"[n % 2], f"p{n}") for n in range(24)]
    path = visits(pets, more)  # without the old rows, so only the ledger knows their patients
    pets.append(*group, source=path)
    assert all(len(splits) == 1 for splits in splits_by_patient(pets, ROWS + more).values())
    assert pets.manifest.splits["test"].num_records == 22


def test_folds_with_and_without_groups(tmp_path):
    pets = Pets(tmp_path)
    path = visits(pets, ROWS)
    even = {(f"fold{n}", label): 8 for n in range(4) for label in "ab"}
    pets.convert("--folds", 4, source=path)
    assert pets.balance() == even
    options = ("--folds", 4, "--group-column", "patient", "--keep-columns", "patient=who")
    pets.convert(*options, "--overwrite", source=path)
    assert pets.balance() == even and elements(pets.out, "fold0")[0]["who"].startswith(b"p")
    assert all(len(splits) == 1 for splits in splits_by_patient(pets, ROWS).values())
    written = contents(pets.out)
    assert "up to date" in pets.convert(*options, source=path) and contents(pets.out) == written


def test_a_tables_own_folds_and_the_groups_that_they_part(tmp_path):
    pets = Pets(tmp_path)
    path = visits(pets, [(*row, row[0] % 3) for row in ROWS], "file,label,patient,fold")
    said = pets.convert(
        "--split-column", "fold", "--group-column", "patient", "--dry-run", source=path
    )
    assert "fold0: 22 rows" in said and "own splits part 16 groups" in said


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--group-column", "patent"), "Did you mean 'patient'"),
        (("--folds", 3, *SPLIT), "not both"),
        (("--folds", 1), "--folds"),
    ],
)
def test_wrong_options(tmp_path, options, message):
    pets = Pets(tmp_path)
    assert message in pets.convert(*options, source=visits(pets, ROWS[:8]), status=2)


@pytest.mark.parametrize("seed", range(5))
def test_groups_of_any_size_come_near_the_shares_of_every_class(seed):
    chance = np.random.default_rng(seed)
    groups = np.repeat(np.arange(400), chance.geometric(0.1, 400))
    classes = chance.choice(3, 400, p=[0.7, 0.2, 0.1])[groups]
    shares = {"train": 0.7, "validation": 0.1, "test": 0.2}
    splits = fill_splits(
        {n: int(s * len(groups)) for n, s in shares.items()}, {}, classes, groups, seed
    )
    assert sum(len(set(groups[rows])) for rows in splits.values()) == 400
    for name, rows in splits.items():
        assert np.allclose(
            np.bincount(classes[rows]) / np.bincount(classes), shares[name], atol=0.02
        )
        assert 5 < len(rows) / len(set(groups[rows])) < 20  # no split gets only the small groups


def test_few_groups_leave_no_split_empty_and_order_is_kept():
    sizes, groups = {"train": 24, "validation": 3, "test": 3}, np.repeat(np.arange(3), 10)
    assert [*map(len, fill_splits(sizes, {}, np.zeros(30, int), groups, 0).values())] == [
        10,
        10,
        10,
    ]
    splits = fill_splits({"a": 18, "b": 12}, {}, np.zeros(30, int), groups, None)
    assert splits["b"].tolist() == list(range(20, 30))
    full = fill_splits({"a": 5, "b": 9}, {"a": Counter({0: 5})}, np.zeros(9, int), None, 0)
    assert (len(full["a"]), len(full["b"])) == (0, 9)


def test_appending_warns_of_an_empty_cell(tmp_path):
    pets, group = Pets(tmp_path), ("--group-column", "patient")
    pets.convert("--folds", 2, *group, source=visits(pets, ROWS))
    assert "empty in 1 row" in pets.append(*group, source=visits(pets, [(99, "a", "")]))
