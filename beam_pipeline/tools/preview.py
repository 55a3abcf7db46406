"""Draws the first records of a dataset on a contact sheet, with their labels and a legend."""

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
from beam_pipeline.dataset.files import RecordFile, find_record_files, shard_file
from beam_pipeline.dataset.folder import Dataset, find_dataset, size_faults
from beam_pipeline.dataset.foreign.samples import guess_samples, is_not_upright
from beam_pipeline.dataset.samples import Sample, read_sample
from beam_pipeline.storage import paths, store_for
from beam_pipeline.tools.drawing import LINE_HEIGHT, CaptionLine, Tile, draw_tile
from beam_pipeline.tools.palette import Palette

_FORMATS = {"png": "PNG", "jpg": "JPEG", "jpeg": "JPEG", "webp": "WEBP"}  # by extension
# Fonts of Linux, macOS and Windows that have more scripts than Pillow's own.
_FONTS = ("DejaVuSans.ttf", "Arial Unicode.ttf", "segoeui.ttf")
_FONT_SIZE = 11
_PAPER = "#f4f4f4"
_MAX_TILES = 2000
_MAX_LINE_CHARS = 60
_MAX_SEARCHED_RECORDS = 100  # past these, a record without an image ends the reading of its file

# In pixels.
_SHEET_WIDTH = 1000  # unless the sheet would then have more rows than columns
_MIN_COLUMN_WIDTH = 116
_TILE_GAP = 8
_CAPTION_GAP = 2
_SWATCH_WIDTH = 15


def preview(patterns: Sequence[str], out: str, split: str | None, count: int) -> int:
    """Writes a sheet of up to `count` records to `out`, and returns how many it shows."""
    file_format = _FORMATS.get(out.rpartition(".")[2].lower())
    if file_format is None:
        raise UsageError(f"--out is {quoted(out)}, but must end in .png, .jpg or .webp.")
    sheet, num_records = contact_sheet(patterns, split, count)
    buffer = io.BytesIO()
    sheet.save(buffer, file_format)
    path = paths.absolute(out)
    store_for(path).write(path, buffer.getvalue())
    return num_records


def contact_sheet(
    patterns: Sequence[str], split: str | None, count: int
) -> tuple[Image.Image, int]:
    """Returns a sheet of up to `count` records, and how many it shows."""
    dataset = find_dataset(patterns)
    files = _shards_of_split(dataset, split) if dataset else _files_of_split(patterns, split)
    font, palette = _font(), Palette()
    tiles: list[Tile] = []
    num_records = 0
    has_orientation = False
    for samples in islice(_samples(files, dataset.manifest if dataset else None), count):
        tiles += [draw_tile(sample, font, palette) for sample in samples]
        num_records += 1
        has_orientation |= any(map(is_not_upright, samples))
        if len(tiles) >= _MAX_TILES:
            break
    if has_orientation:
        log.warning(
            "Images with an EXIF orientation are drawn as stored, as load_records gives them, "
            "since boxes and masks may refer to the stored pixels."
        )
    if not tiles:
        raise DatasetError("The records hold no image that can be recognised.")
    sheet = _draw_sheet(tiles, font, together=1 + len(dataset.manifest.pairs if dataset else ()))
    return _add_legend(sheet, _legend(tiles, palette), font), num_records


def _shards_of_split(dataset: Dataset, split: str | None) -> list[RecordFile]:
    """Returns the shards of a split, by default of the first, and checks the first one's size."""
    manifest = dataset.manifest
    shards = find_split(manifest, split or next(iter(manifest.splits))).shards
    if faults := size_faults(dataset.folder, shards[:1]):
        file, fault = faults.popitem()
        raise DatasetError(f"{file} {fault}.")
    return [shard_file(dataset.folder, manifest, shard) for shard in shards]


def _files_of_split(patterns: Sequence[str], split: str | None) -> list[RecordFile]:
    """Returns the files without a manifest whose names give this split, or by default all."""
    files = find_record_files(patterns)
    splits = {file: names.split_of_file(paths.basename(file.path)) for file in files}
    if split and split not in splits.values():
        known = listed(sorted(set(splits.values())))
        raise DatasetError(f"There is no split {quoted(split)}. By file name, there are: {known}.")
    return [file for file in files if split in (None, splits[file])]


def _samples(files: list[RecordFile], manifest: Manifest | None) -> Iterator[list[Sample]]:
    """Yields the images of each record that has any."""
    for file in files:
        for number, record in enumerate(file.records()):
            try:
                samples = _own_samples(record, manifest) if manifest else guess_samples(record)
            except Rejected as reason:
                raise DatasetError(f"{file.name}: record {number} is wrong: {reason}.") from None
            if samples:
                yield samples
            elif number >= _MAX_SEARCHED_RECORDS:
                break


def _own_samples(record: bytes, manifest: Manifest) -> list[Sample]:
    sample = read_sample(record, manifest)
    return [sample, *sample.pairs]


def _font() -> Any:
    for name in _FONTS:
        try:
            return ImageFont.truetype(name, _FONT_SIZE)
        except OSError:
            continue
    return ImageFont.load_default(_FONT_SIZE)


def _draw_sheet(tiles: list[Tile], font: Any, together: int) -> Image.Image:
    """Lays the tiles out in columns of one width, with so many `together` always in one row."""
    column_width = max(_MIN_COLUMN_WIDTH, *(tile.image.width for tile in tiles))
    num_columns = min(len(tiles), max(_SHEET_WIDTH // column_width, math.isqrt(len(tiles))))
    num_columns = max(together, num_columns - num_columns % together)
    rows = [tiles[start : start + num_columns] for start in range(0, len(tiles), num_columns)]
    row_heights = [max(map(_height_with_caption, row)) + _TILE_GAP for row in rows]
    size = (num_columns * (column_width + _TILE_GAP) + _TILE_GAP, sum(row_heights) + _TILE_GAP)
    sheet = Image.new("RGB", size, _PAPER)
    pen = ImageDraw.Draw(sheet)
    top = _TILE_GAP
    for row, row_height in zip(rows, row_heights, strict=True):
        for column, tile in enumerate(row):
            left = _TILE_GAP + column * (column_width + _TILE_GAP)
            sheet.paste(tile.image, (left, top))
            for number, line in enumerate(tile.caption):
                line_top = top + tile.image.height + _CAPTION_GAP + number * LINE_HEIGHT
                _draw_caption_line(pen, line, (left, line_top), column_width, font)
        top += row_height
    return sheet


def _legend(tiles: list[Tile], palette: Palette) -> list[CaptionLine]:
    """Returns a line for each colour on the sheet."""
    others = {line for tile in tiles for line in tile.legend}
    return [*(CaptionLine(name, color) for name, color in palette.classes()), *sorted(others)]


def _add_legend(sheet: Image.Image, lines: list[CaptionLine], font: Any) -> Image.Image:
    """Returns the sheet with the lines below it, in as many columns as fit."""
    if not lines:
        return sheet
    width = sheet.width - _TILE_GAP
    longest = max(font.getlength(printable(line.text[:_MAX_LINE_CHARS])) for line in lines)
    column_width = min(width, _SWATCH_WIDTH + math.ceil(longest) + 2 * _TILE_GAP)
    num_rows = math.ceil(len(lines) / (width // column_width))
    height = sheet.height + num_rows * LINE_HEIGHT + 2 * _TILE_GAP
    with_legend = Image.new("RGB", (sheet.width, height), _PAPER)
    with_legend.paste(sheet)
    pen = ImageDraw.Draw(with_legend)
    pen.line((_TILE_GAP, sheet.height, width, sheet.height), "gray")
    for number, line in enumerate(lines):
        column, row = divmod(number, num_rows)
        corner = (_TILE_GAP + column * column_width, sheet.height + _TILE_GAP + row * LINE_HEIGHT)
        _draw_caption_line(pen, line, corner, column_width - _TILE_GAP, font)
    return with_legend


def _height_with_caption(tile: Tile) -> int:
    return tile.image.height + _CAPTION_GAP + LINE_HEIGHT * len(tile.caption)


def _draw_caption_line(
    pen: ImageDraw.ImageDraw, line: CaptionLine, corner: tuple[int, int], width: int, font: Any
) -> None:
    """Draws the line's swatch, if it has one, and as much of its text as fits into `width`."""
    left, top = corner
    indent = 0
    if line.swatch:
        pen.rectangle((left, top + 1, left + 11, top + 12), line.swatch, outline="gray")
        indent = _SWATCH_WIDTH
    text = printable(line.text[:_MAX_LINE_CHARS])
    while pen.textlength(text, font) > width - indent:
        text = text[:-2] + "…"
    pen.text((left + indent, top), text, "black", font)
