"""Reads Parquet files, with embedded images or with paths, as Hugging Face and others write them.

Opening them copies no image: each file is scanned for its labels (see `scan.py`), and its images
are read from their cells when they are needed.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, printable
from beam_pipeline.core.vocabulary import LABEL_NAMES, fold
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.folder_evidence import name_files
from beam_pipeline.sources.detect.nearby_folders import sole_folders
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.formats.parquet.opening import open_parquet
from beam_pipeline.sources.formats.parquet.scan import (
    ColumnLayout,
    FileSummary,
    digest_of_classes,
    scan_file,
)
from beam_pipeline.sources.formats.parquet.schema import (
    class_names,
    holds_bytes,
    image_columns,
)
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.blocks import StoredBlock
from beam_pipeline.sources.options import NONE, LabelOptions, kept_column_names
from beam_pipeline.sources.packed.embedded_images import choose_image_columns
from beam_pipeline.sources.packed.files import (
    Files,
    find_files,
    first_bytes,
    has_few_images,
    named_files,
    refuse_images,
    warn_of_missing_files,
)
from beam_pipeline.sources.packed.scan_results import ScannedFile, summary_and_blocks
from beam_pipeline.sources.packed.table import PackedSource, PackedTable
from beam_pipeline.sources.scanning import Scan
from beam_pipeline.storage import paths

OPTIONS = table.OPTIONS
_SIGNATURE = b"PAR1\x15"  # the format's mark, and the first byte of a page's header


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for Parquet files, or for a folder that has them and few loose images."""
    if probe.is_folder:
        names = probe.once(_files_in_folder) if has_few_images(probe) else []
    else:
        names = probe.once(named_files)
        is_named_otherwise = names and not names[0].lower().endswith(".parquet")
        if is_named_otherwise and not probe.once(first_bytes).startswith(_SIGNATURE):
            return None
    return Evidence(name_files(names), Strength.PACKED) if names else None


def scans(probe: Probe) -> list[Scan[ScannedFile[FileSummary]]]:
    """Returns a scan of each file. Only the first file is opened here, for its schema."""
    files, layout = probe.once(_files), probe.once(_first_schema).layout
    return [
        Scan(scan_file, files.path(name), (name, number, layout))
        for number, name in enumerate(files.names)
    ]


def open_source(probe: Probe) -> Source:
    """Opens the scanned files as one table."""
    files = probe.once(_files)
    warn_of_missing_files(files)
    layout, names = probe.once(_first_schema)
    summaries, blocks = [], []
    for scan in scans(probe):
        summary, handles = summary_and_blocks(probe.context.scanner, scan)
        summaries.append(summary)
        pairs = zip(summary.blocks, handles, strict=True)
        blocks.append([StoredBlock(block_summary, handle.load) for block_summary, handle in pairs])

    has_embedded = any(summary.has_embedded for summary in summaries)
    if has_embedded and not any(summary.has_paths for summary in summaries):
        refuse_images(probe, "Parquet files")
    if has_embedded:
        _refuse_other_image_folder(probe, files)
    unread = [f"Unused columns of bytes: {listed(layout.unread, 200)}."] if layout.unread else []
    packed = PackedTable(
        files=files,
        blocks=blocks,
        description="Parquet",
        image_key=layout.image,
        summary=unread,
        class_names=names,
        has_only_paths=not has_embedded,
    )
    list_columns = {column for summary in summaries for column in summary.list_columns}
    class_columns = [column for column in names if column in layout.columns]
    options = _with_image_columns(probe.options, layout)
    return PackedSource(packed, _with_label_column(options, class_columns, list_columns, probe))


def _refuse_other_image_folder(probe: Probe, files: Files) -> None:
    """Embedded images are addressed from the files' folder, so --images cannot name another."""
    if probe.options.images is None:
        return
    folder, *others = probe.options.image_folders
    if others or files.top not in (folder, *sole_folders(folder)):
        raise UsageError(
            f"{probe.name} holds some images and only names others, so --images cannot be used. "
            f"Put the named files in {printable(paths.shown(files.top))}, and leave --images out."
        )


def _files_in_folder(probe: Probe) -> list[str]:
    return probe.once(tree_of).ending(".parquet")


def _files(probe: Probe) -> Files:
    return find_files(probe, _files_in_folder, "Parquet files")


class _FirstSchema(NamedTuple):
    layout: ColumnLayout
    class_names: dict[str, list[str]]  # by column


def _first_schema(probe: Probe) -> _FirstSchema:
    """Decides from the first file which columns hold the images and the masks."""
    files = probe.once(_files)
    with open_parquet(files.path(files.names[0])) as (file, _):
        schema, names, with_images = file.schema_arrow, class_names(file), image_columns(file)
    image = mask = None
    if with_images:
        image, mask = choose_image_columns(with_images, probe.options, probe.name)
    with_bytes = [column.name for column in schema if holds_bytes(column.type)]
    unread = [name for name in dict.fromkeys(with_images + with_bytes) if name not in (image, mask)]
    layout = ColumnLayout(
        first_file=files.shown(files.names[0]),
        columns=schema.names,
        classes_digest=digest_of_classes(names),
        image=image,
        mask=mask,
        unread=unread,
    )
    return _FirstSchema(layout, names)


def _with_image_columns(options: LabelOptions, layout: ColumnLayout) -> LabelOptions:
    if layout.image:
        options = replace(options, image_column=layout.image)
    wants_masks = not options.annotations or "masks" in options.annotations
    if layout.mask and wants_masks and options.label_type != NONE:
        options = replace(options, mask_column=layout.mask)
    return options


def _with_label_column(
    options: LabelOptions, class_columns: Sequence[str], list_columns: Collection[str], probe: Probe
) -> LabelOptions:
    """Returns the options with the label column set, if it is one whose classes the schema names.

    Args:
        options: The user's options.
        class_columns: The columns whose classes the schema names.
        list_columns: Those of them that hold lists of classes, and so are tags.
        probe: The source, for messages.
    """
    if options.attributes or options.label_type not in (None, "class", "tags"):
        return options
    candidates = [name for name in class_columns if name != options.split_column]
    if options.label_column:
        chosen = [name for name in candidates if fold(name) == fold(options.label_column)]
    else:
        chosen = [name for name in candidates if fold(name) in LABEL_NAMES]
        if not chosen:
            taken = {*kept_column_names(options), options.group_column}
            chosen = [name for name in candidates if name not in taken and fold(name) != "split"]
    if len(chosen) > 1:
        raise UsageError(
            f"{probe.name} has classes in {listed(chosen)}. Choose with --label-column."
        )
    if not chosen:
        return options
    label_type = options.label_type or ("tags" if chosen[0] in list_columns else "class")
    # The cells are positions among the schema's names, to which --classes is applied later.
    return replace(options, label_column=chosen[0], label_type=label_type, classes=None)
