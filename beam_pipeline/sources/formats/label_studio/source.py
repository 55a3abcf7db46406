"""Detects Label Studio's JSON, as a file or in a folder."""

from beam_pipeline.core.errors import UsageError
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.exports.files import (
    Tool,
    exports_in,
    listed_images,
    open_exports,
)
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.folder_evidence import has_classes, name_files
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.formats.label_studio.json_file import parse_export
from beam_pipeline.sources.text.json_kinds import is_json_lines, is_label_studio

OPTIONS = ("label_type", "image_column")
_LABEL_STUDIO = Tool("Label Studio's JSON", ".json", is_label_studio, parse_export)


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a file with Label Studio's keys, or for a folder that holds any."""
    if not probe.is_folder:
        is_export = is_label_studio(probe.head) and not is_json_lines(probe.file)
        return Evidence("tasks") if is_export else None
    names = exports_in(probe, _LABEL_STUDIO)
    if not names or (probe.once(has_classes) and not _lists_most_images(probe, names)):
        return None
    return Evidence(name_files(names))


def open_source(probe: Probe) -> Source:
    """Opens an export of a project."""
    return open_exports(probe, _LABEL_STUDIO)


def _lists_most_images(probe: Probe, names: list[str]) -> bool:
    """Returns whether the exports outweigh class folders, as a trial on a few would not."""
    tree = probe.once(tree_of)
    images: set[str] = set()
    for name in names:
        try:
            images.update(listed_images(tree, parse_export(probe, tree.path(name))))
        except UsageError:  # a file that cannot be read lists nothing
            continue
    return 2 * len(images) > len(tree.images)
