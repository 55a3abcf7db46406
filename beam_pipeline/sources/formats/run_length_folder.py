"""Reads a competition's top folder, whose only table of run-length masks lies beside its images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import listed, quoted
from beam_pipeline.fields.rows import Row, Source, SourceInfo
from beam_pipeline.sources.detect.file_tree import TABLES, folder_of, stem_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes
from beam_pipeline.sources.detect.label_advice import as_argument
from beam_pipeline.sources.detect.label_files import MOST_OPENED, is_submission
from beam_pipeline.sources.detect.pairing import warn_left_out
from beam_pipeline.sources.detect.probe import Evidence, Probe, Strength
from beam_pipeline.sources.detect.split_folders import describe_unused_files
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.run_length_columns import find_run_lengths
from beam_pipeline.sources.formats.table.split_files import in_split_folders, listed_stem

OPTIONS = table.OPTIONS


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a folder with such a table. Without --rle, mask files outweigh it."""
    if not probe.is_folder or probe.options.masks:
        return None
    tables = probe.once(_tables_of)
    if not tables or (probe.once(has_classes) and not probe.options.rle):
        return None
    return Evidence(next(iter(tables)), Strength.MARKS if probe.options.rle else Strength.BESIDE)


def _tables_of(probe: Probe) -> dict[str, TableColumns]:
    """Returns the tables of run lengths, but none in a split's own folder. For `Probe.once`."""
    tree = probe.once(tree_of)
    files = [name for name in tree.ending(*TABLES)[:MOST_OPENED] if not is_submission(name)]
    tables = {}
    for name in files:
        if in_split_folders([name]):
            continue
        try:
            columns = table.columns_of_file(probe, name)
            if find_run_lengths(columns, replace(probe.options, rle=None)) is not None:
                tables[name] = columns
        except UsageError:
            continue  # it is no such table, and the source summary will name it as unused
    return tables


def open_source(probe: Probe) -> Source:
    """Opens the folder's table."""
    tables, tree = probe.once(_tables_of), probe.once(tree_of)
    if len(tables) != 1:
        raise UsageError(
            f"{probe.name} has several tables of run-length masks: {listed(tables)}. Give one as "
            f"SOURCE, such as {as_argument(tree.path(next(iter(tables))))}, with --rle."
        )
    [(name, columns)] = tables.items()
    source = table.TableSource(columns, probe.options)
    source.description = f"the table {quoted(name)}"
    source.further_summary = describe_unused_files(tree, [name, *tree.images])
    return _WithUnlistedImages(source, tree.images)


@dataclass(frozen=True)
class _WithUnlistedImages:
    """Wraps a source, and warns of the folder's images that it does not list, such as the tests."""

    source: Source
    images: Sequence[str]

    def info(self) -> SourceInfo:
        return self.source.info()

    def rows(self) -> Iterator[Row]:
        stems = set()
        for row in self.source.rows():
            stems.add(listed_stem(row.filename))
            yield row
        unlisted = [name for name in self.images if stem_of(name) not in stems]
        # Those beside the listed images come first, since the user may have expected them.
        used = {folder_of(name) for name in self.images if stem_of(name) in stems}
        unlisted.sort(key=lambda name: folder_of(name) not in used)
        warn_left_out(unlisted, "image", "that the table does not list")
