"""An audit's findings as one HTML page, which runs no script and fetches nothing."""

import base64
import html
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
from PIL import Image

from beam_pipeline.audit.findings import Findings
from beam_pipeline.audit.near_duplicates import Indexes
from beam_pipeline.audit.record_scan import as_plain_file, decoded
from beam_pipeline.audit.summary import GROUPS, ODD, channels_text, groups_text, size_text
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.records.framing import OVERHEAD, unframed
from beam_pipeline.sources.records.lines import Line
from beam_pipeline.sources.records.reading import Recovery
from beam_pipeline.storage import store_for

_MOST_GROUPS, _MOST_OF_A_GROUP, _MOST_ODD, _MOST_CLASSES, _MOST_SPLITS = 40, 6, 48, 60, 12
_THUMBNAIL = 128
_HEAD = """<!doctype html><html lang="en"><meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width">
<style>
body { font: 15px/1.4 system-ui, sans-serif; max-width: 72em; margin: 2em auto; padding: 0 1em }
h2 { margin-top: 1.6em; font-size: 1.15em } h2 span { font-weight: normal; color: #555 }
table { border-collapse: collapse } th, td { padding: .15em 1.2em .15em 0; text-align: left }
th, figcaption, h1 { overflow-wrap: anywhere } tbody th { font-weight: normal; max-width: 22em }
.all, .group { display: flex; flex-wrap: wrap; gap: .6em }
.group { border: 1px solid #ccc; border-radius: 6px; padding: .6em }
figure { margin: 0; width: 128px; font-size: 12px }
img { width: 128px; height: 128px; object-fit: contain; background: #eee }
.bar { display: inline-block; height: .8em; margin-right: .4em; background: #3b75af }
</style>
"""


def _text(value: object) -> str:
    return html.escape(printable(str(value)))


def page(title: str, found: Findings, data: dict[str, Any], recovery: Recovery) -> str:
    shown = {
        kind: [_spread_over_splits(found, group) for group in found.groups[kind][:_MOST_GROUPS]]
        for kind in GROUPS
    }
    odd = {kind: found.odd[kind][:_MOST_ODD].tolist() for kind in ODD}
    lists = [*(group for groups in shown.values() for group in groups), *odd.values()]
    figures = dict(_figures(found, sorted({one for some in lists for one in some}), recovery))
    parts = [_HEAD, f"<title>Audit of {_text(title)}</title><h1>Audit of {_text(title)}</h1>"]
    parts.append(_splits_table(data))
    for kind, heading in GROUPS.items():
        boxes = ("".join(map(figures.__getitem__, group)) for group in shown[kind])
        boxes = (f'<div class="group">{box}</div>' for box in boxes)
        parts.append(_section(heading, groups_text(data[kind]), boxes, len(data[kind])))
    for kind, heading in ODD.items():
        count = len(data[kind])
        parts.append(_section(heading, count or "none", map(figures.__getitem__, odd[kind]), count))
    if faults := data["unreadable"]:
        lines = (f"<p>{_text(f['filename'])}: {_text(f['reason'])}</p>" for f in faults[:_MOST_ODD])
        parts.append(_section("Unreadable", len(faults), lines, len(faults)))
    splits = list(data["splits"])[:_MOST_SPLITS]
    parts.append(_chart("Classes", {split: data["splits"][split]["classes"] for split in splits}))
    parts.append(_chart("The longer side, in pixels", _sides(found, splits)))
    return "\n".join(parts)


def _spread_over_splits(found: Findings, group: Indexes) -> list[int]:
    """A few of a group, with one of every split and label first, so that its fault shows."""
    kinds = {(found.split_of(one), found.facts["label"][one]): one for one in reversed(group)}
    splits = {found.split_of(one): one for one in reversed(group)}
    chosen = dict.fromkeys([*splits.values(), *kinds.values(), *group[:_MOST_OF_A_GROUP]])
    return sorted(islice(chosen, _MOST_OF_A_GROUP))


def _section(heading: str, amount: object, items: Iterable[str], count: int) -> str:
    shown = list(items)
    more = f"<p>{count - len(shown):,} more are in --json.</p>" * (count > len(shown))
    return f'<h2>{heading} <span>{amount}</span></h2><div class="all">{"".join(shown)}</div>{more}'


def _splits_table(data: dict[str, Any]) -> str:
    def row(name: str, pictures: str, size: str, of: dict[str, Any]) -> str:
        cells = (name, pictures, size, channels_text(of["mean"]), channels_text(of["std"]))
        return "<tr>" + "".join(f"<td>{_text(cell)}" for cell in cells)

    rows = [row(n, f"{s['num_pictures']:,}", size_text(s), s) for n, s in data["splits"].items()]
    rows.append(row("all", counted(data["num_records"], "record"), "", data))
    head = "<tr><th>Split<th>Pictures<th>Width × height<th>Mean<th>Standard deviation"
    return f"<table><thead>{head}<tbody>{''.join(rows)}</table>"


def _sides(found: Findings, splits: Sequence[str]) -> dict[str, dict[str, int]]:
    def powers(sides: Any) -> Any:
        return np.log2(np.maximum(*sides)).astype(int)

    present = np.unique(powers((found.facts["height"], found.facts["width"])))
    counts = {split: np.bincount(powers(found.sizes_in(split)), minlength=33) for split in splits}
    return {
        split: {f"{2**n:,} to {2 ** (n + 1) - 1:,}": int(own[n]) for n in present.tolist()}
        for split, own in counts.items()
    }


def _chart(heading: str, counts: dict[str, dict[str, int]]) -> str:
    """A column of bars for each split, each to its own scale, so that the shares compare."""
    names = list(dict.fromkeys(name for column in counts.values() for name in column))
    if not names:
        return ""
    columns = [(column, max([1, *column.values()])) for column in counts.values()]
    rows = []
    for name in names[:_MOST_CLASSES]:
        bars = (
            f'<td><span class="bar" style="width:{120 * count / most:.0f}px"></span>{count:,}'
            for count, most in ((column.get(name, 0), most) for column, most in columns)
        )
        rows.append(f"<tr><th>{_text(name)}{''.join(bars)}")
    head = "".join(f"<th>{_text(split)}" for split in counts)
    table = f"<table><thead><tr><th>{head}<tbody>{''.join(rows)}</table>"
    more = f"<p>{len(names) - len(rows):,} more are in --json.</p>" * (len(names) > len(rows))
    return f"<h2>{heading}</h2>{table}{more}"


def _figures(found: Findings, pictures: list[int], recovery: Recovery) -> Iterator[tuple[int, str]]:
    for picture, record in _records(found, pictures):
        line, file, _ = recovery.recover(record, as_plain_file)
        facts = found.facts[picture]
        words = (found.name_of(picture), f"{facts['width']}×{facts['height']}", _label_text(line))
        caption = "<br>".join([f"<b>{_text(found.split_of(picture))}</b>", *map(_text, words)])
        image = f'<img alt="" src="data:image/jpeg;base64,{_thumbnail(file)}">'
        yield picture, f"<figure>{image}<figcaption>{caption}</figcaption></figure>"


def _records(found: Findings, pictures: list[int]) -> Iterator[tuple[int, bytes]]:
    for at, some in groupby(pictures, lambda one: found.facts["file"][one]):
        file, wanted = found.files[at], {int(found.facts["number"][one]): one for one in some}
        if file.compression != "none":
            records = enumerate(islice(file.records(), max(wanted) + 1))
            yield from ((wanted[number], one) for number, one in records if number in wanted)
            continue
        for one in wanted.values():
            start, size = (int(found.facts[key][one]) for key in ("start", "size"))
            yield one, unframed(store_for(file.path).read(file.path, size + OVERHEAD, start))


def _label_text(line: Line) -> str:
    if isinstance(line.label, list):
        text = " ".join(map(str, line.label))
    else:
        text = line.label or ", ".join(sorted(box[4] for box in line.boxes))
    return text if len(text) <= 100 else f"{text[:97]}..."


def _thumbnail(file: bytes) -> str:
    pixels = decoded(file)
    if pixels.dtype != np.uint8:
        pixels = (pixels * np.float32(255 / max(1, int(pixels.max())))).astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.thumbnail((_THUMBNAIL, _THUMBNAIL))
    image.save(buffer := io.BytesIO(), "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()
