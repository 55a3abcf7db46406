"""Reads Ultralytics' data.yaml and Darknet's obj.data.

A data.yaml may have a script under `download`. It is never run.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

from beam_pipeline.core import limits
from beam_pipeline.core.errors import UsageError
from beam_pipeline.core.manifest import is_mirror_order
from beam_pipeline.core.messages import log, quoted
from beam_pipeline.core.vocabulary import USUAL_SPLITS, stored_split_name
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.yolo.written_paths import (
    first_existing,
    normalize,
    renamed_paths,
    usual_paths,
)
from beam_pipeline.sources.text.cells import path_text
from beam_pipeline.sources.text.text_file import TextFile
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store

_MAX_KEYPOINTS = 10_000
_NULLS = ("null", "~", "None")  # the YAML loader used here leaves these as text
_BASIC_KEYS = ("path", "names", "nc")


class Settings(NamedTuple):
    """What a settings file says about a dataset."""

    roots: Sequence[str]  # the folders where its paths may start, likeliest first
    split_paths: dict[str, list[str]]  # by split: folders, lists and images, as they are written
    class_names: Sequence[str] = ()  # by number; "" for an unused number
    keypoint_names: Sequence[str] = ()
    values_per_keypoint: int = 3  # 2 if the label files give no visibility
    files: Sequence[str] = ()  # the files that all this was read from
    flip_idx: Sequence[int] = ()  # the index of each keypoint's mirror image
    masks_dir: str = ""  # what takes the place of `images` in the path of a mask of classes
    label_mapping: Mapping[str, str] = {}  # the class of each value in such masks, as written
    has_names: bool = True  # False if the class names were made up from their number alone
    keys: Sequence[str] = ()  # those with a value, other than for the paths and the classes

    @property
    def own_roots(self) -> Sequence[str]:
        """The roots without the folder above the settings file, which may hold other datasets."""
        return self.roots[:2]


def read_settings(probe: Probe, path: str) -> Settings:
    """Reads a settings file, and the file of class names that it may refer to."""
    file = probe.open_text(path)
    info = input_store(path).info(path)
    if info and info.size > limits.MAX_ANNOTATION_BYTES:
        raise UsageError(f"{file.name} is over {limits.MAX_ANNOTATION_BYTES >> 20} MiB.")
    values = _parse_darknet(file) if path.lower().endswith(".data") else _parse_yaml(file)

    folder = paths.parent(path)
    declared_root = path_text(_text(file, "path", values.get("path", "")))
    roots = [normalize(paths.join(folder, declared_root)), folder, paths.parent(folder)]

    files = [path]
    names = values.get("names")
    if names and isinstance(names, str):  # the path of a file of names
        names_file = first_existing(
            chain(usual_paths(names, roots), renamed_paths(names, roots[:2]))
        )
        if names_file is None:
            raise UsageError(f"{file.name} has its names in {quoted(names)}, which does not exist.")
        values["names"] = read_class_names(probe, names_file)
        files.append(names_file)

    split_paths = _split_paths(file, values)
    class_names = _class_names(file, values)
    keypoint_names, values_per_keypoint = _keypoints(file, values)
    return Settings(
        roots=roots,
        split_paths=split_paths,
        class_names=class_names,
        keypoint_names=keypoint_names,
        values_per_keypoint=values_per_keypoint,
        files=files,
        flip_idx=_flip_idx(file, values, len(keypoint_names)),
        masks_dir=path_text(_text(file, "masks_dir", values.get("masks_dir", ""))).rstrip("/"),
        label_mapping=_label_mapping(file, values),
        has_names=bool(values.get("names")),
        keys=[
            key
            for key, value in values.items()
            if value and value not in _NULLS and key not in _BASIC_KEYS and not is_split_key(key)
        ],
    )


def is_split_key(key: str) -> bool:
    """Returns whether a lower-case key of the settings says where a split's images are."""
    return stored_split_name(key) in USUAL_SPLITS


def read_class_names(probe: Probe, path: str) -> list[str]:
    """Returns the names in a file that has one on each line. A blank line is an unused class."""
    lines = dict(probe.open_text(path).lines())
    return [lines.get(number, "") for number in range(1, max(lines, default=0) + 1)]


def numbered_names(count: int) -> list[str]:
    """Returns names for classes that have only numbers."""
    return [f"class_{number}" for number in range(count)]


def unique_names(class_names: Sequence[str]) -> list[str]:
    """Returns the class names, with the class number added to each name that is repeated."""
    uses = Counter(class_names)
    return [
        f"{name}_{number}" if name and uses[name] > 1 else name
        for number, name in enumerate(class_names)
    ]


def _parse_darknet(file: TextFile) -> dict[str, Any]:
    """Returns the `key = value` lines of obj.data, with `classes` under Ultralytics' key `nc`."""
    values = {}
    for _, line in file.lines():
        if not line.startswith(("#", ";")):
            key, _, value = line.partition("=")
            values[key.strip().lower()] = value.strip()
    values["nc"] = values.pop("classes", "")
    return values


def _parse_yaml(file: TextFile) -> dict[str, Any]:
    """Returns the content of data.yaml, with its top-level keys in lower case."""
    import yaml

    try:
        # This loader builds only text, lists and dicts: no object, and no boolean from `no`.
        values = yaml.load("".join(file.raw_lines()), yaml.BaseLoader)
    except (yaml.YAMLError, RecursionError) as error:
        cause = " ".join(str(error).split())
        raise UsageError(f"{file.name} is not valid YAML: {quoted(cause)}.") from None
    if not isinstance(values, dict):
        raise UsageError(f"{file.name} has no keys such as `train` and `names`.")
    return {key.lower(): value for key, value in values.items()}


def _split_paths(file: TextFile, values: dict[str, Any]) -> dict[str, list[str]]:
    """Returns the paths that are written for each split that has any."""
    split_paths: dict[str, list[str]] = {}
    for key, value in values.items():
        if is_split_key(key):
            items = value if isinstance(value, list) else [value]
            texts = [_text(file, key, item) for item in items]
            split_paths.setdefault(stored_split_name(key), []).extend(filter(None, texts))
    return {split: written for split, written in split_paths.items() if written}


def _class_names(file: TextFile, values: dict[str, Any]) -> list[str]:
    """Returns the class names by number, from `names` (a list or a dict) or else from `nc`."""
    written = values.get("names") or []
    if not isinstance(written, dict):
        written = {str(number): name for number, name in enumerate(written)}
    by_number = {
        _whole_number(file, "names", number, limits.MAX_CLASSES): _text(file, "names", name)
        for number, name in written.items()
    }
    names = [by_number.get(number, "") for number in range(max(by_number, default=-1) + 1)]
    if not values.get("nc"):
        return names
    count = _whole_number(file, "nc", values["nc"], limits.MAX_CLASSES)
    if not names:
        return numbered_names(count)
    if count not in (len(names), len(by_number)):  # it may count the unused numbers, or not
        raise UsageError(f"{file.name} says there are {count} classes, but names {len(by_number)}.")
    return names


def _keypoints(file: TextFile, values: dict[str, Any]) -> tuple[list[str], int]:
    """Returns the names of the keypoints, and how many values the label files have for each.

    `kpt_names` may have a list for each class. Unless all agree, the keypoints go by numbers.
    """
    shape = values.get("kpt_shape")
    if not shape:
        return [], 3
    if not isinstance(shape, list) or shape[1:] not in (["2"], ["3"]):
        raise UsageError(f"{file.name}: `kpt_shape` must be [K, 2] or [K, 3].")
    count = _whole_number(file, "kpt_shape", shape[0], _MAX_KEYPOINTS)
    values_per_keypoint = int(shape[1])

    written = values.get("kpt_names")
    written_lists = written.values() if isinstance(written, dict) else [written]
    name_lists = [
        [_text(file, "kpt_names", name) for name in names]
        for names in written_lists
        if isinstance(names, list)
    ]
    if name_lists and all(names == name_lists[0] and len(names) == count for names in name_lists):
        return name_lists[0], values_per_keypoint
    return [str(number) for number in range(count)], values_per_keypoint


def _flip_idx(file: TextFile, values: dict[str, Any], keypoint_count: int) -> list[int]:
    """Returns each keypoint's mirror image. No record depends on it, so a bad one only warns."""
    written = values.get("flip_idx")
    if not written or written in _NULLS or not keypoint_count:
        return []
    if isinstance(written, list) and all(re.fullmatch("[0-9]{1,9}", str(item)) for item in written):
        order = list(map(int, written))
        if is_mirror_order(order, keypoint_count):
            return order
    log.warning(
        f"{file.name}: `flip_idx` is not kept. It must give each of the {keypoint_count} keypoints "
        "the index of its mirror image, which in turn has the index of the first."
    )
    return []


def _label_mapping(file: TextFile, values: dict[str, Any]) -> dict[str, str]:
    """Returns `label_mapping`, which `class_masks` interprets if there turn out to be masks."""
    written = values.get("label_mapping")
    if isinstance(written, dict):
        return {value: _text(file, "label_mapping", number) for value, number in written.items()}
    if values.get("masks_dir") and written and written not in _NULLS:
        raise UsageError(f"{file.name}: `label_mapping` must be a dict, such as {{7: 0, 8: 1}}.")
    return {}


def _text(file: TextFile, key: str, value: Any) -> str:
    """Returns a value that must be text. A null is empty, unless it is the name of a class."""
    if not isinstance(value, str):
        raise UsageError(f"{file.name}: `{key}` holds a list or a dict where text must be.")
    if value in _NULLS and key != "names":
        return ""
    return value.strip()


def _whole_number(file: TextFile, key: str, value: Any, below: int) -> int:
    """Returns a value that must be an integer from 0 to `below` - 1."""
    text = _text(file, key, value).removesuffix(".0")
    if not re.fullmatch("[0-9]{1,9}", text) or int(text) >= below:
        raise UsageError(f"{file.name}: `{key}` has {quoted(text)}, not a number below {below:,}.")
    return int(text)
