"""The files by which TensorFlow Datasets knows a dataset."""

import json
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.core.manifest import Manifest, Split
from beam_pipeline.core.messages import printable
from beam_pipeline.core.names import shard_count_in
from beam_pipeline.fields.registry import KINDS

TFDS_INFO = "dataset_info.json"
TFDS_FEATURES = "features.json"
# Control codes but the tab, the other ends of a line, and bytes that were not UTF-8.
_UNFIT_FOR_A_LINE = re.compile("[\0-\x08\n-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")


def tfds_files(manifest: Manifest) -> dict[str, bytes]:
    """What `tfds.builder_from_directory` needs; nothing for a dataset that it cannot open."""
    unsized = None in manifest.image_shape and manifest.settings["encoding"] == "raw"
    if manifest.compression != "none" or unsized or "all" in manifest.splits:
        return {}
    files, features = {}, {}
    for key, spec in manifest.features.items():
        named = (kind.names_in(manifest) for kind in KINDS if kind.class_content == spec.content)
        classes = next(named, ())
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


def _template(split: Split) -> str:
    """The shards that were appended count on past the `-of-`."""
    count = shard_count_in(split.shards[0].file)
    place = "{SHARD_X_OF_Y}" if count == len(split.shards) else f"{{SHARD_INDEX}}-of-{count:05d}"
    return f"{{SPLIT}}-{place}.{{FILEFORMAT}}"


def labels_name(key: str) -> str:
    return f"{key.replace('/', '.')}.labels.txt"


def _labels_text(classes: Sequence[str]) -> bytes:
    """TFDS strips each line, so spaces are spelled out where a name would vanish or repeat."""
    lines = [_UNFIT_FOR_A_LINE.sub(lambda found: printable(found[0]), name) for name in classes]
    stripped = Counter(["", *(line.strip() for line in lines)])
    lines = [printable(x) if x != x.strip() and stripped[x.strip()] > 1 else x for x in lines]
    return "".join(f"{line}\n" for line in lines).encode()


def _json(value: Any) -> bytes:
    return (json.dumps(value, indent=1) + "\n").encode()


def _typed(name: str, **field: Any) -> dict[str, Any]:
    return {"pythonClassName": f"tensorflow_datasets.core.features.{name}", **field}


def _feature(spec: FeatureSpec, classes: int) -> dict[str, Any]:
    if spec.shape == (None,) or len(spec.shape) == 4:
        item = _feature(FeatureSpec(spec.dtype, spec.shape[1:], spec.encoding), classes)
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
