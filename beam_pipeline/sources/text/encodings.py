"""Settles a label file's encoding when its first bytes do not declare one."""

import hashlib
from collections.abc import Callable
from dataclasses import replace

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import held_back
from beam_pipeline.core.options import PathLike
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.image_folder import count_found, find_images, spread
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.text.text_file import CODE_PAGES, first_undecodable_line
from beam_pipeline.storage import paths


def with_code_page(probe: Probe, open_source: Callable[[Probe], Source]) -> Probe:
    """For a file that is not UTF-8: with the code page under which most listed files exist."""

    def under(page: str) -> Probe:
        return replace(probe, options=replace(probe.options, text_encoding=page))

    file = probe.file
    if probe.options.text_encoding or file.encoding != "utf-8":
        return probe
    if (line := first_undecodable_line(file.path, file.encoding)) is None:
        return probe
    found: dict[str, tuple[int, bytes]] = {}
    failure = None
    for page in CODE_PAGES:
        if first_undecodable_line(file.path, page) is None:
            try:
                with held_back():
                    found[page] = _try(open_source(under(page)), probe.options.images)
            except UsageError as error:
                failure = failure or error
    if not found and failure:
        raise failure
    most = max((count for count, _ in found.values()), default=0)
    best = {page: digest for page, (count, digest) in found.items() if count == most}
    if len(set(best.values())) != 1:
        raise file.error(
            line,
            "the text is not UTF-8, and the names of the images do not show its code page. "
            f"Name it with --text-encoding, such as {next(iter(best), 'cp1252')}.",
        )
    return under(next(iter(best)))


def _try(source: Source, images: PathLike | None) -> tuple[int, bytes]:
    """How many of the files with unusual letters exist, and a digest of all that was read."""
    info = source.info()
    digest = hashlib.sha256(ascii(info.names).encode())
    names = []
    for row in source.rows():
        digest.update(ascii(row).encode())
        names.append(paths.join(row.folder, row.filename))
    folder = find_images(images, info.images, names)
    unusual = [name for name in names if not name.isascii()]
    return count_found(folder, [unusual[i] for i in spread(len(unusual), 200)]), digest.digest()
