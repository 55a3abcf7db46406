"""Ultralytics' data.yaml and Darknet's obj.data. Nothing that they name is ever run."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.messages import quoted
from beam_pipeline.sources.detect.file_tree import stem_of
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.table.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

ENDINGS = (".yaml", ".yml", ".data")
_SPLITS = {"train": "train", "test": "test"} | dict.fromkeys(
    ("val", "valid", "validation"), "validation"
)
_MOST_KEYPOINTS = 10_000


class Settings(NamedTuple):
    roots: Sequence[str]  # where its paths may start, likeliest first
    places: dict[str, list[str]]  # by split: folders, lists and images, as they are written
    names: Sequence[str] = ()
    keypoints: Sequence[str] = ()
    point_values: int = 3
    files: Sequence[str] = ()  # that it was read from
    has_download: bool = False


def are_settings(name: str, text: str) -> bool:
    keys = set(re.findall(r"""(?:^|[{,] *)["']?(\w+)["']?\s*[:=]""", text.lower(), re.MULTILINE))
    has_places = stem_of(name) == "data" or bool(keys & {*_SPLITS, "path"})
    return has_places and bool(keys & {"names", "nc"})


def read_settings(probe: Probe, path: str) -> Settings:
    file, here = probe.open_text(path), paths.parent(path)
    info = input_store(path).info(path)
    if info and info.size > limits.MAX_ANNOTATION_BYTES:
        raise UsageError(f"{file.name} is over {limits.MAX_ANNOTATION_BYTES >> 20} MiB.")
    files = [path]
    if path.lower().endswith(".data"):
        pairs = (line.partition("=") for _, line in file.lines())
        values: dict[str, Any] = {key.strip().lower(): value.strip() for key, _, value in pairs}
        values["nc"] = values.pop("classes", "")
    else:
        values = _yaml(file)
    root = _text(file, "path", values.get("path", ""))
    roots = [_normal(paths.join(here, root)), here, paths.parent(here)]
    if isinstance(given := values.get("names"), str) and given:  # a file of them
        if (found := locate(given, roots)) is None:
            raise UsageError(f"{file.name} has its names in {quoted(given)}, which does not exist.")
        values["names"] = read_names(probe, found)
        files.append(found)
    places: dict[str, list[str]] = {}
    for key in (key for key in values if key in _SPLITS):
        entries = values[key] if isinstance(values[key], list) else [values[key]]
        places.setdefault(_SPLITS[key], []).extend(
            filter(None, (_text(file, key, e) for e in entries))
        )
    places = {split: entries for split, entries in places.items() if entries}
    names, (keypoints, size) = _names(file, values), _keypoints(file, values)
    return Settings(roots, places, names, keypoints, size, files, bool(values.get("download")))


def read_names(probe: Probe, path: str) -> list[str]:
    lines = dict(probe.open_text(path).lines())
    return [lines.get(number, "") for number in range(1, max(lines, default=0) + 1)]


def _yaml(file: TextFile) -> dict[str, Any]:
    import yaml

    try:
        # This loader builds only text, lists and dicts: no object, and no boolean from `no`.
        values = yaml.load("".join(file.raw_lines()), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(
            f"{file.name} is not valid YAML: {quoted(' '.join(str(error).split()))}."
        ) from None
    if not isinstance(values, dict):
        raise UsageError(f"{file.name} has no keys such as `train` and `names`.")
    return {key.lower(): value for key, value in values.items()}


def _text(file: TextFile, key: str, value: Any) -> str:
    if not isinstance(value, str):
        raise UsageError(f"{file.name}: `{key}` holds a list or a dict where text must be.")
    return "" if value in ("null", "~", "None") and key != "names" else value.strip()


def _whole(file: TextFile, key: str, value: Any, below: int) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := _text(file, key, value)) or int(text) >= below:
        raise UsageError(f"{file.name}: `{key}` has {quoted(text)}, not a number below {below:,}.")
    return int(text)


def _names(file: TextFile, values: dict[str, Any]) -> list[str]:
    given, most = values.get("names") or [], limits.MAX_CLASSES
    items = given.items() if isinstance(given, dict) else ((str(i), n) for i, n in enumerate(given))
    by_number = {_whole(file, "names", at, most): _text(file, "names", n) for at, n in items}
    names = [by_number.get(number, "") for number in range(max(by_number, default=-1) + 1)]
    count = _whole(file, "nc", values["nc"], most) if values.get("nc") else len(names)
    if names and count not in (len(names), len(by_number)):
        raise UsageError(f"{file.name} says there are {count} classes, but names {len(by_number)}.")
    return names or numbered_names(count)


def numbered_names(count: int) -> list[str]:
    return [f"class_{number}" for number in range(count)]


def distinct(names: Sequence[str]) -> list[str]:
    uses = Counter(names)
    return [f"{name}_{at}" if name and uses[name] > 1 else name for at, name in enumerate(names)]


def _keypoints(file: TextFile, values: dict[str, Any]) -> tuple[list[str], int]:
    if not (shape := values.get("kpt_shape")):
        return [], 3
    if not isinstance(shape, list) or shape[1:] not in (["2"], ["3"]):
        raise UsageError(f"{file.name}: `kpt_shape` must be [K, 2] or [K, 3].")
    count, given = _whole(file, "kpt_shape", shape[0], _MOST_KEYPOINTS), values.get("kpt_names")
    lists = list(given.values()) if isinstance(given, dict) else [given]  # one for each class
    named = [[_text(file, "kpt_names", n) for n in one] for one in lists if isinstance(one, list)]
    agree = named and all(one == named[0] and len(one) == count for one in named)
    return named[0] if agree else list(map(str, range(count))), int(shape[1])


def _normal(path: str) -> str:
    prefix = path[:5] if paths.scheme(path) else ""
    return prefix + posixpath.normpath(path.removeprefix(prefix))


def spellings(entry: str, roots: Sequence[str]) -> Iterator[str]:
    """What a path may mean. It may be from another machine, or have a false first step."""
    entry = path_text(entry)
    steps = [step for step in entry.split("/") if step not in ("", ".")]
    is_foreign = entry.startswith("/") or ":" in entry
    tails = [
        steps[at:] for at in range(1, len(steps)) if is_foreign or {*steps[:at]} <= {"..", "data"}
    ]
    if "://" not in entry or paths.scheme(entry) == paths.scheme(roots[0]) != "":
        yield _normal(paths.join(roots[0], entry))
    for root in roots:
        for tail in ([] if is_foreign else [steps]) + tails:
            yield _normal(paths.join(root, "/".join(tail)))


def locate(entry: str, roots: Sequence[str]) -> str | None:
    found = spellings(entry, roots)
    return next((p for p in found if input_store(p).info(p) or input_store(p).is_folder(p)), None)
