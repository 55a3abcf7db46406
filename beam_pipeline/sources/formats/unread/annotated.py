"""The marks of each format that keeps annotations in files of its own."""

import re
from collections.abc import Sequence

from beam_pipeline.sources.formats.unread.finding import (
    UNREAD,
    Finding,
    as_typed,
    has_classes,
    outweigh_classes,
    several,
)
from beam_pipeline.sources.json_kinds import LABELME, is_coco, other_json
from beam_pipeline.sources.probe import Probe
from beam_pipeline.sources.roots import spread
from beam_pipeline.sources.trees.label_files import MOST_OPENED, sidecars_of
from beam_pipeline.sources.trees.tree import Tree, folder_of, stem_of, tree_of
from beam_pipeline.storage import paths

_AS_BOXES = (
    f"{UNREAD} Export its boxes as COCO JSON, or as a CSV of "
    "filename,class,xmin,ymin,xmax,ymax, and give that file as SOURCE."
)
_YOLO_ROWS = re.compile(r"\s*\d+(\.0*)?([ \t]+-?[01]?\.?\d+(e-?\d+)?){4}")
_YOLO_SETTINGS = (".yaml", ".yml", ".data")
_TREES = {
    "list_attr_celeba.txt": "CelebA",
    "list_attr_celeba.csv": "CelebA",
    "wider_face_train_bbx_gt.txt": "WIDER FACE",
    "wider_face_val_bbx_gt.txt": "WIDER FACE",
}
_COCO_BYTES = 1 << 24  # the boxes come after the list of images


def _samples(tree: Tree, files: Sequence[str]) -> list[str]:
    return [tree.head(files[i]) for i in spread(len(files), 5)]


def tree_below(probe: Probe) -> Finding | None:
    """A tree that can be read, but whose top is not the source."""
    if not (found := probe.once(tree_of).named(*_TREES)):
        return None
    top = re.sub(r"(^|/)(Anno|wider_face_split)$", "", folder_of(found[0]))
    is_usual = top and (top != folder_of(found[0]) or "celeba" in paths.basename(found[0]))
    cure = f". Give {as_typed(probe, top if is_usual else found[0])} as SOURCE."
    return Finding(_TREES[paths.basename(found[0]).lower()], found[0], cure)


def coco(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    files = [name for name in tree.ending(".json")[:MOST_OPENED] if is_coco(tree.head(name))]
    if not files:
        return None
    texts = {name: tree.head(name, _COCO_BYTES) for name in files[:4]}
    if probe.once(has_classes) and not any('"bbox"' in text for text in texts.values()):
        return None
    others = {name: kind for name, text in texts.items() if (kind := other_json(text))}
    if not (instances := [name for name in files if name not in others]):
        return Finding(others[files[0]], files[0], UNREAD)
    instances.sort(key=lambda name: "keypoints" in name)
    images = _folder_of_first(tree, texts.get(instances[0], ""))
    cure = f". Give {as_typed(probe, instances[0])} as SOURCE"
    cure += f", with --images {'FOLDER' if images is None else as_typed(probe, images)}"
    cure += ", and convert each such file by itself." if len(instances) > 1 else "."
    return Finding("a COCO dataset in folders of other names", several(instances), cure)


def _folder_of_first(tree: Tree, text: str) -> str | None:
    """Where the first image that a COCO file lists is, unless there are several of its name."""
    if not (first := re.search(r'"file_name"\s*:\s*"([^"]+)"', text)):
        return None
    found = [name for name in tree.pictures if f"/{name}".endswith(f"/{first[1]}")]
    return found[0].removesuffix(first[1]).rstrip("/") if len(found) == 1 else None


def voc(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    files = probe.once(sidecars_of).get("xml") or tree.ending(".xml")
    marked = (re.search(r"<annotation[\s>]", head) for head in _samples(tree, files))
    if any(marked) and outweigh_classes(probe, files):
        return Finding("a Pascal VOC dataset", several(files), _AS_BOXES)
    masks = (re.match(r"(.*/)?Segmentation(Class|Object)(?=/|$)", name) for name in tree.folders)
    if found := next(filter(None, masks), None):
        return Finding("a Pascal VOC dataset with masks", found[0], UNREAD)
    return None


def _is_yolo_settings(name: str, text: str) -> bool:
    """Ultralytics' data.yaml, or Darknet's obj.data."""
    keys = set(re.findall(r"^(\w+)\s*[:=]", text, re.MULTILINE))
    has_places = stem_of(name) == "data" or bool(keys & {"train", "val", "valid", "path"})
    return has_places and bool(keys & {"names", "nc"})


def yolo_settings(probe: Probe) -> Finding | None:
    """The settings themselves, given as the source."""
    if not probe.path.lower().endswith(_YOLO_SETTINGS):
        return None
    if not _is_yolo_settings(probe.path, "\n".join(line for _, line in probe.file.head())):
        return None
    return Finding("the settings of a YOLO dataset", "it has `names` or `nc`", _AS_BOXES)


def yolo(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    files = tree.ending(*_YOLO_SETTINGS)[:MOST_OPENED]
    settings = [name for name in files if _is_yolo_settings(name, tree.head(name))][:1]
    labels = probe.once(sidecars_of).get("txt", [])
    if not settings and not any(map(_YOLO_ROWS.match, _samples(tree, labels))):
        return None
    if not outweigh_classes(probe, labels):  # Ultralytics classifies from plain class folders
        return None
    seen = ", ".join([*settings, *([several(labels)] if labels else [])])
    return Finding("a YOLO dataset", seen, _AS_BOXES)


def cvat(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    for name in tree.ending(".xml")[:MOST_OPENED]:
        if re.search(r"<annotations>\s*<(version|meta|image|track)\b", tree.head(name)):
            cure = f"{UNREAD} In CVAT, export the dataset as 'COCO 1.0', and give that as SOURCE."
            return Finding("an export in CVAT's XML", name, cure)
    return None


def labelme(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    files = probe.once(sidecars_of).get("json") or tree.ending(".json")
    if LABELME in map(other_json, _samples(tree, files)) and outweigh_classes(probe, files):
        return Finding("a LabelMe dataset", several(files), _AS_BOXES)
    return None


def imagefolder(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    files = tree.named("metadata.csv", "metadata.jsonl", "metadata.parquet")[:MOST_OPENED]
    for name in sorted(files, key=lambda name: "train" not in name):
        if name.endswith(".parquet") or "file_name" in tree.head(name).partition("\n")[0]:
            if name.endswith(".csv"):
                cure = f"If it has a column of labels, give {as_typed(probe, name)} as SOURCE."
            else:
                cure = "Save its file names and labels as CSV, and give that file as SOURCE."
            kind = "a Hugging Face imagefolder with metadata"
            return Finding(kind, name, f", whose labels are not its folders. {cure}")
    return None


def tiny_imagenet(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    for name in tree.named("val_annotations.txt"):
        if paths.join(folder_of(name), "images") in tree.folders:
            cure = (
                ", whose validation images lie in no class folders. Convert its train folder, "
                f"and then {as_typed(probe, name)} with --label-column 2 --split validation=rest "
                "--classes-from FIRST_OUTPUT."
            )
            return Finding("Tiny ImageNet", name, cure)
    return None
