"""The folder that `extract` writes."""

import json
from collections.abc import Iterator

import msgspec

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.serial import typed
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.packed.files import refuse_images
from beam_pipeline.sources.records.lines import Line, LineSource, Outline
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
OUTLINE, LINES, IMAGES, MASKS = "extracted.json", "labels.jsonl", "images", "masks"
FORMAT = "img2tfrecord extract"


class Header(msgspec.Struct):
    format: str
    version: int
    labels: Outline | None  # None until the last image is written


def _folder(probe: Probe) -> str:
    is_part = paths.basename(probe.path) in (OUTLINE, LINES)
    return paths.parent(probe.path) if is_part else probe.path


def detect(probe: Probe) -> Evidence | None:
    if (folder := _folder(probe)) == probe.path and not probe.is_folder:
        return None
    store = input_store(path := paths.join(folder, OUTLINE))
    is_ours = store.info(path) and FORMAT.encode() in store.read(path, 1000)
    return Evidence(OUTLINE) if is_ours else None


def open_source(probe: Probe) -> Source:
    refuse_images(probe, "folder")
    file = probe.open_text(paths.join(top := _folder(probe), OUTLINE))
    try:
        header = typed(json.loads(file.text()), Header)
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{file.name} is damaged: {error}.") from None
    if header.version > 1:
        raise UsageError(f"{file.name} is from a later img2tfrecord. Upgrade it.")
    if header.labels is None:
        raise UsageError(f"{probe.name} is unfinished. Remove it, and run `extract` again.")
    listing = probe.open_text(paths.join(top, LINES))

    def lines() -> Iterator[tuple[Line, str, None]]:
        for number, text in enumerate(listing.raw_lines(), 1):
            try:
                line = typed(json.loads(text), Line) if text.strip() else None
            except (ValueError, RecursionError) as error:
                hint = " A class is its name, in quotes." * (
                    "got `int` - at `$.label`" in str(error)
                )
                raise listing.error(number, f"{error}.{hint}") from None
            if line:
                folder = IMAGES if line.file_name.startswith(f"{IMAGES}/") else ""
                line.file_name = line.file_name.removeprefix(f"{IMAGES}/")
                yield line, folder, None

    outline = Outline() if probe.options.label_type == NONE else header.labels
    return LineSource(lines, outline, probe.options, "extracted pictures", top, [])
