"""The job's Beam metrics."""

from apache_beam.metrics import Metrics

NAMESPACE = "img2tfrecord"
_READ, _WRITTEN, _REJECTED = (
    Metrics.counter(NAMESPACE, f"rows_{name}") for name in ("read", "written", "rejected")
)


def count_rows(read: int = 0, written: int = 0, rejected: int = 0) -> None:
    _READ.inc(read)
    _WRITTEN.inc(written)
    _REJECTED.inc(rejected)
