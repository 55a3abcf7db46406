"""Will read Label Studio's JSON. Only its place in the registry exists so far."""

from beam_pipeline.sources.detect.probe import Evidence, Probe

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    return None
