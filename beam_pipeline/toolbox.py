"""The commands `preview`, `audit`, `verify` and `extract` as functions.

Each takes an output folder, a TFRecord file, a glob, or a list of those. The keywords
`image_column`, `mask_column`, `label_column` and `label_type` choose among the features of
another tool's records.
"""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from html import escape
from typing import TYPE_CHECKING, Any, TypedDict, Unpack

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import counted, listed, log, printable, quoted
from beam_pipeline.core.options import PathLike, check_range
from beam_pipeline.sources.options import LabelOptions

if TYPE_CHECKING:
    from PIL.Image import Image

    from beam_pipeline.tools.verify import Verdict

__all__ = ["audit", "extract", "preview", "verify"]

_Paths = PathLike | Sequence[PathLike]


class _FeatureOptions(TypedDict, total=False):
    image_column: str
    mask_column: str
    label_column: str
    label_type: str


@dataclass(frozen=True, repr=False)
class _AuditReport:
    """What `audit` found. It prints as the command's summary, and a notebook shows its page."""

    findings: dict[str, Any]  # as `audit --json` prints them
    html: str  # a whole page, with thumbnails

    def __repr__(self) -> str:
        from beam_pipeline.audit.summary import summary_lines

        return "\n".join(map(printable, summary_lines(self.findings)))

    def _repr_html_(self) -> str:
        """Returns the page in a frame, which keeps its style apart from the notebook's."""
        style = "width:100%;height:32em;border:0;resize:vertical"
        return f'<iframe sandbox style="{style}" srcdoc="{escape(self.html)}"></iframe>'


def preview(path: _Paths, split: str | None = None, *, count: int = 24) -> "Image":
    """Returns a contact sheet of a split's first records, as a Pillow image."""
    from beam_pipeline.tools.preview import contact_sheet

    check_range("count", count, 1, 1000)
    return contact_sheet(_patterns(path), split, count)[0]


def audit(
    path: _Paths,
    *,
    workers: int | None = None,
    pipeline_options: Any = None,
    **features: Unpack[_FeatureOptions],
) -> _AuditReport:
    """Looks for copies, leaks between splits and odd images. A finding raises no error.

    The result has `findings`, a dict, and `html`, the page.
    """
    from beam_pipeline.audit.page import page
    from beam_pipeline.job import auditing
    from beam_pipeline.runners.targets import find_target

    check_range("workers", workers, 1)
    patterns, options, detach = _patterns(path), _label_options(features), False
    with closing(find_target(pipeline_options)(detach, workers)) as runner:
        findings, recovery = auditing.audit(patterns, options, runner)
    report = findings.to_json()
    return _AuditReport(report, page(listed(patterns, 2), findings, report, recovery))


def verify(path: _Paths, *, decode: bool = False) -> "Verdict":
    """Checks every record and shard. The result is false if it has any `faults`."""
    from beam_pipeline.tools import verify as verifying

    return verifying.verify(_patterns(path), decode)


def extract(
    path: _Paths,
    folder: PathLike,
    *,
    split: str | None = None,
    name: str | None = None,
    count: int | None = None,
    **features: Unpack[_FeatureOptions],
) -> int:
    """Writes the records' images and labels to a new folder, and returns the number of images."""
    from beam_pipeline.tools import extract as extracting

    check_range("count", count, 1)
    choice, options = extracting.Choice(split, name, count), _label_options(features)
    images, faults = extracting.extract(_patterns(path), os.fspath(folder), choice, options)
    if faults:
        log.warning(f"{counted(len(faults), 'record')} gave no image. The first is {faults[0]}.")
    return images


def _patterns(path: _Paths) -> list[str]:
    several = [path] if isinstance(path, str | os.PathLike) else path
    return [os.fspath(one) for one in several]


def _label_options(features: _FeatureOptions) -> LabelOptions:
    if unknown := features.keys() - _FeatureOptions.__annotations__.keys():
        raise UsageError(f"There is no option {quoted(min(unknown))}.")
    return LabelOptions(**features)
