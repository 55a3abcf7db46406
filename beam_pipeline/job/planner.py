"""Chooses who plans a job: the cluster, this machine's workers, or the launcher alone."""

import os
import uuid
from contextlib import ExitStack, closing
from dataclasses import replace

from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.fields.layouts import LAYOUTS
from beam_pipeline.output.appended_manifest import find_base_dataset
from beam_pipeline.output.workspace import Workspace
from beam_pipeline.plan.config import Config
from beam_pipeline.plan.planning import Plan, open_for, plan_here
from beam_pipeline.plan.task import Planning
from beam_pipeline.runners.base import Runner
from beam_pipeline.runners.local import LocalRunner
from beam_pipeline.storage import paths, store_for
from beam_pipeline.storage.archives.mounts import ARCHIVES, Mounts
from beam_pipeline.storage.scratch import Scratch

LARGE_BYTES = 32 << 20  # a smaller list is read in the time that workers would take to start
MANY_PARTS = 10  # likewise, of groups of annotation files


def make_plan(
    config: Config,
    work: Workspace,
    runner: Runner,
    scratch: Scratch,
    mounts: Mounts,
    is_dry: bool = False,
) -> Plan:
    """The plan's rows last until `scratch` is closed, and its archives until `mounts` is."""
    base_dataset = find_base_dataset(work, config)
    if base_dataset and config.layout is None and base_dataset.manifest.layout in LAYOUTS:
        config = replace(config, layout=base_dataset.manifest.layout)
    labels = paths.absolute(config.source) if isinstance(config.source, str | os.PathLike) else ""
    # Nothing says that a cluster's workers can see a label file that is on a disk.
    on_cluster = runner.plans_from_stores and paths.scheme(labels) and not is_dry
    with ExitStack() as stack:
        is_apart = not on_cluster and not isinstance(runner, LocalRunner)
        planner = LocalRunner({}, detach=False, workers=None) if is_apart else runner
        if (is_large := _is_large(labels)) and not on_cluster:
            stack.enter_context(closing(planner)).start()
        with closing(SubprocessPool()) as children:
            children.warm_up()  # while the labels are read
            opened = open_for(config, work.output, mounts, base_dataset)
            # No other process knows the members of an archive.
            if mounts or len(opened.parts) <= (0 if is_large else MANY_PARTS):
                return plan_here(config, opened, scratch, children, base_dataset)
        images = os.fspath(opened.options.images or labels)
        if on_cluster:
            runner.check_path("--images", images)
        scratch.spill(work.path(f"plan-{uuid.uuid4().hex[:12]}") if on_cluster else None)
        task = Planning.ask(config, opened, scratch, base_dataset)
        schemes = set(map(paths.scheme, (labels, images, work.output)))
        planner.work_on(task, len(opened.parts), schemes)
    return task.answer()


def _is_large(path: str) -> bool:
    is_packed = path.lower().endswith((*ARCHIVES, ".parquet"))
    info = store_for(path).info(path) if path and not is_packed else None
    return info is not None and info.size > LARGE_BYTES
