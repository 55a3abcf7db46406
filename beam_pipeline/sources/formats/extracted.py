"""Reads the folder that `extract` writes: images, labels.jsonl, and extracted.json."""

import json
from collections.abc import Iterator

import msgspec

from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.typed_json import typed
from beam_pipeline.fields.rows import Source
from beam_pipeline.sources.detect.probe import Evidence, Probe
from beam_pipeline.sources.options import NONE
from beam_pipeline.sources.packed.files import refuse_images
from beam_pipeline.sources.records.lines import Line, LineSource, Outline
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

OPTIONS = ()
OUTLINE, LINES, IMAGES, MASKS = "extracted.json", "labels.jsonl", "images", "masks"
PAIRS = "pairs"
FORMAT = "img2tfrecord extract"


class Header(msgspec.Struct):
    """The content of extracted.json."""

    format: str
    version: int
    labels: Outline | None  # None until the last image is written


def _folder(probe: Probe) -> str:
    """Returns the extracted folder, which the user may also name by one of its two lists."""
    is_part = paths.basename(probe.path) in (OUTLINE, LINES)
    return paths.parent(probe.path) if is_part else probe.path


def detect(probe: Probe) -> Evidence | None:
    """Recognizes the folder by the format's name in its extracted.json."""
    folder = _folder(probe)
    if folder == probe.path and not probe.is_folder:
        return None
    path = paths.join(folder, OUTLINE)
    store = input_store(path)
    is_ours = store.info(path) and FORMAT.encode() in store.read(path, 1000)
    return Evidence(OUTLINE) if is_ours else None


def open_source(probe: Probe) -> Source:
    """Returns the folder's rows. Raises UsageError if it is damaged or unfinished."""
    refuse_images(probe, "folder")
    top = _folder(probe)
    file = probe.open_text(paths.join(top, OUTLINE))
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
        # A line holds all the labels of a record, however many those are.
        for number, text in enumerate(listing.raw_lines(any_length=True), 1):
            try:
                line = typed(json.loads(text), Line) if text.strip() else None
            except (ValueError, RecursionError) as error:
                is_numeric_class = "got `int` - at `$.label`" in str(error)
                hint = " A class is its name, in quotes." if is_numeric_class else ""
                raise listing.error(number, f"{error}.{hint}") from None
            if line:
                folder = IMAGES if line.file_name.startswith(f"{IMAGES}/") else ""
                line.file_name = line.file_name.removeprefix(f"{IMAGES}/")
                yield line, folder, None

    outline = Outline() if probe.options.label_type == NONE else header.labels
    return LineSource(lines, outline, probe.options, "extracted images", top, [])
