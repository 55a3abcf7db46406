from pathlib import Path

import tensorflow as tf

from beam_pipeline import reader
from tests.support.making import examples, write_images


def prepare():
    write_images(Path("photos"), ["cat/a.png", "dog/b.jpg", "dog/c.jpg"])


def check(names):
    """Parses the records as Kaggle's notebooks do."""
    kinds = {"image": tf.string, "image_name": tf.string, "target": tf.int64}
    features = {key: tf.io.FixedLenFeature([], kind) for key, kind in kinds.items()}
    targets = {}
    for record in tf.data.TFRecordDataset(tf.io.gfile.glob("out/train*.tfrec*")):
        example = tf.io.parse_single_example(record, features)
        assert tf.io.is_jpeg(example["image"])
        assert tf.image.decode_jpeg(example["image"]).shape == (512, 512, 3)
        targets[example["image_name"].numpy()] = example["target"]
    assert targets == {b"cat/a.png": 0, b"dog/b.jpg": 1, b"dog/c.jpg": 1}
    assert names["count"] == 3 and reader.data_source("out")[0]["filename"] in targets
    assert examples("with-id")[0].keys() == {"image", "id", "class"}
