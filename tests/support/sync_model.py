"""A simple model of --append, --sync, --delete and --exclude. It uses nothing of the product."""

from collections import defaultdict
from dataclasses import dataclass, field, replace

APPEND, SYNC, DELETE = ("--append",), ("--sync",), ("--sync", "--delete")


@dataclass(frozen=True)
class File:
    """One row of a source, which is a dict of these by name."""

    image: bytes
    label: str
    group: str | None
    is_broken: bool = False


@dataclass(frozen=True)
class Record:
    """One record of a dataset, which is a dict of these by id."""

    name: str
    image: bytes
    label: str
    group: str | None
    split: str


@dataclass(frozen=True)
class Outcome:
    kept: dict  # the old records that stay, as they are afterwards, by id
    added: dict  # the files that get a new record, by name; the product chooses its split and id
    without_row: set  # the ids of those of `kept` that the source lacks
    erased: set = field(default_factory=set)  # the listed name and the image of excluded records


class Refusal(Exception):
    """The command must stop with an error that has these words."""

    def __init__(self, words, status=2):
        super().__init__(words)
        self.status = status


def update(records, source, excluded, mode):
    """Returns what a command must make of the records, or raises Refusal."""
    name_of = _pair(records, source, by_content=mode != APPEND)
    leaving = {id_ for id_, old in records.items() if name_of.get(id_, old.name) in excluded}
    if any(old.name in excluded and id_ not in leaving for id_, old in records.items()):
        raise Refusal("whose image the source has under another name")
    after = dict(records)
    for id_, name in name_of.items():
        file = source[name]
        after[id_] = replace(
            records[id_], name=name, image=file.image, label=file.label, group=file.group
        )

    if mode == APPEND:
        if leaving:
            raise Refusal("Give --sync in place of --append to remove")
        if any(replace(after[id_], group=old.group) != old for id_, old in records.items()):
            raise Refusal("Give --sync in place of --append to update")
    if mode == DELETE:
        leaving |= records.keys() - name_of.keys()
    kept = {id_: record for id_, record in after.items() if id_ not in leaving}
    if {record.split for record in kept.values()} != {old.split for old in records.values()}:
        raise Refusal("would empty the split")
    if parted_groups(kept.values()):
        raise Refusal("would lie in two")

    new_names = source.keys() - name_of.values() - excluded
    added = {name: source[name] for name in new_names if not source[name].is_broken}
    erased = {
        (name, records[id_].image)
        for id_ in leaving
        for name in {records[id_].name, name_of.get(id_)} & excluded
    }
    return Outcome(kept, added, kept.keys() - name_of.keys(), erased)


def _pair(records, source, by_content):
    """Returns the name of each record's row, by id. An image counts for more than a name."""
    rules = [lambda name, image: (name, image), lambda name, image: name]
    if by_content:
        rules.insert(1, lambda name, image: image)
    name_of = {}
    for key in rules:
        free = {key(name, source[name].image): name for name in source.keys() - name_of.values()}
        for id_ in sorted(records.keys() - name_of.keys()):
            if name := free.pop(key(records[id_].name, records[id_].image), None):
                name_of[id_] = name
    return name_of


def parted_groups(records):
    """Returns the groups that lie in several splits."""
    splits = defaultdict(set)
    for record in records:
        splits[record.group].add(record.split)
    return [group for group in splits if group and len(splits[group]) > 1]
