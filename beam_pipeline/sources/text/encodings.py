"""Infers the code page of a label file that is not UTF-8, and declares no encoding."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import captured_log
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.image_folder import locate_images
from beam_pipeline.sources.detect.name_samples import count_found, sample_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.text_file import CODE_PAGES, first_undecodable_line
from beam_pipeline.storage import paths

_TRIED_NAMES = 200


class _Trial(NamedTuple):
    """The result of reading a label file under one code page."""

    images_found: int  # among a sample of the names that are not ASCII
    digest: bytes  # of all that was read; it is the same for pages that agree on this file


def with_code_page(probe: Probe, open_source: Callable[[Probe], Source]) -> Probe:
    """Returns a probe with the code page under which most of the listed images exist.

    The probe itself is returned if its file's encoding is given, declared or UTF-8. Raises
    UsageError if the best code pages do not agree on what the file says.

    Args:
        probe: A source that is a text file.
        open_source: Opens it, and is called once for each code page that can decode it.
    """
    file = probe.file
    if probe.options.text_encoding or file.encoding != "utf-8":
        return probe
    bad_line = first_undecodable_line(file.path, file.encoding)
    if bad_line is None:
        return probe
    trials = _try_code_pages(probe, open_source)
    most_found = max((trial.images_found for trial in trials.values()), default=0)
    best = [page for page, trial in trials.items() if trial.images_found == most_found]
    if len({trials[page].digest for page in best}) != 1:
        raise file.error(
            bad_line,
            "the text is not UTF-8, and the names of the images do not show its code page. "
            f"Name it with --text-encoding, such as {best[0] if best else 'cp1252'}.",
        )
    return _with_encoding(probe, best[0])


def _with_encoding(probe: Probe, page: str) -> Probe:
    return replace(probe, options=replace(probe.options, text_encoding=page))


def _try_code_pages(probe: Probe, open_source: Callable[[Probe], Source]) -> dict[str, _Trial]:
    """Returns the trials that succeed, by code page. If all fail, raises the first one's error."""
    trials = {}
    first_error = None
    for page in CODE_PAGES:
        if first_undecodable_line(probe.file.path, page) is not None:
            continue
        try:
            with captured_log():  # the source is opened again later, and then gives its warnings
                source = open_source(_with_encoding(probe, page))
                trials[page] = _read_on_trial(source, probe.options.image_folders)
        except UsageError as error:
            first_error = first_error or error
    if first_error and not trials:
        raise first_error
    return trials


def _read_on_trial(source: Source, images: tuple[str, ...]) -> _Trial:
    info = source.info()
    digest = hashlib.sha256(ascii(info.names).encode())
    names = []
    for row in source.rows():
        digest.update(ascii(row).encode())
        names.append(paths.join(row.folder, row.filename))
    located = locate_images(images, info.images, names)
    not_ascii = [name for name in names if not name.isascii()]
    sample = sample_of(not_ascii, _TRIED_NAMES)
    return _Trial(count_found("", [located.path_of(name) for name in sample]), digest.digest())
