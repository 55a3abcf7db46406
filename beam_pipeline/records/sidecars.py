"""The files by which other tools know a dataset: TensorFlow Datasets' and the label map."""

import json
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest
from beam_pipeline.core.messages import printable


def label_map_files(box_classes: Sequence[str], first: int) -> dict[str, bytes]:
    """The Object Detection API's label_map.pbtxt, whose ids start at 1."""
    if not box_classes or first != 1:
        return {}
    items = (
        f"item {{\n  id: {number}\n  name: '{_escaped(name)}'\n}}\n"
        for number, name in enumerate(box_classes, first)
        if name
    )
    return {"label_map.pbtxt": "".join(items).encode("utf-8", "backslashreplace")}


def _escaped(name: str) -> str:
    return "".join(f"\\{ord(c):03o}" if c < " " or c in "'\\" else c for c in name)


def tfds_files(manifest: Manifest) -> dict[str, bytes]:
    """What `tfds.builder_from_directory` needs; nothing for a dataset that it cannot open."""
    unsized = None in manifest.image_shape and manifest.settings["encoding"] == "raw"
    if manifest.compression != "none" or unsized or "all" in manifest.splits:
        return {}
    files, features = {}, {}
    for key, spec in manifest.features.items():
        classes = _classes_of(spec, manifest)
        features[key] = _feature(spec, len(classes))
        if classes:
            text = "".join(printable(name) + "\n" for name in classes)
            files[f"{key.replace('/', '.')}.labels.txt"] = text.encode()
    splits = [
        {
            "name": name,
            "shardLengths": [str(shard.num_records) for shard in split.shards],
            "numBytes": str(split.num_bytes),
            "filepathTemplate": "{SPLIT}-{SHARD_X_OF_Y}.{FILEFORMAT}",
        }
        for name, split in manifest.splits.items()
    ]
    info = {"name": "img2tfrecord", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    top = _typed("features_dict.FeaturesDict", featuresDict={"features": features})
    return {"dataset_info.json": _json(info), "features.json": _json(top), **files}


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()


def _classes_of(spec: FeatureSpec, manifest: Manifest) -> Sequence[str]:
    if spec.content == "label" and manifest.label_type == "class":
        return manifest.classes
    return manifest.box_classes if spec.content == "box_label" else ()


def _typed(name: str, **field: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", **field}


def _feature(spec: FeatureSpec, classes: int) -> dict[str, Any]:
    if spec.shape == (None,):
        item = _feature(FeatureSpec(spec.dtype), classes)
        return _typed("sequence_feature.Sequence", sequence={"feature": item, "length": "-1"})
    shape = {"dimensions": [str(-1 if size is None else size) for size in spec.shape]}
    if spec.encoding == "image":
        return _typed("image_feature.Image", image={"shape": shape, "dtype": spec.dtype})
    if classes:
        return _typed("class_label_feature.ClassLabel", classLabel={"numClasses": str(classes)})
    if spec.dtype == "string":
        return _typed("text_feature.Text", text={})
    encoding = "bytes" if spec.encoding == "raw" else "none"
    tensor = {"shape": shape, "dtype": spec.dtype, "encoding": encoding}
    return _typed("tensor_feature.Tensor", tensor=tensor)
