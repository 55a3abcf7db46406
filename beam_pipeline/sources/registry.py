"""Asks every format for its evidence, and opens a source as the one that has the best."""

from dataclasses import replace
from importlib import import_module
from typing import Any, cast

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import printable
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.selection import check_taken
from beam_pipeline.sources.annotations.unlabelled import Unlabelled
from beam_pipeline.sources.detect.probe import Context, Evidence, Probe, Strength
from beam_pipeline.sources.format import Format, SourceSpec
from beam_pipeline.sources.joins.masks import MaskedSource
from beam_pipeline.sources.joins.side_lists import JoinedSource, joined
from beam_pipeline.sources.mounting import mount_options, mount_source
from beam_pipeline.sources.options import FORMATS, NONE, TABLE_OPTIONS, LabelOptions
from beam_pipeline.sources.scanning import Scan
from beam_pipeline.sources.text.encodings import with_code_page
from beam_pipeline.sources.text.json_kinds import is_json, is_json_lines
from beam_pipeline.storage import paths

_UNREAD = "unsupported"  # knows the formats that cannot be read, so as to refuse them by name
# Each walks a whole folder, so they are asked only if no other format has found its marks.
_WALKING = (
    "coco.single_file",
    "voc.source",
    "yolo.source",
    "labelme.source",
    "imagefolder",
    "mask_folders",
)
_PACKED = ("parquet.source", "webdataset", "tfrecord")  # they walk too
_NO_TEXT = ("extracted", "parquet", "webdataset", "tfrecord")


def _load(module: str) -> Format:
    return cast(Format, import_module(f"{__package__}.formats.{module}"))


def detect_source(source: PathLike, options: LabelOptions, context: Context) -> SourceSpec:
    """Decides which format a path is in. Raises UsageError if none fits, or several do."""
    probe = _probe(path := paths.absolute(source), options, context)
    if not probe.is_folder and (options.format or probe.once(_packed_file)) not in _NO_TEXT:
        probe = with_code_page(probe, _open)
    context.probes[path] = probe
    module, name = (FORMATS[options.format], "") if options.format else probe.once(_detect)
    return SourceSpec(path, module, probe.options, name)


def scans_of(spec: SourceSpec, context: Context) -> list[Scan[Any]]:
    """Returns the scans that workers can run in parallel before the source is opened."""
    scans = getattr(_load(spec.module), "scans", None)
    return scans(_probe_for(spec, context)) if scans else []


def open_spec(spec: SourceSpec, context: Context) -> Source:
    """Opens a source as detection has described it, in this process or in another."""
    kind = _load(spec.module)
    opened = kind.open_source(_probe_for(spec, context))
    return _with_joins(_with_options(opened, spec.options, kind.OPTIONS), spec.options)


def open_custom(source: Source, options: LabelOptions, context: Context) -> Source:
    """Applies the options to a source of the caller's own."""
    if not isinstance(source, Source):
        raise UsageError(f"The source must be a path, or have info() and rows(); not {source!r}.")
    mount_options(options, context.mounts)
    return _with_joins(_with_options(source, options, ()), options)


def _probe(path: str, options: LabelOptions, context: Context) -> Probe:
    mount_options(options, context.mounts)
    return Probe(mount_source(path, options, context.mounts), options, replace(context, given=path))


def _probe_for(spec: SourceSpec, context: Context) -> Probe:
    return context.probes.get(spec.path) or _probe(spec.path, spec.options, context)


def _with_joins(source: Source, options: LabelOptions) -> Source:
    source = source if isinstance(source, JoinedSource) else joined(source, options)
    if options.masks is not None and not source.info().masks:
        source = MaskedSource(source, options)
    check_taken(options, source.info())
    return source


def _open(probe: Probe) -> Source:
    kind = _load(FORMATS[probe.options.format] if probe.options.format else probe.once(_detect)[0])
    return _with_options(kind.open_source(probe), probe.options, kind.OPTIONS)


def _packed_file(probe: Probe) -> str | None:
    return next((name for name in _NO_TEXT if _load(FORMATS[name]).detect(probe)), None)


def _detect(probe: Probe) -> tuple[str, str]:
    """The module with the strongest evidence, and its --format."""
    if not probe.is_folder and (name := probe.once(_packed_file)):
        return FORMATS[name], name
    if not probe.is_folder and is_json(probe.file):  # sniffed as a table, it would only mislead
        name = "jsonl" if is_json_lines(probe.file) else "coco"
        return FORMATS[name], name
    found: dict[str, Evidence] = {}
    failures = []
    names = {module: name for name, module in FORMATS.items()}
    later = (*_WALKING, *_PACKED, _UNREAD)
    for module in (*(one for one in names if one not in later), *later):
        best_yet = max((one.strength for one in found.values()), default=Strength.SHAPE)
        if module in (_WALKING[0], _UNREAD) and best_yet > Strength.HINT:
            break
        if module in _WALKING and _wants_images_alone(probe):
            continue
        try:
            if evidence := _load(module).detect(probe):
                found[module] = evidence._replace(format=evidence.format or names.get(module, ""))
        except UsageError as error:  # what is no table, for one, may still be a list of WIDER's
            failures.append(error)
    most = max((evidence.strength for evidence in found.values()), default=Strength.SHAPE)
    if failures and most == Strength.SHAPE:
        raise failures[0]
    if not found:
        raise UsageError(f"{probe.name} {'holds' if probe.is_folder else 'lists'} no images.")
    best = sorted(module for module, evidence in found.items() if evidence.strength == most)
    if len(best) > 1:
        readings = " or ".join(f"{found[module].format} ({found[module].seen})" for module in best)
        raise UsageError(f"{probe.name} could be {printable(readings)}. Choose with --format.")
    return best[0], found[best[0]].format


def _wants_images_alone(probe: Probe) -> bool:
    options = probe.options
    asks_more = options.annotations or options.keep_columns or options.mask_column
    asks_more = asks_more or options.group_column
    return probe.is_folder and options.label_type == NONE and not asks_more


def _with_options(source: Source, options: LabelOptions, taken: tuple[str, ...]) -> Source:
    """Refuses the options of tables that the source has not `taken`."""
    if options.label_type == NONE and "label_type" not in taken:
        source, taken = Unlabelled(source), (*taken, "label_type")
    joins = ("decimal",) if options.landmarks or options.boxes else ()
    for name in TABLE_OPTIONS:
        # Any source may be told that its labels are classes.
        if getattr(options, name) not in (None, "class") and name not in (*taken, *joins):
            raise UsageError(
                f"--{name.replace('_', '-')} is for tables and lists, but the source is "
                f"{source.info().description}."
            )
    return source
