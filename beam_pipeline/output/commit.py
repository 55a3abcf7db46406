"""The switch from unfinished work to a dataset. Any step of it can be stopped and done again."""

import json
from collections import Counter
from collections.abc import Iterable

from beam_pipeline.core import names
from beam_pipeline.core.errors import Error, JobError
from beam_pipeline.core.manifest import Manifest, all_files, dump_manifest
from beam_pipeline.core.messages import counted, listed, printable, quoted
from beam_pipeline.core.parallel import ordered_map
from beam_pipeline.dataset.folder import find_manifest
from beam_pipeline.encode.tally import Tally
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.summary import describe, rejected_text, total
from beam_pipeline.output.workspace import JOURNAL, STORE_THREADS, Job, Workspace
from beam_pipeline.storage import paths


def commit(job: Job) -> None:
    work, store = job.work, job.work.store
    if finish_switch(work) or not job.is_open():
        return
    receipts = _checked_receipts(job)
    _check_rejections(job, total(receipts))
    manifest, files = describe(job.spec, receipts)
    old = find_manifest(work.output)
    owned = owned_files(work, all_files(manifest), old, JobError)
    moves = {}
    for number, (name, content) in enumerate(files.items()):
        moves[name] = f"{job.token}-{number}"
        store.write(work.path("data", moves[name]), content)
    for receipt in receipts:
        if receipt.file:
            moves[receipt.shard] = receipt.file
            if job.spec.has_index:
                moves[names.index_name(receipt.shard)] = f"{receipt.file}.idx"
    stale = sorted(owned - set(all_files(manifest)))
    journal = {"moves": moves, "stale": stale, "manifest": dump_manifest(manifest).decode()}
    store.sync_folder(work.path("data"))
    store.write(work.path(JOURNAL), json.dumps(journal).encode())
    store.sync_folder(work.path())
    finish_switch(work)


def finish_switch(work: Workspace) -> bool:
    """Carry out the journal, if there is one. Meanwhile the folder has no manifest."""
    store = work.store
    if store.info(work.path(JOURNAL)) is None:
        return False
    journal = json.loads(store.read(work.path(JOURNAL)))
    if not all(map(names.is_inside, [*journal["stale"], *sum(journal["moves"].items(), ())])):
        raise JobError(f"{paths.shown(work.path(JOURNAL))} names a file outside its folder.")
    store.remove(work.final(names.MANIFEST))
    store.sync_folder(work.output)
    list(ordered_map(store.remove, map(work.final, journal["stale"]), STORE_THREADS))
    indexes = work.final(names.INDEX_FOLDER)
    if _has_index(journal["moves"]):
        store.make_folder(indexes)
    elif _has_index(journal["stale"]) and not store.remote:
        store.remove(indexes)
    waiting = set(work.files("data"))
    moves = [(source, name) for name, source in journal["moves"].items() if source in waiting]

    def move(pair: tuple[str, str]) -> None:
        store.move(work.path("data", pair[0]), work.final(pair[1]))

    list(ordered_map(move, moves, STORE_THREADS if store.remote else 1))
    store.sync_folder(indexes)
    store.sync_folder(work.output)
    store.write(work.path("data", names.MANIFEST), journal["manifest"].encode())
    move((names.MANIFEST, names.MANIFEST))
    store.sync_folder(work.output)
    store.remove_tree(work.path("jobs"))
    store.remove(work.path(JOURNAL))
    store.remove_tree(work.path())
    return True


def _has_index(files: Iterable[str]) -> bool:
    return any(name.startswith(f"{names.INDEX_FOLDER}/") for name in files)


def owned_files(
    work: Workspace, wanted: list[str], old: Manifest | None, error: type[Error]
) -> set[str]:
    """The files of the dataset that is there. Raises `error` if another has a `wanted` name."""
    owned = set(all_files(old) if old else ())
    if old is None and (shards := [receipt.shard for receipt in work.committed_receipts()]):
        # The manifest was lost, but the receipts show that a dataset of ours is here.
        owned = {*shards, *(name for name in wanted if ".tfrecord" not in name)}
    folders, files = work.store.children(work.output)
    present = {*folders, *files}
    if names.INDEX_FOLDER in folders:
        indexes = work.store.children(work.final(names.INDEX_FOLDER))
        present |= {f"{names.INDEX_FOLDER}/{name}" for part in indexes for name in part}
    needed = set(wanted)
    if names.INDEX_FOLDER in files and _has_index(needed):
        needed.add(names.INDEX_FOLDER)
    if foreign := sorted(needed & present - owned):
        raise error(
            f"{printable(paths.shown(work.output))} has {listed(foreign, 3)}, which img2tfrecord "
            "did not write and never replaces. Move them away, or choose another OUTPUT."
        )
    return owned


def _checked_receipts(job: Job) -> list[Receipt]:
    """One for each shard, in order, having checked that listed = written + rejected."""
    found = {receipt.shard: receipt for receipt in job.work.receipts("done")}
    for shard in job.spec.shards:
        receipt = found.get(shard.name)
        if receipt is None or receipt.recipe != shard.recipe:
            raise JobError(f"{shard.name} was not finished.")
        written, rejected = receipt.tally.records, len(receipt.tally.rejected)
        if written + rejected != shard.rows:
            raise JobError(
                f"{shard.name} lists {shard.rows:,} rows, but {written:,} were written and "
                f"{rejected:,} rejected."
            )
    return [found[shard.name] for shard in job.spec.shards]


def _check_rejections(job: Job, tally: Tally) -> None:
    allowed = job.spec.bad_rows_allowed
    if len(tally.rejected) <= allowed and tally.records:
        return
    path = job.work.path(names.REJECTED)
    job.work.store.write(path, rejected_text(tally))
    reason, count = Counter(row["reason"] for row in tally.rejected).most_common(1)[0]
    example = next(row["filename"] for row in tally.rejected if row["reason"] == reason)
    cure = "Mend them or raise --max-bad" if tally.records else "Mend them"
    raise JobError(
        f"Rejected {len(tally.rejected):,} of {counted(job.spec.rows, 'row')}"
        + (f", but --max-bad allows {allowed:,}. " if tally.records else ". ")
        + f"For {count:,}, such as {quoted(example)}: {printable(reason)}. "
        f"All are listed in {printable(paths.shown(path))}. {cure}."
    )
