"""Names the well-known layouts that no format reads, by a typical file of each."""

import re
from typing import NamedTuple

from beam_pipeline.sources.detect.file_tree import Tree, tree_of
from beam_pipeline.sources.detect.label_advice import WRITE_A_TABLE
from beam_pipeline.sources.detect.label_files import MOST_OPENED
from beam_pipeline.sources.detect.probe import Probe
from beam_pipeline.sources.formats.unsupported.finding import Finding
from beam_pipeline.storage import paths
from beam_pipeline.storage.archives.mounts import input_store


class _Signature(NamedTuple):
    kind: str  # what a message calls the layout
    name: str  # a regular expression for the end of the typical file's path
    content: str = ""  # one to search for in that file's beginning
    is_image: bool = False  # whether the typical file is an image
    reason: str = "Its labels are in a format that is not supported."


_NUMBER = r"-?[\d.]+"
_MOT = _Signature("MOTChallenge's sequences", r"(gt/gt|det/det)\.txt", rf"\A\d+(, ?{_NUMBER}){{6}}")
_CUB = _Signature(
    "CUB-200", r"(bounding_boxes|image_class_labels)\.txt", rf"\A1( {_NUMBER})+\s*(\n|$)"
)
_SIGNATURES = (
    _Signature("KITTI's boxes", r"label(_\d|s)/[^/]+\.txt", rf"\A[A-Za-z]\w*( {_NUMBER}){{14}}"),
    _Signature("DOTA", r"labelTxt[^/]*/[^/]+\.txt", rf"(?m)^({_NUMBER} ){{8}}\S+"),
    _Signature(
        "VisDrone", r"annotations/[^/]+\.txt", r"\A(\d+,){4}[01],\d+,[0-2],[0-2],?\s*(\n|$)"
    ),
    _MOT,
    _Signature("a Supervisely project", r"ann/[^/]+\.json", r'"classTitle"\s*:'),
    _Signature("BDD100K", r"[^/]+\.json", r'"(box|poly)2d"\s*:'),
    _Signature("a VoTT export", r"[^/]+\.json", r'(?s)"asset"\s*:.{,999}"regions"\s*:'),
    _Signature("a Create ML export", r"[^/]+\.json", r'"coordinates"\s*:\s*\{\s*"[xywh]'),
    _Signature("a VGG Image Annotator export", r"[^/]+\.json", r'"shape_attributes"\s*:'),
    _Signature(
        "Open Images",
        r"[^/]*annotations-bbox\.csv",
        r"\AImageID,.*XMin,XMax,YMin,YMax",
        reason="Its boxes are fractions of their images, which is not supported in a table.",
    ),
    _Signature(
        "MVTec AD",
        r"ground_truth/[^/]+/\d+_mask\.png",
        is_image=True,
        reason="Only its faulty images have masks, which is not supported.",
    ),
    _Signature(
        "Market-1501",
        r"bounding_box_train/\d+_c\d+[^/]*",
        is_image=True,
        reason="Its classes are in the images' names, which is not supported.",
    ),
    _Signature(
        "Kaggle's ImageNet",
        r"LOC_val_solution\.csv",
        reason="Its validation labels are in the column PredictionString, which is not supported.",
    ),
)


def known_layout(probe: Probe) -> Finding | None:
    """Finds the first layout of which the folder has a typical file."""
    tree = probe.once(tree_of)
    if not tree.images:
        return None
    for signature in _SIGNATURES:
        if files := _typical_files(tree, signature):
            return Finding(signature.kind, files[0], f"{signature.reason} {WRITE_A_TABLE}")
    return None


def known_label_file(probe: Probe) -> Finding | None:
    """Finds a label file, given as SOURCE, that refers to its images by numbers."""

    def fits(signature: _Signature) -> bool:
        is_named_so = re.search(rf"/{signature.name}$", probe.path)
        return bool(is_named_so and re.search(signature.content, probe.head))

    names = paths.join(paths.parent(probe.path), "images.txt")
    if fits(_MOT):
        kind, numbers = _MOT.kind, "frame numbers"
    elif fits(_CUB) and input_store(names).info(names):
        kind, numbers = _CUB.kind, "their numbers in images.txt"
    else:
        return None
    advice = f"It refers to the images by {numbers}, which is not supported. {WRITE_A_TABLE}"
    return Finding(f"a label file of {kind}", paths.basename(probe.path), advice)


def _typical_files(tree: Tree, signature: _Signature) -> list[str]:
    """Returns some of the files that have the signature's name and content."""
    is_named_so = re.compile(rf"(^|/){signature.name}$").search
    if signature.is_image:  # there may be millions, so one of each folder stands for the rest
        return [images[0] for images in tree.folders.values() if is_named_so(images[0])]
    names = list(filter(is_named_so, tree.others))
    return [name for name in names[:MOST_OPENED] if re.search(signature.content, tree.head(name))]
