"""Detects CVAT's XML, as a file or in a folder."""

import re

from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.annotations.exports.files import Tool, exports_in, open_exports
from beam_pipeline.sources.detect.folder_evidence import name_files
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.formats.cvat.xml_file import parse_export

OPTIONS = ("label_type",)
_ROOT_AND_CHILD = re.compile(r"<annotations[\s>].*?<(version|meta|image|track)[\s>]", re.DOTALL)


def _is_export(head: str) -> bool:
    return head.lstrip().startswith("<") and _ROOT_AND_CHILD.search(head) is not None


_CVAT = Tool("CVAT's XML", ".xml", _is_export, parse_export)


def detect(probe: Probe) -> Evidence | None:
    """Returns evidence for a file that begins as CVAT's do, or for a folder that holds any."""
    if not probe.is_folder:
        return Evidence("<annotations>") if _is_export(probe.head) else None
    names = exports_in(probe, _CVAT)
    return Evidence(name_files(names)) if names else None


def open_source(probe: Probe) -> Source:
    """Opens an export of a job, a task or a project."""
    return open_exports(probe, _CVAT)
