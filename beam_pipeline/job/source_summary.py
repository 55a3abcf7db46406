"""The lines that say how a planned job has read its source."""

from beam_pipeline.core.messages import counted, listed, printable
from beam_pipeline.plan.planning import Plan
from beam_pipeline.storage import paths


def source_lines(plan: Plan) -> list[str]:
    """Returns the source summary: what the source is, how it was read, and which labels it has."""
    catalog = plan.spec.catalog
    field_summaries = (field.summary(catalog.names_of(field)) for field in catalog.schema.fields)
    labels = "; ".join(filter(None, field_summaries))
    folders = [paths.shown(folder) for folder in catalog.spread_folders or [catalog.images]]
    return [
        f"Source: {printable(catalog.description)}, {counted(plan.listed, 'row')}, "
        f"images in {listed(folders, 3)}",
        *(f"  {printable(line)}" for line in catalog.source_summary),
        f"Labels: {labels or 'none'}",
    ]
