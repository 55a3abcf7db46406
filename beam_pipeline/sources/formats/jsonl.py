"""Reads JSON Lines, with an object for each image, as a table."""

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.formats import imagefolder
from beam_pipeline.sources.formats.table import source as table
from beam_pipeline.sources.formats.table.columns import TableColumns
from beam_pipeline.sources.formats.table.json_objects import json_lines, table_of_entries
from beam_pipeline.sources.formats.table.split_files import with_split_of_folder
from beam_pipeline.sources.text.json_kinds import is_json_lines

OPTIONS = table.OPTIONS


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a file that is named or begins as JSON Lines."""
    if probe.is_folder or not is_json_lines(probe.file):
        return None
    return Evidence("JSON Lines")


def open_source(probe: Probe) -> Source:
    """Opens a file as a table, or under --format a folder as an imagefolder."""
    if probe.is_folder:
        return imagefolder.open_source(probe)
    spec = table_of_entries(probe, json_lines(probe.file), "JSON Lines")
    source = table.TableSource(TableColumns(spec), probe.options)
    return source if source.has_splits else with_split_of_folder(source, probe)
