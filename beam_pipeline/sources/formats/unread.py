"""Datasets that cannot be read, known by their marks so that they are refused by name."""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.probe import Evidence, Probe

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    return None


def open_source(probe: Probe) -> Source:
    raise UsageError(f"{probe.name} cannot be read.")
