"""Builds the metadata files with which TensorFlow Datasets (TFDS) can open a dataset."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest, Split
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import shard_count_in
from beam_pipeline.core.system import local_paths
from beam_pipeline.fields.capabilities import HasNames
from beam_pipeline.fields.registry import KINDS

TFDS_INFO = "dataset_info.json"
TFDS_FEATURES = "features.json"
# This matches control codes but the tab, other line ends, and bytes that were not UTF-8.
_UNFIT_FOR_A_LINE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def tfds_files(manifest: Manifest) -> dict[str, bytes]:
    """Returns the files that `tfds.builder_from_directory` needs, or none if it cannot be used."""
    if not _can_tfds_open(manifest):
        return {}
    files, features = {}, {}
    for key, spec in manifest.features.items():
        classes = _class_names(manifest, spec)
        features[key] = _feature(spec, len(classes))
        if classes:
            files[labels_name(key)] = _labels_text(classes)
    splits = [
        {
            "name": name,
            "shardLengths": [str(shard.num_records) for shard in split.shards],
            "numBytes": str(split.num_bytes),
            "filepathTemplate": _template(split),
        }
        for name, split in manifest.splits.items()
    ]
    info = {"name": "img2tfrecord", "version": "1.0.0", "fileFormat": "tfrecord", "splits": splits}
    top = _typed("features_dict.FeaturesDict", featuresDict={"features": features})
    return {TFDS_INFO: _json(info), TFDS_FEATURES: _json(top), **files}


def _can_tfds_open(manifest: Manifest) -> bool:
    """Returns False for gzip, for raw pixels of varying size, and for a split named `all`."""
    is_raw_and_unsized = None in manifest.image_shape and manifest.settings["encoding"] == "raw"
    is_raw_and_unsized |= any(
        spec.encoding == "raw" and None in spec.shape for spec in manifest.features.values()
    )
    return (
        manifest.compression == "none" and not is_raw_and_unsized and "all" not in manifest.splits
    )


def _class_names(manifest: Manifest, spec: FeatureSpec) -> Sequence[str]:
    """Returns the names of a feature's classes, or none if it does not hold class numbers."""
    for kind in KINDS:
        if issubclass(kind, HasNames) and kind.class_content == spec.content:
            return kind.names_in(manifest)
    return ()


def _template(split: Split) -> str:
    """Returns TFDS's template for the file names of a split's shards."""
    count = shard_count_in(split.shards[0].file)
    # Appended shards are numbered on past the count after `-of-`, which must then be spelled out.
    place = "{SHARD_X_OF_Y}" if count == len(split.shards) else f"{{SHARD_INDEX}}-of-{count:05d}"
    return f"{{SPLIT}}-{place}.{{FILEFORMAT}}"


def labels_name(key: str) -> str:
    """Returns the name of the file in which TFDS looks for a feature's class names."""
    return local_paths.storable_name(f"{key.replace('/', '.')}.labels.txt")


def _labels_text(classes: Sequence[str]) -> bytes:
    """Returns the class names, one a line, escaped so that TFDS reads as many distinct ones."""
    lines = [_UNFIT_FOR_A_LINE.sub(lambda match: printable(match[0]), name) for name in classes]
    # TFDS strips each line, so spaces are spelled out where a name would vanish or repeat.
    occurrences = Counter(["", *(line.strip() for line in lines)])
    for number, line in enumerate(lines):
        if line != line.strip() and occurrences[line.strip()] > 1:
            lines[number] = printable(line)
    return "".join(f"{line}\n" for line in lines).encode()


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()


def _typed(name: str, **field: Any) -> dict[str, Any]:
    """Returns an entry of features.json, for the TFDS feature class `name`."""
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", **field}


def _feature(spec: FeatureSpec, num_classes: int) -> dict[str, Any]:
    """Returns the entry of features.json that describes one feature."""
    if spec.shape == (None,) or len(spec.shape) == 4:  # a list of values, or of images
        item = _feature(FeatureSpec(spec.dtype, spec.shape[1:], spec.encoding), num_classes)
        return _typed("sequence_feature.Sequence", sequence={"feature": item, "length": "-1"})
    shape = {"dimensions": [str(-1 if size is None else size) for size in spec.shape]}
    if spec.encoding == "image":
        return _typed("image_feature.Image", image={"shape": shape, "dtype": spec.dtype})
    if num_classes:
        return _typed("class_label_feature.ClassLabel", classLabel={"numClasses": str(num_classes)})
    if spec.dtype == "string":
        return _typed("text_feature.Text", text={})
    encoding = "bytes" if spec.encoding == "raw" else "none"
    tensor = {"shape": shape, "dtype": spec.dtype, "encoding": encoding}
    return _typed("tensor_feature.Tensor", tensor=tensor)
