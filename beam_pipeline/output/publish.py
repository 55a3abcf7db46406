"""The switch from unfinished work to a dataset. Any step of it can be stopped and done again."""

import json
from dataclasses import dataclass, field, replace
from itertools import compress

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, JobError
from beam_pipeline.core.manifest import Manifest, Shard, all_shards, parse_manifest
from beam_pipeline.core.messages import log
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.core.serial import to_json, typed
from beam_pipeline.output.integrity import is_intact
from beam_pipeline.output.ownership import find_previous, has_index, is_own_name, refuse_foreign
from beam_pipeline.output.workspace import JOURNAL, STORE_THREADS, Workspace
from beam_pipeline.records.framing import ChecksumReader


@dataclass(frozen=True)
class Journal:
    moves: dict[str, str]  # for each new file, its name in .work/data
    stale: list[str]
    manifest: str
    checksums: dict[str, str] = field(default_factory=dict)  # of all but shards and indexes
    added: list[str] = field(default_factory=list)  # the names in `moves` that no file had
    only_adds: bool = False  # then the old manifest holds until the new one takes its place


def publish(work: Workspace, journal: Journal) -> None:
    store, waiting = work.store, set(work.files("data"))
    if lost := [name for name, source in journal.moves.items() if source not in waiting]:
        raise JobError(f"{lost[0]} was removed from {names.WORK} while the job ran.")
    _refuse_links(work, journal)
    store.sync_folder(work.path("data"))
    store.write(work.path(JOURNAL), to_json(journal))
    store.sync_folder(work.path())
    _carry_out(work, journal, waiting)


def finish_publishing(work: Workspace) -> bool:
    """Complete a switch that was stopped, if there is one and all its files are sound."""
    store, path = work.store, work.path(JOURNAL)
    if store.info(path) is None:
        return False
    waiting = set(work.files("data"))
    try:
        journal = typed(json.loads(store.read(path)), Journal)
        manifest = parse_manifest(journal.manifest.encode(), JOURNAL)
    except (ValueError, RecursionError):
        pass
    else:
        _refuse_links(work, journal)
        if _can_finish(work, journal, manifest, waiting):
            refuse_foreign(work, _newcomers(work, journal, manifest, waiting), JobError)
            if names.RECEIPTS in journal.moves and journal.moves[names.RECEIPTS] not in waiting:
                journal = replace(journal, stale=[])  # ours were removed before that move
            _carry_out(work, journal, waiting)
            return True
    log.warning(f"Files of a stopped run in {names.WORK} are damaged or lost, and are made again.")
    store.remove(path)
    return False


def _refuse_links(work: Workspace, journal: Journal) -> None:
    work.refuse_links(JobError, indexes=has_index([*journal.moves, *journal.stale]))


def _can_finish(work: Workspace, journal: Journal, manifest: Manifest, waiting: set[str]) -> bool:
    """A file that is not waiting was moved or was lost, and then the old one is in its place."""
    store, files = work.store, set(manifest.files)
    shards = {shard.file: shard for shard in all_shards(manifest)}
    if not all(map(is_own_name, [*journal.stale, *journal.moves])):
        return False
    if journal.moves.keys() - files - shards.keys() or {*files, *shards} & set(journal.stale):
        return False

    def place(name: str) -> str:
        source = journal.moves.get(name, "")
        return work.path("data", source) if source in waiting else work.final(name)

    def is_sound(name: str) -> bool:
        if store.info(place(name)) is None:
            return False
        expected = journal.checksums.get(name)
        if expected is None:
            return True
        with store.open(place(name)) as file:
            return ChecksumReader(file).finish() == expected

    def is_sound_shard(shard: Shard) -> bool:
        index = names.index_name(shard.file)
        is_known = store.remote and journal.moves.get(shard.file) in waiting
        path = place(shard.file)
        return is_intact(shard, path, place(index) if index in files else None, not is_known)

    return all(ordered_map(is_sound, files, STORE_THREADS)) and all(
        ordered_map(is_sound_shard, shards.values(), 4)
    )


def _newcomers(
    work: Workspace, journal: Journal, manifest: Manifest, waiting: set[str]
) -> set[str]:
    """Other files that have taken the places of ours since the switch was stopped."""
    store, shards = work.store, {shard.file: shard for shard in all_shards(manifest)}

    def is_taken(name: str) -> bool:
        source, target = journal.moves.get(name), work.final(name)
        if source is None or source not in waiting or store.info(target) is None:
            return False
        # In a store, a move is a copy, and can stop with the file in both places.
        if name in shards:
            return not is_intact(shards[name], target, None)
        return store.read(target) != store.read(work.path("data", source))

    taken = set(compress(journal.added, ordered_map(is_taken, journal.added, STORE_THREADS)))
    try:
        find_previous(work)
    except DatasetError:
        taken.add(names.MANIFEST)
    return taken


def _carry_out(work: Workspace, journal: Journal, waiting: set[str]) -> None:
    """Meanwhile there may be no manifest, but the receipts always name every file of ours."""
    store, indexes = work.store, work.final(names.INDEX_FOLDER)
    moves = {name: source for name, source in journal.moves.items() if source in waiting}

    def move(name: str) -> None:
        store.move(work.path("data", moves[name]), work.final(name))

    if not journal.only_adds:
        store.remove(work.final(names.MANIFEST))
        store.sync_folder(work.output)
    list(ordered_map(store.remove, map(work.final, journal.stale), STORE_THREADS))
    if has_index(journal.moves):
        store.make_folder(indexes)
    elif has_index(journal.stale) and not store.remote:
        store.remove(indexes)
    if names.RECEIPTS in moves:
        move(names.RECEIPTS)
        del moves[names.RECEIPTS]
        store.sync_folder(work.output)
    small = [name for name in moves if name in journal.checksums]  # they tell of the shards
    for some in ([name for name in moves if name not in journal.checksums], small):
        list(ordered_map(move, some, STORE_THREADS if store.remote else 1))
    store.sync_folder(indexes)
    store.sync_folder(work.output)
    store.make_folder(work.path("data"))
    store.write(draft := work.path("data", names.MANIFEST), journal.manifest.encode())
    store.move(draft, work.final(names.MANIFEST))
    store.sync_folder(work.output)
    store.remove_tree(work.path("jobs"))
    store.remove(work.path(JOURNAL))
    store.remove_tree(work.path())
