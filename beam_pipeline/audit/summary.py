"""Sums up an audit in a few lines of text. It works on the data of `Findings.to_json`."""

from typing import Any

from beam_pipeline.core.messages import counted, listed

# The titles of the findings, by their key in the JSON.
GROUP_TITLES = {
    "leaks": "Leaks: the same image in several splits",
    "conflicts": "The same image with different labels",
    "duplicates": "Duplicates, identical or nearly",
}
ODD_TITLES = {"blank": "Blank", "tiny": "Tiny", "extreme": "Of an extreme shape"}
_MAX_GROUPS = 3  # that are shown of each kind


def summary_lines(data: dict[str, Any]) -> list[str]:
    """Returns the summary. Names in it may hold control codes, so escape it before printing."""
    all_classes = {name for split in data["splits"].values() for name in split["classes"]}
    lines = [counted(data["num_records"], "record")]
    for name, split in data["splits"].items():
        images = counted(split["num_pictures"], "image")
        balance = _balance_text(split["classes"], all_classes)
        lines.append(f"  {name}: {images} of {sides_text(split)}{balance}")
    lines.append(f"Mean {channels_text(data['mean'])}; std {channels_text(data['std'])}")
    for kind, title in GROUP_TITLES.items():
        lines.append(f"{title}: {groups_text(data[kind])}")
        for group in data[kind][:_MAX_GROUPS]:
            lines.append("  " + listed(list(map(_image_text, group)), 4))
        if left_out := data[kind][_MAX_GROUPS:]:
            lines.append(f"  and {counted(len(left_out), 'more group')}; --json lists all")
    for kind, title in {**ODD_TITLES, "unreadable": "Unreadable"}.items():
        names = list(map(_image_text, data[kind]))
        amount = f"{len(names):,}: {listed(names, 3)}" if names else "none"
        lines.append(f"{title}: {amount}")
    return lines


def sides_text(split: dict[str, Any]) -> str:
    """Returns the median width and height of a split's images, and their range if they vary."""
    least, median, most = (
        f"{split['width'][key]}×{split['height'][key]}" for key in ("least", "median", "most")
    )
    return least if least == most else f"{median} (from {least} to {most})"


def channels_text(values: list[float]) -> str:
    """Returns one statistic of each channel."""
    return ", ".join(f"{value:.4f}" for value in values)


def groups_text(groups: list[Any]) -> str:
    """Returns how many groups there are, and how many images they hold."""
    if not groups:
        return "none"
    return f"{counted(len(groups), 'group')}, {counted(sum(map(len, groups)), 'image')}"


def _image_text(image: dict[str, str]) -> str:
    """Returns an image's name with its split, or with the reason why it is unreadable."""
    return f"{image['filename']} ({image.get('reason', image['split'])})"


def _balance_text(counts: dict[str, int], all_classes: set[str]) -> str:
    """Returns the end of a split's line: its rarest and commonest class, and those it lacks."""
    if not counts:
        return ""
    rarest = min(counts, key=lambda name: counts[name])
    commonest = max(counts, key=lambda name: counts[name])
    if counts[rarest] == counts[commonest]:
        text = f"; {counts[rarest]:,} of each class"
    else:
        text = f"; {counts[rarest]:,} ({rarest}) to {counts[commonest]:,} ({commonest}) of a class"
    if missing := sorted(all_classes - counts.keys()):
        text += f"; lacks {listed(missing, 3)}"
    return text
