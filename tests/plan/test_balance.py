"""--balance spreads tags and attributes over the splits."""

import numpy as np
import pytest

from tests.support.growing import Pets
from tests.support.making import write_images

TAGS = ("--label-column", "tags", "--label-type", "tags")
RARE = [f"rare{number}" for number in range(6)]


def tagged(pets, count, rows_per_patient=1):
    """In each run of 48 rows, four patients have each rare tag, and every other row is `even`."""
    write_images(pets.source, [f"{n}.jpg" for n in range(count)], 8, 8)
    lines = ["file,tags,patient"]
    for n in range(count):
        tags = ["all", "even"][: 2 - n % 2] + [RARE[n // 8 % 6]] * (n % 2)
        lines.append(f"{n}.jpg,{' '.join(tags)},p{n // rows_per_patient}")
    (path := pets.source / "tags.csv").write_text("\n".join(lines))
    return path


def counts(pets, names):
    splits = pets.manifest.splits.values()
    return np.array([[split.label_counts[name] for name in names] for split in splits])


@pytest.mark.slow
@pytest.mark.parametrize("groups", [(), ("--group-column", "patient")])
def test_every_fold_gets_its_share_of_every_tag_also_when_appending(tmp_path, groups):
    pets = Pets(tmp_path)
    pets.convert(*TAGS, *groups, "--folds", 4, "--balance", source=tagged(pets, 48, 2))
    assert (counts(pets, [*RARE, "even", "all"]) == [1] * 6 + [6, 12]).all()
    pets.append(*TAGS, *groups, source=tagged(pets, 96, 2))
    assert (counts(pets, [*RARE, "even", "all"]) == [2] * 6 + [12, 24]).all()


def test_a_small_split_gets_a_rare_tag_and_its_exact_size(tmp_path):
    pets = Pets(tmp_path)
    options = (*TAGS, "--split", "train=rest,validation=7,test=7")
    path = tagged(pets, 48)
    assert "--balance spreads" in pets.convert(*options, "--dry-run", source=path)
    assert "--balance spreads" not in pets.convert(*options, "--balance", source=path)
    assert counts(pets, RARE).all() and counts(pets, ["all"]).ravel().tolist() == [34, 7, 7]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (TAGS, "needs --split or --folds"),
        ((*TAGS, "--folds", 2, "--no-shuffle"), "not both"),
        (("--label-column", "patient", "--folds", 2), "Classes are balanced without it"),
    ],
)
def test_it_is_refused_where_it_could_do_nothing(tmp_path, options, message):
    pets = Pets(tmp_path)
    assert message in pets.convert(*options, "--balance", source=tagged(pets, 8, 4), status=2)
