"""Chooses who plans a job: the cluster, this machine's workers, or the launcher alone."""

import os
import uuid
from contextlib import ExitStack, closing
from dataclasses import replace

from beam_pipeline.core.system.allocator import return_freed_memory
from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.layouts import Layout
from beam_pipeline.output.base_dataset_lookup import find_base_dataset
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan, plan_here
from beam_pipeline.plan.task import Planning
from beam_pipeline.plan.update.base_dataset import BaseDataset
from beam_pipeline.plan.update.inherited_settings import inherit_settings
from beam_pipeline.runners.base import Runner
from beam_pipeline.runners.local import LocalRunner, WorkerCrash
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.options import input_paths
from beam_pipeline.sources.read_task import ReadTask, UnopenedSource, begin_reading
from beam_pipeline.sources.reading import OpenedSource
from beam_pipeline.sources.scanning import Scanner
from beam_pipeline.sources.text import byte_ranges
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.scratch import Scratch


def make_plan(
    config: Config,
    work: Workspace,
    runner: Runner,
    scratch: Scratch,
    mounts: Mounts,
    is_dry: bool = False,
) -> Plan:
    """Returns the plan, which can be used until `scratch` or `mounts` is closed."""
    config = replace(config, **config.functions)  # so that they are packed only once
    if config.decode:
        config = replace(config, labels=replace(config.labels, takes_any_file=True))
    base = find_base_dataset(work, config)
    if base is None:
        return _plan(config, None, work, runner, scratch, mounts, is_dry)
    config, inherited = inherit_settings(config, base)
    plan = _plan(config, base, work, runner, scratch, mounts, is_dry)
    catalog = plan.spec.catalog
    catalog = replace(catalog, source_summary=(*inherited, *catalog.source_summary))
    return replace(plan, spec=replace(plan.spec, catalog=catalog))


def _plan(
    config: Config,
    base: BaseDataset | None,
    work: Workspace,
    runner: Runner,
    scratch: Scratch,
    mounts: Mounts,
    is_dry: bool,
) -> Plan:
    layout = config.layout.name if isinstance(config.layout, Layout) else config.layout
    context = Context(
        work.output,
        layout,
        not config.shards.has_shares,
        Scanner(mounts, scratch),
        base_manifest=base.manifest if base else None,
        split_names=tuple(config.shards.split_names) if config.shards.has_shares else (),
    )
    path = paths.absolute(config.source) if isinstance(config.source, str | os.PathLike) else ""
    # Nothing says that a cluster's workers can see a label file that is on a disk.
    may_use_cluster = runner.plans_from_stores and bool(paths.scheme(path)) and not is_dry
    with ExitStack() as stack:
        local = runner
        if not isinstance(runner, LocalRunner):
            local = stack.enter_context(closing(LocalRunner({}, detach=False, workers=None)))
        with closing(SubprocessPool()) as pool:
            # Start whichever process will be needed, while the source is opened.
            if not _is_likely_partitioned(path):
                pool.warm_up()
            elif not may_use_cluster:
                local.start()
            source = begin_reading(config.source, config.labels, context)
            if isinstance(source, OpenedSource) and not _needs_workers(source, config):
                return plan_here(config, source, scratch, pool, base)
        schemes = set(map(paths.scheme, (path, work.output, *input_paths(config.labels))))
        on_cluster = may_use_cluster and _cluster_can_open(source, config)
        if on_cluster:
            for folder in config.labels.image_folders or [path]:
                runner.check_path("--images", folder)
        scratch.spill(work.path(f"plan-{uuid.uuid4().hex[:12]}") if on_cluster else None)
        task = Planning.submit(config, ReadTask.submit(source, context), base)
        pieces = len(source.scans if isinstance(source, UnopenedSource) else source.partitions)
        del source, context  # the workers have all that they hold
        mounts.detach_all()
        return_freed_memory()
        if on_cluster:
            runner.run_task(task, max(pieces, 1), schemes)
        else:
            _plan_locally(task, local, schemes)
    mounts.attach(task.read_task.stores)
    return task.answer()


def _is_likely_partitioned(path: str) -> bool:
    info = store_for(path).info(path) if path and paths.parent(path) != path else None
    return info is not None and info.size > byte_ranges.PART_BYTES


def _needs_workers(source: OpenedSource, config: Config) -> bool:
    """Returns whether workers should plan the job, and not this process.

    A source of the caller's own stays here, since its values need not survive pickling.
    """
    reads_images = config.drop_duplicates or config.image.cuts
    return len(source.partitions) > 1 or (reads_images and source.path is not None)


def _cluster_can_open(source: OpenedSource | UnopenedSource, config: Config) -> bool:
    """Returns whether a cluster's workers can see all the files that they would have to open.

    A worker that opens a source reads its side lists too, so those must be in a store.
    """
    if isinstance(source, OpenedSource):
        return True
    return all(map(paths.scheme, input_paths(config.labels)))


def _plan_locally(task: Planning, runner: Runner, schemes: set[str]) -> None:
    """Runs the planning on this machine's workers.

    A worker decodes a few images itself, which saves starting a process, unless that crashes.
    """
    try:
        runner.run_task(replace(task, trusts_images=True), None, schemes)
    except WorkerCrash:
        runner.run_task(task, None, schemes)
