"""Readies the workspace for a job, so that it goes on from the shards that `survey` has kept."""

from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.dataset.ledger import StoredLedger
from beam_pipeline.output.ledger import ensure_ledger_section
from beam_pipeline.output.receipts import Receipt
from beam_pipeline.output.workspace import EDIT, FOLDERS, ROW_DIGESTS, STORE_THREADS, Workspace
from beam_pipeline.plan.planning import Plan


def prepare(work: Workspace, plan: Plan, kept: dict[str, Receipt]) -> None:
    """Leaves in .work only the `kept` shards, their receipts, and the rows of all other shards."""
    store = work.store
    _remove_stale_work(work, kept)
    for folder in FOLDERS:
        store.make_folder(work.path(folder))
    ledger = StoredLedger(work.output)

    def prepare_shard(name: str) -> None:
        if plan.spec.by_name[name].is_edited:  # the commit needs this too
            store.write(work.path("rows", name + EDIT), plan.edit(name).to_json())
        if name in kept:
            ensure_ledger_section(work, plan, kept[name], ledger)
            work.keep(kept[name], whole=True)
        else:
            store.write(work.path("rows", f"{name}.json"), plan.rows(name))
            if plan.spec.has_members:
                store.write(work.path("rows", f"{name}.members"), plan.members(name))

    list(ordered_map(prepare_shard, plan.spec.by_name, STORE_THREADS))
    for name, section in plan.learned_row_digests().items():
        store.write(work.path("rows", name + ROW_DIGESTS), section)


def _remove_stale_work(work: Workspace, kept: dict[str, Receipt]) -> None:
    """Removes all that earlier runs left behind, except what belongs to the kept shards."""
    needed = set()
    for name, receipt in kept.items():
        needed.add(("done", f"{name}.json"))
        if receipt.file:
            needed |= {("data", receipt.file + suffix) for suffix in ("", ".idx", ROW_DIGESTS)}
    work.store.remove_tree(work.staging.path())
    for folder in ("jobs", "done", "runs", "rows", "data"):  # receipts go before their files
        stale = [name for name in work.files(folder) if (folder, name) not in needed]
        paths = [work.path(folder, name) for name in stale]
        list(ordered_map(work.store.remove, paths, STORE_THREADS))
