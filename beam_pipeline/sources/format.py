"""What a format's module provides, and what detection decides about a source."""

from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.options import LabelOptions


@dataclass(frozen=True)
class SourceSpec:
    """What detection decided. It is plain data, so a worker can open the source from it."""

    path: str  # SOURCE, made absolute
    module: str  # the format's module in `formats`
    options: LabelOptions  # with absolute paths, and with the text encoding if that was inferred
    detected_format: str = ""  # the format's name, unless the user gave --format
    is_encoding_inferred: bool = False  # whether `options.text_encoding` is not the user's


class Format(Protocol):
    """A module of `formats`. It also needs a line in `known_formats.KNOWN_FORMATS`.

    One whose files pack many images may also have `scans(probe) -> list[Scan]`. Workers run those
    in parallel before `open_source`, which gets their results from `probe.context.scanner`.
    """

    OPTIONS: tuple[str, ...]  # those of TABLE_OPTIONS that it takes

    def detect(self, probe: Probe) -> Evidence | None:
        """Returns the evidence that a file or a folder is in this format, if there is any.

        It may be asked about any path, also one in another format or one that does not exist.
        """

    def open_source(self, probe: Probe) -> Source:
        """Opens the source. It cannot count on `detect` having run, nor on its answer.

        Under --format, and on a worker, only this function is called.
        """


def load_format(module: str) -> Format:
    """Imports a format's module, given its name below `formats`."""
    return cast(Format, import_module(f"{__package__}.formats.{module}"))
