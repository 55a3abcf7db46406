"""The marks of each format that keeps annotations in files of its own."""

import re

from beam_pipeline.sources.detect.evidence import several
from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.coco.single_file import coco_files, folder_of_first
from beam_pipeline.sources.formats.unsupported.finding import UNREAD, Finding, as_typed
from beam_pipeline.sources.text.json_kinds import other_json
from beam_pipeline.storage import paths

_TREES = {
    "list_attr_celeba.txt": "CelebA",
    "list_attr_celeba.csv": "CelebA",
    "wider_face_train_bbx_gt.txt": "WIDER FACE",
    "wider_face_val_bbx_gt.txt": "WIDER FACE",
}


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
    if not (texts := probe.once(coco_files)):
        return None
    others = {name: kind for name, text in texts.items() if (kind := other_json(text))}
    if not (instances := [name for name in texts if name not in others]):
        name, kind = next(iter(others.items()))
        cure = f". Give {as_typed(probe, name)} as SOURCE." if "captions" in kind else UNREAD
        return Finding(kind, name, cure)
    instances.sort(key=lambda name: "keypoints" in name)
    images = folder_of_first(tree, texts[instances[0]])
    cure = f". Give {as_typed(probe, instances[0])} as SOURCE"
    cure += f", with --images {'FOLDER' if images is None else as_typed(probe, images)}"
    cure += ", and convert each such file by itself." if len(instances) > 1 else "."
    return Finding("a COCO dataset in folders of other names", several(instances), cure)


def cvat(probe: Probe) -> Finding | None:
    tree = probe.once(tree_of)
    for name in tree.ending(".xml")[:MOST_OPENED]:
        if re.search(r"<annotations>\s*<(version|meta|image|track)\b", tree.head(name)):
            cure = f"{UNREAD} In CVAT, export the dataset as 'COCO 1.0', and give that as SOURCE."
            return Finding("an export in CVAT's XML", name, cure)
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
