"""Runs one conversion from start to end: plans, surveys the output folder, runs, and checks.

Some words that are used here:

- A lane is the list of shards that one worker makes.
- A receipt is a finished shard's record of what was written.
- The journal lists the file moves of a commit. One that is left over shows a stopped commit.
- The spool holds copies of images from containers that can only be read in order, like .tar.gz.
"""

import os
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from tempfile import TemporaryDirectory
from typing import Any, Unpack, overload

from beam_pipeline.core.errors import JobError, UsageError
from beam_pipeline.core.manifest import Manifest, all_shards
from beam_pipeline.core.messages import counted, listed, log, printable, size_text
from beam_pipeline.core.names import MANIFEST
from beam_pipeline.core.options import PathLike, check_type
from beam_pipeline.core.system.allocator import return_freed_memory
from beam_pipeline.dataset.folder import find_manifest
from beam_pipeline.encode.tally import STAND_IN, Noted
from beam_pipeline.job.keywords import Options, config_from_keywords
from beam_pipeline.job.lazy_lock import LazyOutputLock
from beam_pipeline.job.observers import Observer, observer_for_caller
from beam_pipeline.job.planner import make_plan
from beam_pipeline.output import resume
from beam_pipeline.output.change_list import change_lines
from beam_pipeline.output.commit import commit
from beam_pipeline.output.duplicate_warning import warn_of_copies
from beam_pipeline.output.metadata import total_tally
from beam_pipeline.output.spooling import Spooling, request_spool
from beam_pipeline.output.survey import survey
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan
from beam_pipeline.plan.spec import JobSpec, SpooledContainer
from beam_pipeline.plan.update.damaged_shards import lost_shards_message
from beam_pipeline.runners.base import Lanes, Runner
from beam_pipeline.runners.targets import find_target
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.cursors import close_shared_cursors
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.scratch import Scratch

_NOT_GIVEN = object()


@dataclass(frozen=True)
class Outcome:
    """What a call of `run` came to."""

    manifest: Manifest | None  # None if the job was left running on a cluster
    was_finished: bool = False  # whether the dataset was complete already, so nothing was done
    stand_ins: int = 0  # images that were found under another extension
    added: int | None = None  # how many records were added, if the dataset was there before
    updated: int = 0
    removed: int = 0


@overload
def convert(config: Config, pipeline_options: Any = None) -> Manifest: ...


@overload
def convert(
    source: Any, output: PathLike, *, pipeline_options: Any = None, **options: Unpack[Options]
) -> Manifest: ...


def convert(
    config: Any = _NOT_GIVEN, pipeline_options: Any = _NOT_GIVEN, /, **keywords: Any
) -> Manifest:
    """Run a conversion, or the rest of a stopped one, and return the dataset's manifest.

    Call it as `convert(source, output, height=64, ...)`, with the command's options as keywords, or
    as `convert(Config(...))`. The source is a path, a list of `Row`s, a pandas, Polars or Arrow
    table, or a `Source`.

    `pipeline_options` is Beam's PipelineOptions or a list of its flags; without them the job
    runs on this machine. A notebook shows its progress. Warnings go to the logger `img2tfrecord`.
    Raises UsageError before anything is converted, and JobError after.
    """
    # In the first form, the two positions hold the source and the output.
    arguments = [one for one in (config, pipeline_options) if one is not _NOT_GIVEN]
    if "config" in keywords or isinstance(config, Config):
        return _convert_config(*arguments, **keywords)
    return _convert_source(*arguments, **keywords)


def _convert_source(
    source: Any, output: PathLike | None = None, *, pipeline_options: Any = None, **options: Any
) -> Manifest:
    if output is None:
        raise UsageError("convert needs a source and an output: convert(source, output).")
    return _convert_config(config_from_keywords(source, output, options), pipeline_options)


def _convert_config(config: Config, pipeline_options: Any = None) -> Manifest:
    check_type("config", config, Config)
    make_runner = find_target(pipeline_options)
    detach = False  # the caller waits for the manifest
    runner = make_runner(detach, config.workers)
    manifest = run(config, runner, observer_for_caller()).manifest
    assert manifest is not None
    return manifest


def dry_run(config: Config, runner: Runner) -> tuple[Plan, list[str]]:
    """Plans a conversion, and writes nothing to OUTPUT. Also lists what an update would change."""
    work = _open(config, runner)
    with ExitStack() as stack:
        scratch = stack.enter_context(closing(Scratch()))
        folders = stack.enter_context(ExitStack())  # which are removed once no mount is open

        def make_spool_folder() -> str:
            return paths.absolute(folders.enter_context(TemporaryDirectory(prefix="img2tfrecord-")))

        mounts = Mounts(make_spool_folder, config.drop_duplicates)
        stack.enter_context(mounts).callback(close_shared_cursors)
        with closing(runner):
            plan = make_plan(config, work, runner, scratch, mounts, is_dry=True)
        _check_paths(plan, runner)
        if not work.has_journal():
            try:
                kept = survey(work, plan, config).kept
            except UsageError as refusal:
                log.warning(str(refusal))
            else:
                _announce(work, plan.spec, set(kept))
        return plan, list(change_lines(work.output, plan)) if plan.spec.growth else []


def run(config: Config, runner: Runner, observer: Observer) -> Outcome:
    """Plans a conversion, keeps the shards that are done, and has the runner make the rest."""
    work = _open(config, runner)
    job = Job(work)
    with ExitStack() as stack:
        stack.callback(runner.close)
        runner.start(job)
        scratch = stack.enter_context(closing(Scratch()))
        lock = LazyOutputLock(work, stack)
        if work.has_journal():
            # Locking completes the stopped commit, whose dataset the plan may build on.
            lock.acquire()
        mounts = Mounts(lambda: lock.spool_folder, _needs_every_image(config, work))
        stack.enter_context(mounts).callback(close_shared_cursors)
        plan = make_plan(config, work, runner, scratch, mounts)
        runner.start(job)  # again, since planning may have been the runner's task meanwhile
        _check_paths(plan, runner)
        observer.planned(plan)
        held_lock = lock.acquire()
        stack.callback(runner.close)  # again, so that the workers end before the lock is released
        found = survey(work, plan, config)
        if found.is_finished:
            mounts.close()
            work.remove_all()
            return Outcome(find_manifest(work.output), was_finished=not lock.has_published)
        _announce(work, plan.spec, set(found.kept))
        resume.prepare(work, plan, found.kept)
        spec = _with_lanes(plan, set(found.kept), runner)
        spooled = _request_spool(job, plan, spec.lanes, lock)
        job.submit(replace(spec, expected=found.expected, spooled=spooled))
        lock.is_submitted = True
        inputs = (plan.first_image, plan.first_mask, *plan.spec.catalog.spread_folders)
        schemes = {paths.scheme(path) for path in (work.output, *inputs)}
        del plan  # the workers have the rows now
        scratch.close()
        mounts.close()
        return_freed_memory()
        observer.started(sum(job.spec.by_name[name].rows for name in found.kept), job.spec.rows)
        if spooled:
            _fill_spool(job, runner, schemes, lock)
        if not job.spec.lanes:  # no shard is left to make
            commit(job)
        else:
            runner.run(job, held_lock, schemes, observer.advanced)
            if runner.detach:
                return Outcome(None)
        return _finished(job)


def _needs_every_image(config: Config, work: Workspace) -> bool:
    """Returns whether all of the source's images will be read, as far as can be told beforehand."""
    if config.drop_duplicates:
        return True
    has_shards = work.store.info(work.final(MANIFEST)) or work.done()
    return config.shards.limit is None and not has_shards


def _request_spool(
    job: Job, plan: Plan, lanes: Lanes, lock: LazyOutputLock
) -> tuple[SpooledContainer, ...]:
    """Notes which images the unfinished shards need spooled, and returns their containers."""
    if not plan.spec.has_members:  # no image lies within a larger file
        return ()
    shards = [plan.sequential_members(name) for lane in lanes for name in lane]
    if not any(shard.containers for shard in shards):
        return ()
    return request_spool(job, shards, lock.spool_folder)


def _fill_spool(job: Job, runner: Runner, schemes: set[str], lock: LazyOutputLock) -> None:
    """Has the workers copy the requested images. Raises UsageError if a container is damaged."""
    spooling = Spooling(job)
    runner.run_task(spooling, spooling.count_sections(), schemes)
    if refusal := spooling.refusal():
        lock.is_submitted = False
        job.work.store.remove(job.file)
        if not job.work.done():
            job.work.store.remove_tree(job.work.path())
        raise refusal


def _open(config: Config, runner: Runner) -> Workspace:
    """Returns OUTPUT's workspace. Raises UsageError if the job cannot write there."""
    work = Workspace(paths.absolute(config.output))
    if work.store.info(work.output):
        raise UsageError(
            f"OUTPUT must be a folder, but {printable(os.fspath(config.output))} is a file."
        )
    work.refuse_links(UsageError)
    runner.check_path("OUTPUT", work.output)
    return work


def _check_paths(plan: Plan, runner: Runner) -> None:
    runner.check_path("The first image", plan.first_image)
    for folder in plan.spec.catalog.spread_folders:
        runner.check_path("A folder of images", folder)
    if plan.first_mask:
        runner.check_path("The first mask", plan.first_mask)


def _with_lanes(plan: Plan, kept: set[str], runner: Runner) -> JobSpec:
    """Returns the plan's spec, with the shards that are not `kept` dealt out to workers."""
    shards = (shard for shard in plan.spec.shards if shard.name not in kept)
    costs = {shard.name: shard.rows * plan.row_costs.get(shard.split, 1) for shard in shards}
    lanes, cores = runner.deal(costs) if costs else ((), 0)
    return replace(plan.spec, lanes=lanes, cores=cores)


def _announce(work: Workspace, spec: JobSpec, kept: set[str]) -> None:
    """Says how many shards are kept, and warns if the others will not fit on the disk."""
    if kept:
        log.info(f"Keeping {len(kept):,} of {counted(len(spec.shards), 'shard')}, done earlier.")
    if work.store.remote:
        return
    folder = next(filter(os.path.isdir, paths.with_parents(work.output)), None)
    if folder is None:  # a drive that does not exist, which locking OUTPUT will report
        return
    needed = spec.sizes.stored_record * sum(s.rows for s in spec.shards if s.name not in kept)
    if needed > (free := shutil.disk_usage(folder).free):
        log.warning(
            f"The shards need about {size_text(needed)}, but the disk has {size_text(free)} free."
        )


def _finished(job: Job) -> Outcome:
    """Checks that the job has committed its shards, and logs what its workers noticed."""
    spec, manifest = job.spec, find_manifest(job.work.output)
    # In a job that builds on a dataset, a repaired shard keeps its old receipt, and is not counted.
    repaired_shards = spec.expected if spec.growth else {}
    written = {
        shard.name: shard.fingerprint for shard in spec.shards if shard.name not in repaired_shards
    }
    receipts = [r for r in job.work.committed_receipts() if written.get(r.shard) == r.fingerprint]
    shards = all_shards(manifest) if manifest else []
    written_in_manifest = {receipt.listed for receipt in receipts}.intersection(shards)
    if not manifest or len(written_in_manifest) != len(written):
        raise JobError("The job ended without writing its manifest.")
    if spec.growth and spec.growth.lost:
        raise JobError(lost_shards_message(spec.growth.lost))
    if repaired := [f"{name} ({flaw})" for r in receipts for name, flaw in r.tally.repaired]:
        more = " receipts.jsonl names all." if len(repaired) > 10 else ""
        log.warning(
            f"Kept {counted(len(repaired), 'JPEG')} with flaws that can also be a sign of damage: "
            f"{listed(repaired, 10)}.{more}"
        )
    tally = total_tally(receipts)
    for line in tally.warnings():
        log.warning(line)
    added = [receipt for receipt in receipts if not spec.by_name[receipt.shard].is_edited]
    warn_of_copies(job.work.output, manifest, {receipt.shard for receipt in added})
    outcome = Outcome(manifest, stand_ins=tally.notes.get(STAND_IN, Noted()).count)
    if not spec.growth:
        return outcome
    updated, removed = spec.growth.updated, spec.growth.removed
    return replace(outcome, added=total_tally(added).records, updated=updated, removed=removed)
