"""Will read lists whose lines are `name x1,y1,x2,y2,class …`. Only its place in the registry exists so far."""

from beam_pipeline.sources.detect.probe import Evidence, Probe

OPTIONS = ()


def detect(probe: Probe) -> Evidence | None:
    return None
