"""A dataset follows random changes of its source as a simple model says.

For more seeds: python -m tests.plan.update.test_model FIRST_SEED LAST_SEED
"""

import os
import random
import shutil
import sys
import tempfile
from collections import Counter
from dataclasses import replace
from itertools import count, product
from pathlib import Path
from unittest.mock import ANY

import pytest

from beam_pipeline import reader
from beam_pipeline.dataset.files import RecordFile
from beam_pipeline.records.example import parse_example
from tests.support import sync_model as model
from tests.support.faults import run
from tests.support.making import contents, encoded, picture
from tests.support.sync_model import APPEND, DELETE, SYNC, File, Record

GROUPS = ("--group-column", "patient")
SCENARIOS = {
    "folders": ("--split", "train=60%,test=40%"),
    "table": ("--split", "train=50%,validation=25%,test=25%"),
    "groups": ("--split", "train=60%,test=40%", *GROUPS),
    "groups in folds": ("--folds", 3, *GROUPS),
}
ALWAYS = ("--workers", 1, "--records-per-shard", 4, "--max-bad", "100%")
CLASSES = ("cat", "dog", "emu", "ant", "bee")  # the last two are new, and sort before the others
SIDE_FILES = ("ledger.bin", "receipts.jsonl", "offsets.bin", "rejected.jsonl", "manifest.json")
FIRST_ROWS, FEWEST_ROWS, STEPS = 24, 12, 12


class Source:
    """Class folders or a table, and the changes that a user makes to them."""

    def __init__(self, top, scenario, chance):
        self._top, self._chance, self._numbers = top, chance, count(1)
        self.is_table = scenario != "folders"
        self.has_groups = GROUPS[0] in SCENARIOS[scenario]
        self.files, self.excluded = {}, set()
        self._dates, self._deleted = {}, []
        for number in range(FIRST_ROWS):
            group = f"p{number // 2}" if self.has_groups else None
            self._put(File(self._new_image(), CLASSES[number % 3], group))

    def write(self):
        """Writes the source anew, and returns its path. An image keeps its date when it moves."""
        folder = self._top / "in"
        shutil.rmtree(folder, ignore_errors=True)
        for name, file in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(file.image)
            date = self._dates.setdefault(file.image, 10**9 + len(self._dates))
            os.utime(folder / name, (date, date))
        if not self.is_table:
            return folder
        rows = [(name, file.label, file.group) for name, file in self.files.items()]
        self._chance.shuffle(rows)
        width = 3 if self.has_groups else 2
        lines = (",".join(row[:width]) + "\n" for row in [("file", "label", "patient"), *rows])
        (folder / "labels.csv").write_text("".join(lines))
        return folder / "labels.csv"

    def _new_image(self):
        return encoded(picture(next(self._numbers), 8, 8))

    def _new_group(self):
        return f"p{self._chance.randrange(FIRST_ROWS)}" if self.has_groups else None

    def _put(self, file, old_name=None):
        """Lists a file, under the last part of `old_name` or else under a new name."""
        name = Path(old_name).name if old_name else f"photo-{next(self._numbers):04}.jpg"
        self.files[name if self.is_table else f"{file.label}/{name}"] = file

    def _pick(self, how_many=1):
        names = sorted(name for name, file in self.files.items() if not file.is_broken)
        return self._chance.sample(names, how_many)

    def add(self):
        for _ in range(self._chance.randint(1, 3)):
            self._put(File(self._new_image(), self._chance.choice(CLASSES), self._new_group()))

    def add_broken(self):
        self._put(File(b"no image %d" % next(self._numbers), "cat", self._new_group(), True))

    def relabel(self):
        """In class folders, this moves the file."""
        (name,) = self._pick()
        file = self.files.pop(name)
        others = [label for label in CLASSES if label != file.label]
        self._put(replace(file, label=self._chance.choice(others)), name)

    def replace_image(self):
        """A broken file is replaced first."""
        broken = [name for name, file in self.files.items() if file.is_broken]
        (name,) = broken[:1] or self._pick()
        self.files[name] = replace(self.files[name], image=self._new_image(), is_broken=False)

    def rename(self):
        (name,) = self._pick()
        self._put(self.files.pop(name))

    def swap(self):
        names = self._pick(2)
        for name, file in zip(names, [self.files[name] for name in reversed(names)], strict=True):
            label = file.label if self.is_table else self.files[name].label
            self.files[name] = replace(file, label=label)

    def regroup(self):
        (name,) = self._pick()
        self.files[name] = replace(self.files[name], group=self._new_group())

    def delete(self):
        for name in self._chance.sample(sorted(self.files), self._chance.randint(1, 3)):
            if len(self.files) > FEWEST_ROWS:
                self._deleted.append((name, self.files.pop(name)))

    def undelete(self):
        if self._deleted:
            name, file = self._deleted.pop()
            if all(file.image != other.image for other in self.files.values()):
                self.files.setdefault(name, file)

    def exclude(self):
        self.excluded = self.excluded | {self._chance.choice(sorted(self.files))}

    def lift_exclusion(self):
        if self.excluded:
            self.excluded = self.excluded - {self._chance.choice(sorted(self.excluded))}


class History:
    """Changes a source step by step, and holds its dataset against the model after each step."""

    def __init__(self, top, scenario, seed):
        self.chance = random.Random(f"{scenario}/{seed}")
        self.top, self.out, self.options = top, top / "out", SCENARIOS[scenario]
        self.source = Source(top, scenario, self.chance)
        self.records, self.classes, self.highest_id = {}, (), -1
        self.once_stored = set()  # every name and image that OUTPUT may ever have held
        self.with_lost_group = set()  # ids
        self.rejected = set()  # the names that rejected.jsonl may hold
        self.erased, self.has_lost_ledger = set(), False  # see model.Outcome
        self.tally = Counter()

        self.source.exclude()
        run(*self.command(self.options, gives_list=True))
        names = self.source.files.keys() - self.source.excluded
        self.check(model.Outcome({}, {name: self.source.files[name] for name in names}, set()))

    def command(self, options, gives_list):
        words = ["convert", self.source.write(), self.out, *ALWAYS, *options]
        if gives_list:
            path = self.top / "exclude.txt"
            path.write_text("".join(f"{name}\n" for name in sorted(self.source.excluded)))
            words += ["--exclude", path]
        return words

    def step(self):
        source, chance = self.source, self.chance
        files, excluded = dict(source.files), source.excluded
        mode = chance.choice([APPEND, SYNC, SYNC, DELETE, DELETE])
        changes = self.change_source(mode)
        lost = {name: (self.out / name).read_bytes() for name in self.choose_losses()}
        for name in lost:
            (self.out / name).unlink()
        self.has_lost_ledger |= "ledger.bin" in lost
        if "ledger.bin" in lost and source.has_groups:
            self.with_lost_group = set(self.records)
        # The dataset remembers its options and its list, so they need not be given again.
        options = (*mode, *chance.choice([(), self.options]))
        words = self.command(options, source.excluded != excluded or chance.random() < 0.3)
        print(*changes, *(f"lose:{name}" for name in lost), *words[3 + len(ALWAYS) :])

        try:
            if {"manifest.json", "receipts.jsonl"} <= lost.keys():
                # It is a first conversion now, which checks its list before it looks at OUTPUT.
                if "--exclude" in words and source.excluded - source.files.keys():
                    raise model.Refusal("--exclude names no row")
                raise model.Refusal("Move them away")
            outcome = model.update(self.records, source.files, source.excluded, mode)
            self.run_or_refuse(words, outcome)
        except model.Refusal as refusal:
            before = self.published()
            assert str(refusal) in run(*words, status=refusal.status)
            assert self.published() == before
            self.tally[f"refused: {refusal}"] += 1
            source.files, source.excluded = files, excluded
            shutil.rmtree(self.out / ".work", ignore_errors=True)
            for name, data in lost.items():
                (self.out / name).write_bytes(data)
            return
        self.check(outcome, is_whole_source=mode == DELETE)
        before = contents(self.out)
        run(*words)
        assert contents(self.out) == before
        self.tally.update(["done", " ".join(mode), *changes, *lost])

    def change_source(self, mode):
        """Makes a few changes, and returns their names. Most suit the mode."""
        source, chance = self.source, self.chance
        ways = [source.add, source.add_broken, source.delete, source.lift_exclusion]
        refused_by_append = [source.replace_image, source.swap, source.exclude]
        if mode != APPEND:
            ways += [*refused_by_append, source.relabel, source.rename, source.undelete]
            ways += [source.delete, *([source.regroup] if source.has_groups else [])]
        elif chance.random() < 0.3:
            ways += refused_by_append
        chosen = chance.choices(ways, k=chance.randint(1, 5))
        for change in chosen:
            change()
        if mode == DELETE and chance.random() < 0.1:  # only a part of the source is at hand
            split = chance.choice(sorted({record.split for record in self.records.values()}))
            for record in self.records.values():
                if record.split == split:
                    source.files.pop(record.name, None)
        return [change.__name__ for change in chosen]

    def choose_losses(self):
        return self.chance.sample(SIDE_FILES, self.chance.choice([0, 0, 0, 1, 1, 2]))

    def published(self):
        return {name: one for name, one in contents(self.out).items() if ".work" not in name}

    def run_or_refuse(self, words, outcome):
        """Runs the command. It may fail for two causes, of which the model knows too little."""
        before = self.published()
        said = run(*words, status=ANY)
        if "error: " not in said:
            return
        assert self.published() == before
        if "error: Rejected" in said:  # the job would only have added broken files
            assert outcome.added.keys() == self.withheld(outcome, set())
            assert outcome.kept.keys() == self.records.keys()
            raise model.Refusal("error: Rejected", status=1)
        # A record's group is unknowable if the ledger has lost it and the source lacks its row.
        assert self.with_lost_group & outcome.without_row, said
        raise model.Refusal("its ledger.bin has lost them")

    def check(self, outcome, is_whole_source=False):
        manifest = reader.info(self.out)
        stored = self.stored_records(manifest)
        new = {id_: record for id_, record in stored.items() if id_ not in self.records}
        assert {id_: stored[id_] for id_ in stored.keys() - new.keys()} == {
            id_: replace(record, group=None) for id_, record in outcome.kept.items()
        }
        self.erased = self.erased_after(outcome)
        withheld = self.withheld(outcome, {record.name for record in new.values()})
        assert sorted((one.name, one.label, one.image) for one in new.values()) == sorted(
            (name, file.label, file.image)
            for name, file in outcome.added.items()
            if name not in withheld
        )
        assert all(id_ > self.highest_id for id_ in new), "an id was used again"
        assert manifest.classes[: len(self.classes)] == self.classes

        records = outcome.kept | {
            id_: replace(record, group=outcome.added[record.name].group)
            for id_, record in new.items()
        }
        assert not model.parted_groups(records.values())
        if records != self.records:  # then the ledger was written, with the source's groups
            self.with_lost_group &= outcome.without_row
        self.records, self.classes = records, manifest.classes
        self.highest_id = max(self.highest_id, *records)
        run("verify", self.out)
        self.check_nothing_is_left(is_whole_source)

    def erased_after(self, outcome):
        return {one for one in self.erased | outcome.erased if one[0] in self.source.excluded}

    def withheld(self, outcome, new_names):
        """Returns the new rows with an excluded record's image. A lost ledger may miss some."""
        images = {image for _, image in self.erased_after(outcome)}
        names = {name for name, file in outcome.added.items() if file.image in images}
        return names - new_names if self.has_lost_ledger else names

    def stored_records(self, manifest):
        """Returns the records by id, without their groups, and checks the manifest's counts."""
        records = {}
        for split_name, split in manifest.splits.items():
            labels = Counter()
            for shard in split.shards:
                stored = list(RecordFile(str(self.out / shard.file), "none").records())
                assert len(stored) == shard.num_records
                for data in stored:
                    value = {key: values[0] for key, (_, values) in parse_example(data).items()}
                    name, label = value["filename"].decode(), manifest.classes[value["label"]]
                    assert value["id"] not in records
                    records[value["id"]] = Record(name, value["image"], label, None, split_name)
                    labels[label] += 1
            assert (split.num_records, Counter(split.label_counts)) == (labels.total(), labels)
        shards = {shard.file for split in manifest.splits.values() for shard in split.shards}
        assert shards == {path.name for path in self.out.glob("*.tfrecord")}
        return records

    def check_nothing_is_left(self, is_whole_source):
        """No file has a name or an image that is neither a record's nor a rejected row's."""
        files, excluded = self.source.files, self.source.excluded
        broken = {name for name, file in files.items() if file.is_broken}
        # Only --delete forgets a rejected row that the source lacks.
        self.rejected = (broken if is_whole_source else broken | self.rejected) - excluded
        present = {name.encode() for name in self.rejected}
        for record in self.records.values():
            present |= {record.name.encode(), record.image}
        self.once_stored |= present | {name.encode() for name in excluded}
        for path in filter(Path.is_file, self.out.rglob("*")):
            data = path.read_bytes()
            assert not [one for one in self.once_stored - present if one in data], path.name


def follow(top, scenario, seed, steps=STEPS):
    """Returns how often each change, loss and refusal came up."""
    history = History(top, scenario, seed)
    for _ in range(steps):
        history.step()
    return history.tally


@pytest.mark.slow
@pytest.mark.parametrize("scenario", SCENARIOS)
def test_the_dataset_equals_the_model_after_each_step(scenario, tmp_path):
    tally = follow(tmp_path, scenario, seed=0)
    assert tally["done"] > STEPS / 2


if __name__ == "__main__":
    first, last = map(int, sys.argv[1:])
    total = Counter()
    for seed, scenario in product(range(first, last + 1), SCENARIOS):
        print(f"Seed {seed}, {scenario}:")
        with tempfile.TemporaryDirectory() as scratch:
            total += follow(Path(scratch), scenario, seed)
    print(", ".join(f"{name} ({times})" for name, times in sorted(total.items())))
