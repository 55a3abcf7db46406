"""Presents an audit's findings as one HTML page, which runs no script and fetches nothing."""

import base64
import html
import io
from collections.abc import Iterator, Sequence
from itertools import groupby, islice
from typing import Any

import numpy as np
from PIL import Image

from beam_pipeline.audit.findings import Findings
from beam_pipeline.audit.near_duplicates import Indexes
from beam_pipeline.audit.pixels import as_plain_file, shown_pixels
from beam_pipeline.audit.record_scan import box_classes
from beam_pipeline.audit.summary import (
    GROUP_TITLES,
    ODD_TITLES,
    channels_text,
    groups_text,
    sides_text,
)
from beam_pipeline.core.messages import counted, printable
from beam_pipeline.images.arrays import Pixels
from beam_pipeline.records.framing import OVERHEAD, unframed
from beam_pipeline.sources.records.lines import Line
from beam_pipeline.sources.records.recovery import Recovery
from beam_pipeline.storage import store_for

# The most that the page shows.
_MAX_GROUPS = 40  # of each kind
_MAX_IMAGES_OF_A_GROUP = 6
_MAX_ODD_IMAGES = 48  # of each kind
_MAX_CHART_ROWS = 60
_MAX_CHART_SPLITS = 12

_THUMBNAIL_SIDE = 128
_LONGEST_BAR = 120  # pixels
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


def page(title: str, findings: Findings, data: dict[str, Any], recovery: Recovery) -> str:
    """Returns the page. The records that it shows are read again, for their thumbnails.

    Args:
        title: What was audited.
        findings: The audit's findings.
        data: The result of `findings.to_json()`.
        recovery: Reads the records.
    """
    groups = {
        kind: [_representatives(findings, group) for group in findings.groups[kind][:_MAX_GROUPS]]
        for kind in GROUP_TITLES
    }
    odd = {kind: findings.odd[kind][:_MAX_ODD_IMAGES].tolist() for kind in ODD_TITLES}
    shown = {image for of_kind in groups.values() for group in of_kind for image in group}
    shown.update(*odd.values())
    figures = _figures(findings, sorted(shown), recovery)

    page_title = f"Audit of {_escape(title)}"
    parts = [_HEAD, f"<title>{page_title}</title><h1>{page_title}</h1>", _splits_table(data)]
    for kind, heading in GROUP_TITLES.items():
        contents = ["".join(figures[image] for image in group) for group in groups[kind]]
        items = [f'<div class="group">{content}</div>' for content in contents]
        parts.append(_section(heading, groups_text(data[kind]), items, len(data[kind])))
    for kind, heading in ODD_TITLES.items():
        total = len(data[kind])
        items = [figures[image] for image in odd[kind]]
        parts.append(_section(heading, str(total or "none"), items, total))
    if unreadable := data["unreadable"]:
        items = [
            f"<p>{_escape(record['filename'])}: {_escape(record['reason'])}</p>"
            for record in unreadable[:_MAX_ODD_IMAGES]
        ]
        parts.append(_section("Unreadable", str(len(unreadable)), items, len(unreadable)))
    splits = list(data["splits"])[:_MAX_CHART_SPLITS]
    parts.append(_chart("Classes", {split: data["splits"][split]["classes"] for split in splits}))
    parts.append(_chart("The longer side, in pixels", _size_histograms(findings, splits)))
    return "\n".join(parts)


def _escape(text: str) -> str:
    """Returns text from the user's data in a form that is safe in HTML."""
    return html.escape(printable(text))


def _representatives(findings: Findings, group: Indexes) -> list[int]:
    """Returns a few images of a group.

    One of every split and of every label is chosen first, so that the group's fault shows.
    """
    # Going backwards leaves the first image under each key.
    by_split, by_split_and_label = {}, {}
    for image in reversed(group):
        split = findings.split_of(image)
        by_split[split] = image
        by_split_and_label[split, findings.facts["label"][image]] = image
    preferred = [*by_split.values(), *by_split_and_label.values(), *group[:_MAX_IMAGES_OF_A_GROUP]]
    return sorted(islice(dict.fromkeys(preferred), _MAX_IMAGES_OF_A_GROUP))


def _section(heading: str, amount: str, items: Sequence[str], total: int) -> str:
    """Returns a section that shows `items`, which are the first of `total` findings."""
    body = f'<div class="all">{"".join(items)}</div>'
    return f"<h2>{heading} <span>{amount}</span></h2>{body}{_more_note(len(items), total)}"


def _more_note(num_shown: int, total: int) -> str:
    return f"<p>{total - num_shown:,} more are in --json.</p>" if total > num_shown else ""


def _splits_table(data: dict[str, Any]) -> str:
    def row(name: str, count: str, size: str, stats: dict[str, Any]) -> str:
        cells = (name, count, size, channels_text(stats["mean"]), channels_text(stats["std"]))
        return "<tr>" + "".join(f"<td>{_escape(cell)}" for cell in cells)

    rows = [
        row(name, f"{split['num_pictures']:,}", sides_text(split), split)
        for name, split in data["splits"].items()
    ]
    rows.append(row("all", counted(data["num_records"], "record"), "", data))
    head = "<tr><th>Split<th>Images<th>Width × height<th>Mean<th>Standard deviation"
    return f"<table><thead>{head}<tbody>{''.join(rows)}</table>"


def _size_histograms(findings: Findings, splits: Sequence[str]) -> dict[str, dict[str, int]]:
    """Returns, for each split, how many images have their longer side in each power of two."""

    def powers(heights: Any, widths: Any) -> Any:
        return np.log2(np.maximum(heights, widths)).astype(int)

    used_powers = np.unique(powers(findings.facts["height"], findings.facts["width"])).tolist()
    histograms = {}
    for split in splits:
        counts = np.bincount(powers(*findings.sizes_in(split)), minlength=max(used_powers) + 1)
        histograms[split] = {
            f"{2**power:,} to {2 ** (power + 1) - 1:,}": int(counts[power]) for power in used_powers
        }
    return histograms


def _chart(heading: str, counts: dict[str, dict[str, int]]) -> str:
    """Returns a bar chart with a column for each split, or nothing if there are no counts.

    Each column has its own scale, so that the shares can be compared.
    """
    names = list(dict.fromkeys(name for column in counts.values() for name in column))
    if not names:
        return ""
    largest = {split: max([1, *column.values()]) for split, column in counts.items()}
    rows = []
    for name in names[:_MAX_CHART_ROWS]:
        bars = [_bar(column.get(name, 0), largest[split]) for split, column in counts.items()]
        rows.append(f"<tr><th>{_escape(name)}{''.join(bars)}")
    head = "".join(f"<th>{_escape(split)}" for split in counts)
    table = f"<table><thead><tr><th>{head}<tbody>{''.join(rows)}</table>"
    return f"<h2>{heading}</h2>{table}{_more_note(len(rows), len(names))}"


def _bar(count: int, largest: int) -> str:
    width = _LONGEST_BAR * count / largest
    return f'<td><span class="bar" style="width:{width:.0f}px"></span>{count:,}'


def _figures(findings: Findings, images: list[int], recovery: Recovery) -> dict[int, str]:
    """Returns the HTML of each image's thumbnail and caption."""
    figures = {}
    for image, record in _read_records(findings, images):
        recovered = recovery.recover(record, as_plain_file)
        line = recovered.line
        facts = findings.facts[image]
        texts = (findings.name_of(image), f"{facts['width']}×{facts['height']}", _label_text(line))
        caption = "<br>".join([f"<b>{_escape(findings.split_of(image))}</b>", *map(_escape, texts)])
        thumbnail = (
            f'<img alt="" src="data:image/jpeg;base64,{_thumbnail(shown_pixels(recovered))}">'
        )
        figures[image] = f"<figure>{thumbnail}<figcaption>{caption}</figcaption></figure>"
    return figures


def _read_records(findings: Findings, images: list[int]) -> Iterator[tuple[int, bytes]]:
    """Yields each of the sorted images with its record.

    An uncompressed file is read by range, and a compressed one from its start.
    """
    facts = findings.facts
    for file_number, images_of_file in groupby(images, lambda image: facts["file"][image]):
        file = findings.files[file_number]
        if file.compression == "none":
            for image in images_of_file:
                start, size = int(facts["start"][image]), int(facts["size"][image])
                yield image, unframed(store_for(file.path).read(file.path, size + OVERHEAD, start))
        else:
            by_number = {int(facts["number"][image]): image for image in images_of_file}
            for number, record in enumerate(islice(file.records(), max(by_number) + 1)):
                if number in by_number:
                    yield by_number[number], record


def _label_text(line: Line) -> str:
    """Returns the record's label, or else its boxes' classes, in 100 characters at most."""
    if isinstance(line.label, list):
        text = " ".join(map(str, line.label))
    else:
        text = line.label or ", ".join(sorted(box_classes(line)))
    return text if len(text) <= 100 else f"{text[:97]}..."


def _thumbnail(pixels: Pixels) -> str:
    """Returns a small JPEG of an image, in base64."""
    if pixels.dtype != np.uint8:
        pixels = (pixels * np.float32(255 / max(1, int(pixels.max())))).astype(np.uint8)
    image = Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    image.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=85)
    return base64.b64encode(buffer.getvalue()).decode()
