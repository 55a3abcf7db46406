"""Will read captions from a text file beside each image. Only its place in the registry exists so far."""

from beam_pipeline.sources.detect.probe import Evidence, Probe

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    return None
