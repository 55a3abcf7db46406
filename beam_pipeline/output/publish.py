"""Moves a job's finished files from .work into the output folder, where they become the dataset.

A journal of all the moves is written first. So publishing can be stopped at any step, and the
next run completes it. Throughout, `waiting` is the set of files that are still in .work/data.
"""

import json
from dataclasses import dataclass, field, replace
from itertools import compress

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, JobError
from beam_pipeline.core.manifest import Manifest, Shard, all_shards, parse_manifest
from beam_pipeline.core.messages import log
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.core.typed_json import to_json, typed
from beam_pipeline.output.existing_output import read_existing_output
from beam_pipeline.output.integrity import is_intact
from beam_pipeline.output.ownership import has_index, is_writable_name, refuse_foreign
from beam_pipeline.output.workspace import STORE_THREADS, Workspace
from beam_pipeline.records.framing import ChecksumReader


@dataclass(frozen=True)
class Journal:
    """All that publishing is to do. It is stored as .work/commit.json until it is done."""

    moves: dict[str, str]  # for each new file's final name, its name in .work/data
    stale: list[str]  # the old dataset's files that are to be removed
    manifest: str  # the text of the new manifest
    checksums: dict[str, str] = field(default_factory=dict)  # of all but shards and indexes
    added: list[str] = field(default_factory=list)  # the names in `moves` that no file had
    only_adds: bool = False  # then the old manifest holds until the new one takes its place


def publish(work: Workspace, journal: Journal, stages: bool = False) -> None:
    """Stores the journal durably, and then carries it out.

    With `stages`, the new files first move on to `work.staging`, and are published from there.
    """
    store, waiting = work.store, set(work.files("data"))
    staged = set(work.staging.files("data")) if stages else set()  # by an earlier attempt
    lost = [name for name, source in journal.moves.items() if source not in waiting | staged]
    if lost:
        raise JobError(f"{lost[0]} was removed from {names.WORK} while the job ran.")
    _refuse_links(work, journal)
    if stages:
        _stage(work, waiting.intersection(journal.moves.values()))
        work, waiting = work.staging, set(journal.moves.values())
    store.sync_folder(work.path("data"))
    store.write(work.path(names.JOURNAL), to_json(journal))
    store.sync_folder(work.path())
    _carry_out(work, journal, waiting)


def _stage(work: Workspace, files: set[str]) -> None:
    def move(name: str) -> None:
        work.store.move(work.path("data", name), work.staging.path("data", name))

    work.store.make_folder(work.staging.path("data"))
    work.store.sync_folder(work.output)
    list(ordered_map(move, files, STORE_THREADS if work.store.remote else 1))


def finish_publishing(work: Workspace) -> bool:
    """Completes the publishing that a stopped run began, and returns whether it did.

    If the journal or any file that it needs is damaged, the journal is discarded instead.
    """
    for place in (work.staging, work):
        if work.store.info(place.path(names.JOURNAL)) is None:
            continue
        if _resume_journal(place):
            return True
        log.warning(
            f"Files of a stopped run in {place.folder} are damaged or lost, and are made again."
        )
        work.store.remove(place.path(names.JOURNAL))
    return False


def _resume_journal(work: Workspace) -> bool:
    """Carries out the rest of the stored journal. Returns False if that cannot be done."""
    waiting = set(work.files("data"))
    try:
        journal = typed(json.loads(work.store.read(work.path(names.JOURNAL))), Journal)
        manifest = parse_manifest(journal.manifest.encode(), names.JOURNAL)
    except (ValueError, RecursionError):
        return False
    _refuse_links(work, journal)
    if not (_is_consistent(journal, manifest) and _has_all_files(work, journal, manifest, waiting)):
        return False
    refuse_foreign(work, _files_in_the_way(work, journal, manifest, waiting), JobError)
    if names.RECEIPTS in journal.moves and journal.moves[names.RECEIPTS] not in waiting:
        # The stale files were removed before that move, so any of their names is not ours now.
        journal = replace(journal, stale=[])
    _carry_out(work, journal, waiting)
    return True


def _refuse_links(work: Workspace, journal: Journal) -> None:
    work.refuse_links(JobError, indexes=has_index([*journal.moves, *journal.stale]))


def _is_consistent(journal: Journal, manifest: Manifest) -> bool:
    """Returns whether a journal stays in the folder, and agrees with its manifest's files."""
    listed = {*manifest.files, *(shard.file for shard in all_shards(manifest))}
    return (
        all(map(is_writable_name, [*journal.stale, *journal.moves]))
        and listed.issuperset(journal.moves)
        and listed.isdisjoint(journal.stale)
    )


def _has_all_files(
    work: Workspace, journal: Journal, manifest: Manifest, waiting: set[str]
) -> bool:
    """Returns whether every file of the new dataset is intact, in .work/data or in its place.

    A file that is not waiting was either moved or lost. If it was lost, the old dataset's file may
    have its name, so only the bytes can show which.
    """
    store, side_files = work.store, set(manifest.files)
    shards = {shard.file: shard for shard in all_shards(manifest)}

    def path_of(name: str) -> str:
        source = journal.moves.get(name, "")
        return work.path("data", source) if source in waiting else work.final(name)

    def has_side_file(name: str) -> bool:
        if store.info(path_of(name)) is None:
            return False
        expected = journal.checksums.get(name)
        if expected is None:
            return True
        with store.open(path_of(name)) as file:
            return ChecksumReader(file).finish() == expected

    def has_shard(shard: Shard) -> bool:
        index = names.index_name(shard.file)
        index_path = path_of(index) if index in side_files else None
        # Reading from a store is costly, and a waiting file has a name that no other ever had.
        is_trusted = store.remote and journal.moves.get(shard.file) in waiting
        return is_intact(shard, path_of(shard.file), index_path, read=not is_trusted)

    if not all(ordered_map(has_side_file, side_files, STORE_THREADS)):
        return False
    return all(ordered_map(has_shard, shards.values(), 4))


def _files_in_the_way(
    work: Workspace, journal: Journal, manifest: Manifest, waiting: set[str]
) -> set[str]:
    """Returns the names that somebody else's files have taken since publishing was stopped."""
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
        read_existing_output(work)
    except DatasetError:
        taken.add(names.MANIFEST)
    return taken


def _carry_out(work: Workspace, journal: Journal, waiting: set[str]) -> None:
    """Removes the old dataset's files, moves the new ones in with the manifest last, and tidies.

    Meanwhile there may be no manifest, but the receipts always name every file of ours.
    """
    store, index_folder = work.store, work.final(names.INDEX_FOLDER)
    moves = {name: source for name, source in journal.moves.items() if source in waiting}

    def move(name: str) -> None:
        store.move(work.path("data", moves[name]), work.final(name))

    if not journal.only_adds:
        store.remove(work.final(names.MANIFEST))
        store.sync_folder(work.output)
    list(ordered_map(store.remove, map(work.final, journal.stale), STORE_THREADS))
    if has_index(journal.moves):
        store.make_folder(index_folder)
    elif has_index(journal.stale) and not store.remote:
        store.remove(index_folder)

    if names.RECEIPTS in moves:
        move(names.RECEIPTS)
        del moves[names.RECEIPTS]
        store.sync_folder(work.output)
    # The side files describe the shards, and so come after them.
    shards_and_indexes = [name for name in moves if name not in journal.checksums]
    side_files = [name for name in moves if name in journal.checksums]
    threads = STORE_THREADS if store.remote else 1
    list(ordered_map(move, shards_and_indexes, threads))
    list(ordered_map(move, side_files, threads))
    store.sync_folder(index_folder)
    store.sync_folder(work.output)

    draft = work.path("data", names.MANIFEST)
    store.make_folder(work.path("data"))
    store.write(draft, journal.manifest.encode())
    store.move(draft, work.final(names.MANIFEST))
    store.sync_folder(work.output)

    unfinished = Workspace(work.output)
    store.remove_tree(unfinished.path("jobs"))
    store.remove(work.path(names.JOURNAL))
    unfinished.remove_all()
