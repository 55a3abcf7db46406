"""One conversion from start to end: plan, look at the output folder, run, and check."""

import os
import shutil
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from beam_pipeline.core.errors import JobError, UsageError
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import counted, listed, log, printable, size_text
from beam_pipeline.core.options import Config
from beam_pipeline.core.parallel import usable_cores
from beam_pipeline.job import lock, resume
from beam_pipeline.job.commit import commit, finish_switch
from beam_pipeline.job.lanes import deal
from beam_pipeline.job.local import LocalRunner
from beam_pipeline.job.planning import Plan, make_plan
from beam_pipeline.job.runner_options import Target, find_target
from beam_pipeline.job.spec import JobSpec
from beam_pipeline.job.workspace import JOURNAL, Job, Workspace
from beam_pipeline.storage import paths
from beam_pipeline.storage.dataset import find_manifest

if TYPE_CHECKING:
    from beam_pipeline.job.cluster import ClusterRunner


class Observer:
    """Hears of a conversion's steps. This one does nothing."""

    def planned(self, spec: JobSpec) -> None:
        pass

    def started(self, rows_kept: int, rows: int) -> None:
        pass

    def advanced(self, rows: int) -> None:
        pass


@dataclass(frozen=True)
class Outcome:
    manifest: Manifest | None  # None if the job was left running on a cluster
    was_finished: bool = False


def convert(config: Config, pipeline_options: Any = None) -> Manifest:
    """Run a conversion, or the rest of a stopped one, and return the dataset's manifest.

    `pipeline_options` is Beam's PipelineOptions or a list of its flags; without them the job
    runs on this machine. Warnings go to the logger `img2tfrecord`. Raises UsageError before
    anything is converted, and JobError after.
    """
    manifest = run(config, find_target(pipeline_options), Observer()).manifest
    assert manifest is not None
    return manifest


def dry_run(config: Config, target: Target, detach: bool = False) -> JobSpec:
    work, cluster = _workspace(config), _cluster(config, target, detach)
    plan = _plan(config, work, cluster)
    if not work.store.info(work.path(JOURNAL)):
        try:
            kept = resume.survey(work, plan, config).kept
        except UsageError as refusal:
            log.warning(str(refusal))
        else:
            _announce(work, plan.spec, set(kept))
    return plan.spec


def run(config: Config, target: Target, observer: Observer, detach: bool = False) -> Outcome:
    work, cluster = _workspace(config), _cluster(config, target, detach)
    with ExitStack() as stack:
        if cluster is None:
            local = stack.enter_context(closing(LocalRunner(target.local_options)))
        plan = _plan(config, work, cluster)
        observer.planned(plan.spec)
        claim = stack.enter_context(lock.claim(work))
        if finish_switch(work):
            log.info("Completed the switch to the dataset that an earlier run had finished.")
        found = resume.survey(work, plan, config)
        if found.is_finished:
            work.store.remove_tree(work.path())
            return Outcome(find_manifest(work.output), was_finished=True)
        _announce(work, plan.spec, set(found.kept))
        workers = config.workers or target.local_options.get("direct_num_workers") or usable_cores()
        resume.prepare(work, plan, found.kept)
        job = Job.submit(
            work, _with_lanes(plan.spec, set(found.kept), None if cluster else workers)
        )
        schemes = _schemes(work, plan)
        del plan  # the workers have the rows now
        observer.started(sum(job.spec.by_name[name].rows for name in found.kept), job.spec.rows)
        if not job.spec.lanes:
            commit(job)
        elif cluster:
            claim.mark(outlives_us=lambda: cluster.is_alive)
            cluster.run(job, schemes, observer.advanced)
            if detach:
                return Outcome(None)
        else:
            stack.callback(local.close)  # before the claim is released
            local.run(job, observer.advanced)
        return Outcome(_finished_manifest(job))


def _workspace(config: Config) -> Workspace:
    work = Workspace(paths.absolute(config.output))
    if work.store.info(work.output):
        raise UsageError(
            f"OUTPUT must be a folder, but {printable(os.fspath(config.output))} is a file."
        )
    return work


def _cluster(config: Config, target: Target, detach: bool) -> "ClusterRunner | None":
    if not target.runner:
        if detach:
            raise UsageError("--detach needs a cluster's --runner.")
        return None
    from beam_pipeline.job.cluster import ClusterRunner

    if config.workers:
        raise UsageError("--workers is for local runs. A cluster has its runner's own options.")
    cluster = ClusterRunner(target, detach)
    cluster.check_paths({"OUTPUT": paths.absolute(config.output)})
    return cluster


def _plan(config: Config, work: Workspace, cluster: "ClusterRunner | None") -> Plan:
    plan = make_plan(config, work.output)
    if cluster:
        cluster.check_paths({"The first image": plan.first_image})
    return plan


def _schemes(work: Workspace, plan: Plan) -> set[str]:
    return {paths.scheme(path) for path in (work.output, plan.first_image)}


def _with_lanes(spec: JobSpec, kept: set[str], cores: int | None) -> JobSpec:
    """A cluster balances the load itself, so there each shard is a lane."""
    rows = {shard.name: shard.rows for shard in spec.shards if shard.name not in kept}
    if cores is None or not rows:
        return replace(spec, lanes=tuple((name,) for name in rows))
    lanes, threads = deal(rows, cores)
    return replace(spec, lanes=lanes, threads=threads)


def _announce(work: Workspace, spec: JobSpec, kept: set[str]) -> None:
    if kept:
        log.info(f"Keeping {len(kept):,} of {counted(len(spec.shards), 'shard')}, done earlier.")
    if work.store.remote:
        return
    folder = work.output
    while not os.path.isdir(folder):
        folder = paths.parent(folder)
    needed = spec.sizes.stored_record * sum(s.rows for s in spec.shards if s.name not in kept)
    if needed > (free := shutil.disk_usage(folder).free):
        log.warning(
            f"The shards need about {size_text(needed)}, but the disk has {size_text(free)} free."
        )


def _finished_manifest(job: Job) -> Manifest:
    manifest, receipts = find_manifest(job.work.output), job.work.committed_receipts()
    if not manifest or [r.recipe for r in receipts] != [s.recipe for s in job.spec.shards]:
        raise JobError("The job ended without writing its manifest.")
    if mended := [f"{name} ({flaw})" for r in receipts for name, flaw in r.tally.mended]:
        log.warning(
            f"Kept {counted(len(mended), 'JPEG')} with flaws that can also be a sign of damage: "
            f"{listed(mended, 10)}." + (" receipts.jsonl names all." if len(mended) > 10 else "")
        )
    return manifest
