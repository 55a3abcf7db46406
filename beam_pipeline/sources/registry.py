"""Detects the format of a source, and opens the source with that format's module.

`detect_source` does the guessing, once, and returns a `SourceSpec`. `open_spec` opens the source
from that spec, in any process. The formats themselves are listed in `known_formats`.
"""

from dataclasses import replace
from typing import Any

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.flags import flag_of
from beam_pipeline.core.messages import captured_log
from beam_pipeline.core.options import PathLike
from beam_pipeline.core.other_media import medium_by_name
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.selection import check_selection
from beam_pipeline.sources.annotations.unlabelled import Unlabelled
from beam_pipeline.sources.detect.choose_format import choose_format, is_text_file
from beam_pipeline.sources.detect.probe import Context, Probe
from beam_pipeline.sources.format import SourceSpec, load_format
from beam_pipeline.sources.joins.masks import join_masks
from beam_pipeline.sources.joins.pairs import PairedSource, with_pair_columns
from beam_pipeline.sources.joins.side_lists import JoinedSource, join_side_lists
from beam_pipeline.sources.memory.row_list import RowList
from beam_pipeline.sources.memory.spooled_rows import with_images_spooled
from beam_pipeline.sources.mounting import mount_options, mount_source
from beam_pipeline.sources.options import NONE, TABLE_OPTIONS, LabelOptions, with_absolute_paths
from beam_pipeline.sources.scanning import Scan
from beam_pipeline.sources.text.encodings import with_code_page
from beam_pipeline.storage import paths


def detect_source(source: PathLike, options: LabelOptions, context: Context) -> SourceSpec:
    """Decides which format a path is in. Raises UsageError if none fits, or several do."""
    path = paths.absolute(source)
    probe = _new_probe(path, with_pair_columns(options), context)
    if (medium := medium_by_name(path)) and not probe.is_folder:
        raise UsageError(f"{probe.name} is {medium}.")
    if is_text_file(probe):
        probe = with_code_page(probe, _open_on_trial)
    context.probes[path] = probe
    choice = probe.once(choose_format)
    return SourceSpec(
        path,
        choice.module,
        with_absolute_paths(probe.options),
        choice.detected_format,
        is_encoding_inferred=probe.options.text_encoding != options.text_encoding,
    )


def scans_of(spec: SourceSpec, context: Context) -> list[Scan[Any]]:
    """Returns the scans that workers can run in parallel before the source is opened."""
    scans = getattr(load_format(spec.module), "scans", None)
    return scans(_probe_for(spec, context)) if scans else []


def open_spec(spec: SourceSpec, context: Context) -> Source:
    """Opens a source as detection has described it, in this process or in another."""
    return _with_joins(_open(spec.module, _probe_for(spec, context)), spec.options)


def open_without_conditions(spec: SourceSpec, context: Context) -> Source:
    """Opens a source a second time, as if there were no --where."""
    options = replace(spec.options, where=None)
    with captured_log():  # the first opening has shown these messages
        return _with_joins(
            _open(spec.module, replace(_probe_for(spec, context), options=options)), options
        )


def open_custom(source: Any, options: LabelOptions, context: Context) -> Source:
    """Applies the options to a source of the caller's own."""
    if isinstance(source, list | tuple):
        source = RowList(source)
    if not isinstance(source, Source):
        raise UsageError(
            "The source must be a path, a list of Row objects or a table, or have info() and "
            f"rows(); but it is of the type {type(source).__name__}."
        )
    mount_options(options, context.mounts)
    source = with_images_spooled(source, options, context.mounts)
    return _with_joins(_with_table_options(source, options, supported=()), options)


def _new_probe(path: str, options: LabelOptions, context: Context) -> Probe:
    """Mounts the archives that the command names, and returns a probe of the source."""
    mount_options(options, context.mounts)
    mounted_path = mount_source(path, options, context.mounts)
    return Probe(mounted_path, options, replace(context, given=path))


def _probe_for(spec: SourceSpec, context: Context) -> Probe:
    """Returns detection's own probe, with all that it has read, or in another process a new one."""
    if spec.path in context.probes:
        return context.probes[spec.path]
    # The encoding also decodes the names in archives. Detection mounted those before it inferred
    # one for the label file, so they must be mounted without it here too.
    user_options = spec.options
    if spec.is_encoding_inferred:
        user_options = replace(spec.options, text_encoding=None)
    with captured_log():  # detection has shown these messages already
        probe = replace(_new_probe(spec.path, user_options, context), options=spec.options)
    context.probes[spec.path] = probe
    return probe


def _open(module: str, probe: Probe) -> Source:
    source_format = load_format(module)
    source = source_format.open_source(probe)
    return _with_table_options(source, probe.options, source_format.OPTIONS)


def _open_on_trial(probe: Probe) -> Source:
    """Detects and opens a text file under the code page that `with_code_page` is trying."""
    return _open(probe.once(choose_format).module, probe)


def _with_joins(source: Source, options: LabelOptions) -> Source:
    """Joins the side lists, the masks and the pairs that the options name to the rows."""
    if not isinstance(source, JoinedSource):
        source = join_side_lists(source, options)
    source = join_masks(source, options)
    if options.pair:
        source = PairedSource(source, options)
    check_selection(options, source.info())
    return source


def _with_table_options(
    source: Source, options: LabelOptions, supported: tuple[str, ...]
) -> Source:
    """Applies `--label-type none`, and refuses other table options that are not `supported`."""
    allowed = set(supported)
    if options.label_type == NONE and "label_type" not in allowed:
        source = Unlabelled(source)
        allowed.add("label_type")
    if options.landmarks or options.boxes:  # these side lists are tables of numbers
        allowed.add("decimal")
    for name in TABLE_OPTIONS:
        # Any source may be told that its labels are classes.
        if getattr(options, name) not in (None, "class") and name not in allowed:
            is_for_pair = name == "keep_columns" and not all(options.pairs.values())
            option = "--pair without =DIR" if is_for_pair else flag_of(name)
            raise UsageError(
                f"{option} is for tables and lists, but the source is {source.info().description}."
            )
    return source
