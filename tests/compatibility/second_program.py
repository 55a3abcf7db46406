"""Uses every public name and argument that the second release added.

    python second_program.py RELEASE_FOLDER SCRATCH

It was written against that release, and only ever gains lines.
"""

import math
import os
import pickle
import sys

import apache_beam as beam
import numpy as np

from beam_pipeline import reader
from beam_pipeline.job import (
    Annotations,
    Box,
    Config,
    EncodeExamples,
    Feature,
    ImageOptions,
    LabelOptions,
    Layout,
    ReadLabels,
    Row,
    ShardOptions,
    SourceInfo,
    convert,
)

released, scratch = sys.argv[1:]
os.chdir(f"{released}/sources")


class Own:
    def info(self):
        return SourceInfo(
            images=["scene/train"],
            label_type="tags",
            boxes=True,
            fractions=True,
            instance_masks=True,
            keypoints=["left_eye", "right_eye"],
            masks=True,
            mask_names=["background", "ant"],
            mask_colors=(),
            mask_folder="scene/truth",
            mask_values="keep",
            captions=True,
            columns={"age": int, "toys": list[str]},
            fields=(),
            reading=["One row."],
        )

    def rows(self):
        found = Annotations(
            boxes=[Box(0.1, 0.25, 0.5, 0.75, "ant")],
            instance_masks=[[[0.1, 0.25, 0.5, 0.25, 0.5, 0.75, 0.1, 0.75]]],
            keypoints=[[0.25, 0.5, 2, 0, 0, 0]],
            mask="p1.png",
            captions=["An ant."],
            columns={"age": 3, "toys": ["leaf"]},
            values=None,
        )
        yield Row("p1.png", ["small", "busy"], annotations=found)


manifest = convert(Config(Own(), f"{scratch}/own"))
assert (manifest.mask_classes, manifest.mask_ignore) == (("background", "ant"), 255)
assert (manifest.keypoints, manifest.appends) == (("left_eye", "right_eye"), 0)
assert manifest.image == ImageOptions() and manifest.mask_values is None
assert manifest.splits["train"].pixel_counts == {"background": 50, "ant": 30}
(element,) = reader.load(f"{scratch}/own").as_numpy_iterator()
assert element["keypoints"].tolist() == [[[0.25, 0.5, 2], [0, 0, 0]]]
assert (element["instance_masks"].sum(), element["mask"].sum()) == (16, 30)
assert (element["captions"].tolist(), element["age"]) == ([b"An ant."], 3)

contents = "image mask mask_format captions column:age instance_masks box_xmin box_xmax box_ymin"
contents += " box_ymax keypoint_x keypoint_y keypoint_visibility keypoint_text keypoint_num"
layout = Layout("mine", [Feature(f"my/{content}", content) for content in contents.split()])
manifest = convert(Config(Own(), f"{scratch}/layout", layout=layout))
assert [spec.content for spec in manifest.features.values()] == contents.split()

labels = LabelOptions(
    label_column="label",
    header_line=1,
    split_column="none",
    decimal="point",
    classes_from=f"{released}/appended",
    keep_columns=["age=years"],
    group_column="patient",
)
image = ImageOptions(strip_metadata=True)
shards = ShardOptions(folds=2, limit=8)
visits = f"{scratch}/visits"
first = Config("visits-9.csv", visits, labels=labels, image=image, shards=shards)
assert convert(first).num_records == 8
more = Config("visits-12.csv", visits, labels=labels, image=image, append=True)
manifest = convert(more)
assert (manifest.num_records, manifest.appends) == (12, 1)
assert manifest.classes == ("benign", "malignant", "cyst")
weights = manifest.class_weights(split=["fold0", "fold1"])
assert weights == {0: 12 / 18, 1: 12 / 15, 2: 4}
years = [float(one["years"]) for one in reader.load(visits, ["fold0", "fold1"])]
assert len(years) == 12 and sum(map(math.isnan, years)) == 1
assert reader.info(f"{released}/appended").splits["unlabelled"].is_unlabelled
assert convert(Config("copies.zip", f"{scratch}/copies", drop_duplicates=True)).num_records == 4

labels = LabelOptions(
    annotations=["boxes", "masks"], masks="scene/truth", mask_column=None, mask_values="keep"
)
assert len(convert(Config("scene", f"{scratch}/scene", labels=labels)).mask_classes) == 4
image = ImageOptions(color="gray", encoding="png", bits=16, value_range=(0, 60_000))
assert convert(Config("scans", f"{scratch}/scans", image=image)).format_version == 2

view = {"height": 4, "width": 4, "resize": "random-crop", "flip": [1, 0], "seed": 1}
((images, target),) = reader.load(f"{scratch}/own", batch_size=1, as_supervised=True, **view)
assert images.shape == (1, 4, 4, 3) and {"boxes", "classes", "keypoints"} <= target.keys()
source = reader.data_source(
    path=f"{scratch}/own", split="train", as_supervised=True, dtype="float32", scale=True, **view
)
source.set_epoch(1)
pixels, target = pickle.loads(pickle.dumps(source))[0]
assert (len(source), source.index("p1.png"), pixels.shape) == (1, 0, (4, 4, 3))
assert source.get(0, np.random.default_rng(0))[0].max() <= 1
foreign = reader.data_source(f"{visits}/fold0-*", features={"image": "image"})
assert foreign[0]["image"].shape == (4, 5, 3)
record = next(iter(reader.load_records(f"{scratch}/scans/train-*", upright=True)))
assert record["image"].dtype == "uint16"
assert reader.read_image("scans/a/0.png", bits=16).numpy().max() == 19 * 3001
assert next(iter(reader.load_images("scans/b", color="gray", bits=16))).dtype == "uint16"

info = SourceInfo(label_type="class", names=["cat", "dog"], images=["visits"])
with beam.Pipeline("FnApiRunner") as pipeline:
    own = pipeline | beam.Create([(7, Row("0.png", "dog"))]) | "Own" >> EncodeExamples(info=info)
    listed = pipeline | ReadLabels("tags.csv", LabelOptions(label_type="tags")) | EncodeExamples()
    _ = (
        (own, listed)
        | beam.Flatten()
        | beam.io.WriteToTFRecord(f"{scratch}/own.tfrecord", shard_name_template="")
    )
records = reader.load_records(f"{scratch}/own.tfrecord", {"id": "int64"})
assert sorted(int(record["id"]) for record in records) == [0, 1, 2, 7]
print("done")
