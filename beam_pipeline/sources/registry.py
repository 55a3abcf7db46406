"""Asks every format for its evidence, and opens a source as the one that has the best."""

import os
from importlib import import_module
from typing import Protocol, cast

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.encodings import with_code_page
from beam_pipeline.sources.joins import JoinedSource, joined
from beam_pipeline.sources.options import FORMATS, LabelOptions
from beam_pipeline.sources.probe import Context, Evidence, Probe, Strength
from beam_pipeline.storage import paths


class Format(Protocol):
    """A module of `formats`."""

    OPTIONS: tuple[str, ...]  # those of _FORMAT_OPTIONS that it takes

    def detect(self, probe: Probe) -> Evidence | None:
        """It is asked of files and of folders."""

    def open_source(self, probe: Probe) -> Source:
        """Under --format, this is called whatever `detect` would say."""


_FORMAT_OPTIONS = (
    *("attributes", "image_column", "label_column", "label_type"),
    *("header_line", "split_column", "decimal"),
)
_UNREAD = "unread"  # knows the formats that cannot be read, so as to refuse them by name


def _load(module: str) -> Format:
    return cast(Format, import_module(f"{__package__}.formats.{module}"))


def open_source(source: PathLike | Source, options: LabelOptions, context: Context) -> Source:
    if isinstance(source, str | os.PathLike):
        probe = Probe(paths.absolute(source), options, context)
        probe = probe if probe.is_folder else with_code_page(probe, _open)
        opened, options = _open(probe), probe.options
    elif isinstance(source, Source):
        _refuse_options(opened := source, options, ())
    else:
        raise UsageError(f"The source must be a path, or have info() and rows(); not {source!r}.")
    return opened if isinstance(opened, JoinedSource) else joined(opened, options)


def _open(probe: Probe) -> Source:
    kind = _load(FORMATS[probe.options.format]) if probe.options.format else _detect(probe)
    opened = kind.open_source(probe)
    _refuse_options(opened, probe.options, kind.OPTIONS)
    return opened


def _detect(probe: Probe) -> Format:
    modules = {module: name for name, module in reversed(FORMATS.items())}
    found = {module: evidence for module in modules if (evidence := _load(module).detect(probe))}
    # Asked last, since it walks a whole folder for a hint that any marks would outweigh.
    is_marked = any(evidence.strength == Strength.MARKS for evidence in found.values())
    if not is_marked and (hint := _load(_UNREAD).detect(probe)):
        found[_UNREAD] = hint
    if not found:
        raise UsageError(
            f"{probe.name} holds no images."
            if probe.is_folder
            else f"{probe.name} lists no images."
        )
    most = max(evidence.strength for evidence in found.values())
    best = sorted(module for module, evidence in found.items() if evidence.strength == most)
    if len(best) > 1:
        readings = " or ".join(f"{modules[module]} ({found[module].seen})" for module in best)
        raise UsageError(f"{probe.name} could be {printable(readings)}. Choose with --format.")
    return _load(best[0])


def _refuse_options(source: Source, options: LabelOptions, taken: tuple[str, ...]) -> None:
    for name in _FORMAT_OPTIONS:
        # Any source may be told that its labels are classes.
        if getattr(options, name) not in (None, "class") and name not in taken:
            raise UsageError(
                f"--{name.replace('_', '-')} is for tables and lists, but the source is "
                f"{source.info().description}."
            )
