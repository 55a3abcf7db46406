from dataclasses import replace

from beam_pipeline.job import resume
from beam_pipeline.job.planning import make_plan
from beam_pipeline.job.workspace import Job, Workspace


def planned_job(config):
    """A job that is ready for its graph to run."""
    work = Workspace(str(config.output))
    plan = make_plan(config, work.output)
    resume.prepare(work, plan, {})
    return Job.submit(work, replace(plan.spec, lanes=tuple((name,) for name in plan.row_lists)))
