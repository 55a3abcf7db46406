"""Uses every public name and argument of release 0.1: python program.py SOURCES SCRATCH

It was written against that release, and only ever gains lines.
"""

import dataclasses
import os
import sys

import apache_beam as beam

from beam_pipeline import DatasetError, Error, JobError, UsageError, reader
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
    Source,
    SourceInfo,
    convert,
)

sources, scratch = sys.argv[1:]
os.chdir(sources)


class Own:
    def info(self):
        return SourceInfo(
            description="mine",
            label_type="class",
            names=["cat", "dog"],
            images=[sources],
            boxes=True,
            box_names=["ear"],
            box_fields=["score", "hard"],
            landmarks=1,
            identity=True,
            layout="standard",
        )

    def rows(self):
        box = Box(xmin=1, ymin=1, xmax=4, ymax=3, label=0, fields=[0.5, 1])
        found = Annotations(
            boxes=[box], landmarks=[2, 1], size=(5, 4), identity=9, source_id="first", mtcnn=()
        )
        yield Row("0.png", 1, "train", None, found, "classes/dog")
        yield Row(filename="1.png", label=0, split="train", problem="blurred", folder="classes/cat")


def raises(kind, call, *arguments):
    try:
        call(*arguments)
    except Error as error:
        return isinstance(error, kind)
    return False


assert isinstance(Own(), Source)
contents = "image id filename source_id height width channels format format_upper colorspace label"
contents += " class_name identity landmarks mtcnn_label mtcnn_one_hot mtcnn_roi mtcnn_landmarks"
contents += " box_xmin box_xmax box_ymin box_ymax box_label box_name box_field:score box_field:hard"
features = [Feature(key=f"my/{content}", content=content) for content in contents.split()]
layout = Layout(name="mine", features=features, first_class=1)
manifest = convert(Config(Own(), f"{scratch}/own", layout=layout, max_bad=1), None)
assert manifest == reader.info(f"{scratch}/own")
assert (manifest.format, manifest.format_version, manifest.layout) == ("img2tfrecord", 1, "mine")
assert (manifest.num_records, manifest.num_rejected, manifest.num_repaired) == (1, 1, 0)
assert (manifest.label_type, manifest.classes) == ("class", ("background", "cat", "dog"))
assert (manifest.box_classes, manifest.attributes) == (("background", "ear"), ())
assert (manifest.boxes_clipped, manifest.boxes_dropped, manifest.image_shape) == (0, 0, (4, 5, 3))
assert (manifest.color, manifest.compression) == ("rgb", "none")
assert (manifest.settings["encoding"], manifest.checksum_algorithm) == ("jpeg", "crc32c")
assert "rejected.jsonl" in manifest.files and dataclasses.asdict(manifest)["layout"] == "mine"
split, spec = manifest.splits["train"], manifest.features["my/landmarks"]
assert (split.label_counts, split.box_counts) == ({"dog": 1}, {"ear": 1})
assert (split.num_records, split.num_rejected, split.shards[0].num_records) == (1, 1, 1)
assert os.path.getsize(f"{scratch}/own/{split.shards[0].file}") == split.shards[0].num_bytes
assert split.num_bytes == split.shards[0].num_bytes and len(split.shards[0].checksum) == 8
assert dataclasses.astuple(spec)[:4] == ("float32", (1, 2), "list", "landmarks")
(element,) = reader.load(f"{scratch}/own").as_numpy_iterator()
assert (element["label"], element["classes"].tolist(), element["my/identity"]) == (2, [1], 9)
assert element["boxes"].astype(float).round(4).tolist() == [[0.25, 0.2, 0.75, 0.8]]
assert element["my/landmarks"].tolist() == [[0.5, 0.375]]
assert (element["my/source_id"], element["my/class_name"]) == (b"first", b"dog")
assert (element["my/format"], element["my/format_upper"]) == (b"jpeg", b"JPEG")
assert (element["my/box_field:score"][0], element["my/box_field:hard"][0]) == (0.5, 1)
assert (element["my/mtcnn_label"], element["my/mtcnn_roi"].tolist()) == (1, [0] * 4)

labels = LabelOptions(
    images=sources,
    format="list",
    attributes=["Smiling", "Bald"],
    image_column=None,
    label_column=None,
    label_type="attributes",
    classes=None,
    text_encoding="utf-8",
    partition=None,
    identity="identity.txt",
    landmarks="landmarks.txt",
    boxes=None,
)
image = ImageOptions(
    height=6, width=6, resize="pad", interpolation="area", color="gray", encoding="png", quality=90
)
shards = ShardOptions(
    split="train=3,test=rest",
    records_per_shard=2,
    num_shards=None,
    shuffle=False,
    seed=1,
    compression="none",
    index=True,
)
config = Config(
    "attributes.txt",
    f"{scratch}/out",
    labels=labels,
    image=image,
    shards=shards,
    layout="standard",
    max_bad="1%",
    workers=2,
    overwrite=True,
    repair=True,
)
assert convert(config=config, pipeline_options=["--runner", "DirectRunner"]).num_records == 4
batches = reader.load(
    path=f"{scratch}/out",
    split="train",
    batch_size=3,
    shuffle=True,
    seed=0,
    shuffle_buffer=4,
    epochs=2,
    drop_remainder=True,
    as_supervised=True,
    dtype="float32",
    scale=True,
    height=3,
    width=2,
    ragged=False,
    worker_index=0,
    num_workers=1,
    input_context=None,
)
assert [(x.shape, sorted(y.numpy().tolist())) for x, y in batches] == 2 * [
    ((3, 3, 2, 1), [[0, 1], [1, 0], [1, 1]])
]
passes = {"batch_size": 3, "shuffle": True, "seed": 0, "epochs": 1, "drop_remainder": True}
passes |= {"height": 2, "width": 2}
(batch,) = reader.load_records(path=f"{scratch}/out/train-*", features={"image": "image"}, **passes)
assert batch["image"].shape == (3, 2, 2, 1)
(batch,) = reader.load_images(path="classes/cat", color="rgb", dtype=None, scale=False, **passes)
assert batch.shape == (3, 2, 2, 3)
assert reader.read_image(path="classes/cat/0.png", channels=1).shape == (4, 5, 1)

with beam.Pipeline("FnApiRunner") as pipeline:
    rows = pipeline | ReadLabels(source="missing.csv", options=LabelOptions())
    cats = rows | beam.Filter(lambda row: row.class_name == "cat" and row.split == "train")
    cats |= "Named" >> beam.Filter(lambda row: row.id != 1 and row.path.endswith(row.filename))
    records, rejected = cats | EncodeExamples(
        image=ImageOptions(), layout="float", with_rejections=True
    )
    _ = records | beam.io.WriteToTFRecord(f"{scratch}/own.tfrecord", shard_name_template="")
    _ = (
        rejected
        | beam.Map(lambda row: f"{row['id']} {row['reason']}")
        | beam.io.WriteToText(f"{scratch}/rejected.txt", shard_name_template="")
    )
assert [int(one["id"]) for one in reader.load_records(f"{scratch}/own.tfrecord")] == [0]
with open(f"{scratch}/rejected.txt") as file:
    assert file.read() == "4 file not found\n"

assert raises(UsageError, convert, Config("absent.csv", f"{scratch}/none"))
assert raises(JobError, convert, Config("missing.csv", f"{scratch}/failed"))
assert raises(DatasetError, reader.info, f"{scratch}/failed")
print("done")
