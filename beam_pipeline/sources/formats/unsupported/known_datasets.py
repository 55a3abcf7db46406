"""Recognizes well-known datasets and tools' exports that cannot be read as they were given."""

import re

from beam_pipeline.sources.detect.file_tree import folder_of, tree_of
from beam_pipeline.sources.detect.folder_evidence import name_files
from beam_pipeline.sources.detect.label_advice import advice_for_file
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.coco.single_file import coco_file_heads, folder_of_first_image
from beam_pipeline.sources.formats.unsupported.finding import Finding, as_typed
from beam_pipeline.sources.text.json_kinds import other_json
from beam_pipeline.storage import paths

_DATASET_OF_LABEL_FILE = {
    "list_attr_celeba.txt": "CelebA",
    "list_attr_celeba.csv": "CelebA",
    "wider_face_train_bbx_gt.txt": "WIDER FACE",
    "wider_face_val_bbx_gt.txt": "WIDER FACE",
}


def dataset_in_a_subfolder(probe: Probe) -> Finding | None:
    """Finds a dataset that could be read, if a folder or a file further down were SOURCE."""
    label_files = probe.once(tree_of).named(*_DATASET_OF_LABEL_FILE)
    if not label_files:
        return None
    label_file = label_files[0]
    folder, name = folder_of(label_file), paths.basename(label_file)
    top = re.sub(r"(^|/)(Anno|wider_face_split)$", "", folder)
    is_usual_layout = top != folder or "celeba" in name
    source = top if top and is_usual_layout else label_file
    advice = f"Give {as_typed(probe, source)} as SOURCE."
    return Finding(_DATASET_OF_LABEL_FILE[name.lower()], label_file, advice)


def coco(probe: Probe) -> Finding | None:
    """Finds COCO files that hold no instances, or whose folders the COCO format does not know."""
    heads = probe.once(coco_file_heads)
    if not heads:
        return None
    other_kinds = {name: kind for name, head in heads.items() if (kind := other_json(head))}
    instances = [name for name in heads if name not in other_kinds]
    if not instances:
        name, kind = next(iter(other_kinds.items()))
        return Finding(kind, name, advice_for_file(probe.once(tree_of).path(name)))
    instances.sort(key=lambda name: "keypoints" in name)
    folder = folder_of_first_image(probe.once(tree_of), heads[instances[0]])
    images = "FOLDER" if folder is None else as_typed(probe, folder)
    advice = f"Give {as_typed(probe, instances[0])} as SOURCE, with --images {images}"
    advice += ", and convert each such file by itself." if len(instances) > 1 else "."
    return Finding("a COCO dataset in folders of other names", name_files(instances), advice)


def tiny_imagenet(probe: Probe) -> Finding | None:
    """Finds Tiny ImageNet, which has class folders for training and a list for validation."""
    tree = probe.once(tree_of)
    for name in tree.named("val_annotations.txt"):
        if paths.join(folder_of(name), "images") in tree.folders:
            advice = (
                "Its validation images lie in no class folders, so it takes two commands. First "
                f"convert {as_typed(probe, paths.join(folder_of(folder_of(name)), 'train'))}. Then "
                f"convert {as_typed(probe, name)} to the same OUTPUT, with --append "
                "--label-column 2 --split validation=rest."
            )
            return Finding("Tiny ImageNet", name, advice)
    return None


def labelme_folders(probe: Probe) -> Finding | None:
    """Finds what LabelMe's `labelme_export_json` writes: a folder for each image and its mask."""
    tree = probe.once(tree_of)
    for name in tree.named("label_names.txt")[:1]:
        image, mask = (paths.join(folder_of(name), file) for file in ("img.png", "label.png"))
        if {image, mask} <= set(tree.folders.get(folder_of(name), ())):
            advice = (
                "These are not class folders. They are not supported, since each numbers the "
                "classes in its own way. Give the folder of LabelMe's JSON files as SOURCE instead."
            )
            kind, seen = "images with masks that LabelMe has drawn", f"{image} and {mask}"
            return Finding(kind, seen, advice, has_extra_images=True)
    return None
