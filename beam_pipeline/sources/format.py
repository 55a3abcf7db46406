"""What a format's module provides, and what detection decides about a source."""

from dataclasses import dataclass
from typing import Protocol

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.options import LabelOptions


@dataclass(frozen=True)
class SourceSpec:
    """What detection decided. It is plain data, so a worker can open the source from it."""

    path: str  # absolute, as the user gave it
    module: str  # the format's module in `formats`
    options: LabelOptions
    detected_format: str = ""  # the format's name, unless the user gave --format


class Format(Protocol):
    """A module of `formats`.

    One whose files pack many images may also have `scans(probe) -> list[Scan]`. Workers run those
    in parallel before `open_source`, which gets their results from `probe.context.scanner`.
    """

    OPTIONS: tuple[str, ...]  # those of TABLE_OPTIONS that it takes

    def detect(self, probe: Probe) -> Evidence | None:
        """Returns the evidence that a file or a folder is in this format, if there is any."""

    def open_source(self, probe: Probe) -> Source:
        """Opens the source. Under --format, this is called whatever `detect` would say."""
