"""Chooses a source's format, by asking the known formats for their evidence.

A file goes to the first format that recognizes its bytes or its JSON. Any other file is opened as
text. For text and for folders, the format with the strongest evidence wins, and a tie is refused.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.format import load_format
from beam_pipeline.sources.known_formats import (
    FORMATS_BY_NAME,
    KNOWN_FORMATS,
    FileKind,
    KnownFormat,
    Stage,
)
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.text.json_kinds import is_json

_JSON_KINDS = (FileKind.JSON, FileKind.ANY_JSON_LINES, FileKind.ANY_JSON)
# All formats of a round are asked. The next round follows only if none of them is sure.
_ROUNDS = ((Stage.QUICK,), (Stage.ANNOTATIONS, Stage.PACKED), (Stage.EXPORTS,), (Stage.LAST,))
_LABEL_STAGES = (Stage.ANNOTATIONS, Stage.EXPORTS)


class Choice(NamedTuple):
    """The format that will read a source."""

    module: str
    detected_format: str  # its name, or "" if the user gave --format


def choose_format(probe: Probe) -> Choice:
    """Returns the format that --format names, or else the detected one. For `Probe.once`.

    Raises UsageError if no format fits, or if several fit equally well.
    """
    if probe.options.format:
        return Choice(FORMATS_BY_NAME[probe.options.format].module, "")
    if not probe.is_folder:
        if choice := probe.once(_format_of_bytes):
            return choice
        if is_json(probe.file):  # JSON is never sniffed as a table, which would only mislead
            for kind in _JSON_KINDS:
                if choice := _first_to_recognize(probe, kind):
                    return choice
    return _strongest(probe)


def is_text_file(probe: Probe) -> bool:
    """Returns whether the source is a file that its format will read as text."""
    if probe.is_folder:
        return False
    if probe.options.format:
        return FORMATS_BY_NAME[probe.options.format].file_kind != FileKind.BYTES
    return probe.once(_format_of_bytes) is None


def _format_of_bytes(probe: Probe) -> Choice | None:
    return _first_to_recognize(probe, FileKind.BYTES)


def _formats_in(stages: Iterable[Stage]) -> list[KnownFormat]:
    """Returns the formats of these stages, in the order of asking, and each module once."""
    by_module: dict[str, KnownFormat] = {}
    for stage in stages:
        for known in KNOWN_FORMATS:
            if known.stage == stage:
                by_module.setdefault(known.module, known)
    return list(by_module.values())


def _first_to_recognize(probe: Probe, kind: FileKind) -> Choice | None:
    """Returns the first format for this kind of file that has any evidence.

    One format's error is raised only if no other format recognizes the file.
    """
    errors = []
    for known in _formats_in(Stage):
        if known.file_kind != kind:
            continue
        try:
            if evidence := _ask(known, probe):
                return Choice(known.module, evidence.format)
        except UsageError as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return None


def _strongest(probe: Probe) -> Choice:
    """Returns the one format with the strongest evidence."""
    evidence, errors = _gather_evidence(probe)
    strength = _top_strength(evidence.values())
    if errors and strength == Strength.SHAPE:
        raise errors[0]
    if not evidence:
        raise UsageError(f"{probe.name} {'holds' if probe.is_folder else 'lists'} no images.")
    best = sorted(module for module in evidence if evidence[module].strength == strength)
    if len(best) > 1:
        rivals = [f"{evidence[module].format} ({evidence[module].seen})" for module in best]
        advice = _advise_on_tie(evidence, best)
        raise UsageError(f"{probe.name} could be {printable(' or '.join(rivals))}.{advice}")
    return Choice(best[0], evidence[best[0]].format)


def _advise_on_tie(evidence: Mapping[str, Evidence], modules: Iterable[str]) -> str:
    """Returns the sentence that offers those of the tied formats that --format can name."""
    names = dict.fromkeys(evidence[module].format for module in modules)
    choices = [f"--format {name}" for name in names if name in FORMATS_BY_NAME]
    return f" Choose with {' or '.join(choices)}." if choices else ""


def _gather_evidence(probe: Probe) -> tuple[dict[str, Evidence], list[UsageError]]:
    """Returns the formats' evidence by module, and the errors of those that failed to look."""
    by_module: dict[str, Evidence] = {}
    errors = []
    for stages in _ROUNDS:
        if _top_strength(by_module.values()) > Strength.HINT:
            break
        for known in _formats_in(stages):
            if known.stage in _LABEL_STAGES and _wants_only_images(probe):
                continue
            try:
                if evidence := _ask(known, probe):
                    by_module[known.module] = evidence
            except UsageError as error:  # a file that is no table may still be WIDER FACE's list
                errors.append(error)
    return by_module, errors


def _ask(known: KnownFormat, probe: Probe) -> Evidence | None:
    """Returns a format's evidence, with the format's name filled in."""
    evidence = load_format(known.module).detect(probe)
    if evidence is None:
        return None
    return evidence._replace(format=evidence.format or known.name)


def _top_strength(evidence: Iterable[Evidence]) -> Strength:
    return max((item.strength for item in evidence), default=Strength.SHAPE)


def _wants_only_images(probe: Probe) -> bool:
    """Returns whether the user asks for a folder's images, and for nothing from label files."""
    options = probe.options
    wants_more = any(
        (options.annotations, options.keep_columns, options.mask_column, options.group_column)
    )
    return probe.is_folder and options.label_type == NONE and not (wants_more or options.conditions)
