from contextlib import closing
from dataclasses import replace

from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.output import resume
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.plan.planning import plan_here
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.storage.scratch import Scratch
from tests.support.making import open_labels


def make_plan(config, output):
    context = Context(output, config.layout, wants_splits=not config.shards.has_shares)
    with closing(SubprocessPool()) as pool:
        opened = open_labels(config.source, config.labels, context)
        return plan_here(config, opened, Scratch(), pool)


def planned_job(config):
    """A job that is ready for its graph to run."""
    work = Workspace(str(config.output))
    plan = make_plan(config, work.output)
    resume.prepare(work, plan, {})
    return Job(work).submit(replace(plan.spec, lanes=tuple((name,) for name in plan.spec.by_name)))
