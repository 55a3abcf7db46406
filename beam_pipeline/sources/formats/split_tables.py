"""Will read a folder that has a label table in each split's folder. Only its place in the registry exists so far."""

from beam_pipeline.sources.detect.probe import Evidence, Probe

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    return None
