from contextlib import closing
from dataclasses import replace

from beam_pipeline.encode.subprocess_pool import SubprocessPool
from beam_pipeline.output import resume
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.plan.planning import open_for, plan_here
from beam_pipeline.storage.archives.mounts import Mounts
from beam_pipeline.storage.scratch import Scratch


def make_plan(config, output):
    with closing(SubprocessPool()) as children:
        return plan_here(config, open_for(config, output, Mounts()), Scratch(), children)


def planned_job(config):
    """A job that is ready for its graph to run."""
    work = Workspace(str(config.output))
    plan = make_plan(config, work.output)
    resume.prepare(work, plan, {})
    return Job(work).submit(replace(plan.spec, lanes=tuple((name,) for name in plan.spec.by_name)))
