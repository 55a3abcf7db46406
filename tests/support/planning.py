from dataclasses import replace

from beam_pipeline.output import resume
from beam_pipeline.output.workspace import Job, Workspace
from beam_pipeline.plan.planning import make_plan


def planned_job(config):
    """A job that is ready for its graph to run."""
    work = Workspace(str(config.output))
    plan = make_plan(config, work.output)
    resume.prepare(work, plan, {})
    return Job.submit(work, replace(plan.spec, lanes=tuple((name,) for name in plan.row_lists)))
