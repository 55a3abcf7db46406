"""A contact sheet of records."""

import io
import math
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import Any

from PIL import Image, ImageDraw, ImageFont

from beam_pipeline.core import names
from beam_pipeline.core.errors import DatasetError, Rejected, UsageError
from beam_pipeline.core.manifest import Manifest, find_split
from beam_pipeline.core.messages import listed, log, printable, quoted
from beam_pipeline.dataset.files import RecordFile, find_record_files
from beam_pipeline.dataset.folder import find_dataset, size_faults
from beam_pipeline.dataset.foreign.guessing import guess_samples, is_not_turned
from beam_pipeline.dataset.samples import Sample, read_sample
from beam_pipeline.storage import paths, store_for
from beam_pipeline.tools.drawing import LINE, Tile, draw_tile

_FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP"}
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf")  # they have more scripts than Pillow's own
_GAP, _LEAST_WIDTH = 8, 116
_MOST_TILES = 2000


def preview(patterns: Sequence[str], out: str, split: str | None, count: int) -> int:
    """Writes the sheet, and returns how many records it shows."""
    if (kind := _FORMATS.get(out.rpartition(".")[2].lower())) is None:
        raise UsageError(f"--out is {quoted(out)}, but must end in .png, .jpg or .webp.")
    files, manifest = _files(patterns, split)
    font = _font()
    tiles: list[Tile] = []
    records, has_turn = 0, False
    for samples in islice(_samples(files, manifest), count):
        tiles += [draw_tile(sample, font) for sample in samples]
        records, has_turn = records + 1, has_turn or any(map(is_not_turned, samples))
        if len(tiles) >= _MOST_TILES:
            break
    if has_turn:
        log.warning(
            "Pictures with an EXIF orientation are drawn as stored, as load_records gives them, "
            "since boxes and masks may refer to the stored pixels."
        )
    if not tiles:
        raise DatasetError("The records hold no picture that can be recognised.")
    buffer = io.BytesIO()
    _sheet(tiles, font).save(buffer, kind)
    path = paths.absolute(out)
    store_for(path).write(path, buffer.getvalue())
    return records


def _files(patterns: Sequence[str], split: str | None) -> tuple[list[RecordFile], Manifest | None]:
    if dataset := find_dataset(patterns):
        manifest = dataset.manifest
        shards = find_split(manifest, split or next(iter(manifest.splits))).shards
        for file, fault in size_faults(dataset.folder, shards[:1]).items():
            raise DatasetError(f"{file} {fault}.")
        locations = (paths.join(dataset.folder, shard.file) for shard in shards)
        return [RecordFile(path, manifest.compression) for path in locations], manifest
    files = find_record_files(patterns)
    splits = {file: names.split_of_file(paths.basename(file.path)) for file in files}
    if split and split not in splits.values():
        known = listed(sorted(set(splits.values())))
        raise DatasetError(f"There is no split {quoted(split)}. By file name, there are: {known}.")
    return [file for file in files if split in (None, splits[file])], None


def _samples(files: list[RecordFile], manifest: Manifest | None) -> Iterator[list[Sample]]:
    """The images of each record that has any."""
    for file in files:
        for number, record in enumerate(file.records()):
            try:
                samples = [read_sample(record, manifest)] if manifest else guess_samples(record)
            except Rejected as reason:
                raise DatasetError(f"{file.name}: record {number} is wrong: {reason}.") from None
            if samples:
                yield samples
            elif number >= 100:
                break


def _font() -> Any:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, 11)
        except OSError:
            continue
    return ImageFont.load_default(11)


def _sheet(tiles: list[Tile], font: Any) -> Image.Image:
    width = max(_LEAST_WIDTH, *(tile.image.width for tile in tiles))
    columns = min(len(tiles), max(1000 // width, math.isqrt(len(tiles))))
    rows = [tiles[i : i + columns] for i in range(0, len(tiles), columns)]
    heights = [max(t.image.height + 2 + LINE * len(t.caption) for t in row) + _GAP for row in rows]
    sheet = Image.new("RGB", (columns * (width + _GAP) + _GAP, sum(heights) + _GAP), "#f4f4f4")
    pen, top = ImageDraw.Draw(sheet), _GAP
    for row, height in zip(rows, heights, strict=True):
        for column, (image, caption) in enumerate(row):
            left = _GAP + column * (width + _GAP)
            sheet.paste(image, (left, top))
            for number, (line, swatch) in enumerate(caption):
                text, indent = printable(line[:60]), 12 * bool(swatch)
                while pen.textlength(text, font) > width - indent:
                    text = text[:-2] + "…"
                at = top + image.height + 2 + number * LINE
                if swatch:
                    pen.rectangle((left, at + 2, left + 8, at + 10), swatch)
                pen.text((left + indent, at), text, "black", font)
        top += height
    return sheet
