"""Masks, keypoints, captions and kept columns, in the reader, the tools and other readers."""

import json
import os
import subprocess

import numpy as np
import pytest
import tensorflow_datasets as tfds
from PIL import Image

from beam_pipeline import reader
from beam_pipeline.job import Config, ImageOptions, LabelOptions, ShardOptions, convert
from beam_pipeline.tools.inspect import inspect
from beam_pipeline.tools.preview import preview
from beam_pipeline.tools.verify import verify
from tests.support import scenes
from tests.support.making import encoded, examples, picture
from tests.support.outputs import edit_json
from tests.support.scenes import HEIGHT, WIDTH, photos, png, unpng
from tests.support.trees import write_tree

tfds.core.utils.gcs_utils._is_gcs_disabled = True
MASK = "image/segmentation/class/encoded"
IN_ORDER = ShardOptions(shuffle=False)


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    top = tmp_path_factory.mktemp("kinds")
    labels = LabelOptions(**scenes.everything(top / "in"))
    convert(Config(top / "in", top / "out", labels=labels, shards=IN_ORDER))
    return top / "out"


def deep_pairs(top):
    """Images of two sizes, with masks of 16 bits."""
    files = {}
    for name, size in (("a", (20, 30)), ("b", (16, 10))):
        files[f"images/{name}.jpg"] = encoded(picture(0, *size))
        files[f"masks/{name}.png"] = png(np.tri(*size) * 300, np.uint16)
    convert(Config(write_tree(top / "in", [], files), top / "out", shards=IN_ORDER))
    return top / "out"


def test_elements_hold_what_is_stored(out):
    elements = list(reader.load(out).as_numpy_iterator())
    for element, record, objects in zip(
        elements, examples(out), scenes.scene().values(), strict=True
    ):
        assert (element["mask"][..., 0] == unpng(record[MASK][0])).all()
        masks = np.reshape(
            [unpng(file) for file in record["image/object/mask"]], (-1, HEIGHT, WIDTH)
        )
        assert np.array_equal(element["instance_masks"], masks)
        points = [[(x1 / WIDTH, y0 / HEIGHT, 2), (0, 0, 0)] for _, _, y0, x1, _ in objects]
        assert element["keypoints"] == pytest.approx(np.reshape(points, (-1, 2, 3)))
    assert [one["captions"].tolist() for one in elements[:3]] == [
        [],
        [b"take 0"],
        [b"take 0", b"take 1"],
    ]


@pytest.mark.slow
@pytest.mark.parametrize("ragged", [True, False])
def test_batches_hold_the_single_elements(out, ragged):
    options = {"height": 20, "width": 30, "scale": True, "as_supervised": True}
    _, batch = next(iter(dataset := reader.load(out, batch_size=6, ragged=ragged, **options)))
    assert dataset.element_spec[1]["instance_masks"].shape.as_list() == [None, None, 20, 30]
    assert batch.keys() == {"boxes", "classes", "instance_masks", "keypoints", "mask"}
    for at, (_, one) in enumerate(reader.load(out, **options).as_numpy_iterator()):
        assert one["mask"].dtype == np.uint8 and set(one["mask"].flat) <= {0, 1, 2, 3}
        for key, value in one.items():
            assert np.array_equal(batch[key][at].numpy()[: len(value)], value)
    assert ragged or (batch["keypoints"].shape, batch["classes"][0, 0]) == ((6, 3, 2, 3), -1)


@pytest.mark.slow
def test_masks_of_16_bits_and_mixed_sizes(tmp_path):
    out = deep_pairs(tmp_path)
    masks = [mask for _, mask in reader.load(out, as_supervised=True).as_numpy_iterator()]
    assert masks[1].dtype == np.uint16 and np.array_equal(masks[1][..., 0], np.tri(16, 10) * 300)
    batch = next(iter(reader.load(out, batch_size=2, height=7, width=7, dtype="float32")))
    assert batch["mask"].shape == (2, 7, 7, 1) and set(batch["mask"].numpy().flat) == {0, 300}
    assert not verify([str(out)], decode=True).faults


def test_no_boxes_in_pictures_of_mixed_sizes(tmp_path):
    files = scenes.coco(scenes.scene(2)) | {"train/p0.jpg": encoded(picture(0, 9, 7))}
    files["annotations/instances_train.json"]["images"][0] |= {"width": 7, "height": 9}
    labels = LabelOptions(annotations=["masks"])
    convert(
        Config(write_tree(tmp_path / "in", [], files), tmp_path, labels=labels, shards=IN_ORDER)
    )
    shapes = [tuple(one["instance_masks"].shape) for one in reader.load(tmp_path)]
    assert shapes == [(0, 9, 7), (1, HEIGHT, WIDTH)]
    assert [len(one["image/object/mask"]) for one in by_tfds(tmp_path)] == [0, 1]


def by_tfds(folder):
    return list(tfds.as_numpy(tfds.builder_from_directory(folder).as_dataset("train")))


def test_kept_columns(tmp_path):
    text = 'file,age,site,sizes,caption\na.jpg,,007,"[1, 2]",A cat.\nb.jpg,61,x,[3],'
    source = write_tree(tmp_path / "in", [], photos("", "ab") | {"t.csv": text}) / "t.csv"
    labels = LabelOptions(keep_columns=["age", "site", "sizes"])
    convert(Config(source, out := tmp_path / "out", labels=labels, shards=IN_ORDER))
    batch = next(reader.load(out, batch_size=2, ragged=False).as_numpy_iterator())
    assert batch["age"].tolist() == [-(2**63), 61] and batch["site"].tolist() == [b"007", b"x"]
    assert batch["sizes"].tolist() == [[1, 2], [3, -(2**63)]]
    _, captions = next(iter(reader.load(out, batch_size=2, as_supervised=True)))
    assert captions.to_list() == [[b"A cat."], []]
    assert [(one["site"], one["sizes"].tolist()) for one in by_tfds(out)] == [
        (b"007", [1, 2]),
        (b"x", [3]),
    ]
    assert preview([str(out)], str(tmp_path / "sheet.png"), None, 5) == 2


def test_tfds_gives_the_same(out, tmp_path):
    for ours, theirs in zip(reader.load(out).as_numpy_iterator(), by_tfds(out), strict=True):
        assert np.array_equal(theirs[MASK], ours["mask"])
        assert np.array_equal(theirs["image/object/mask"][..., 0], ours["instance_masks"])
        assert np.array_equal(theirs["image/object/keypoint/x"], ours["keypoints"][..., 0].ravel())
        assert theirs["image/caption"].tolist() == ours["captions"].tolist()
    assert by_tfds(deep_pairs(tmp_path))[0][MASK].max() == 300


def test_the_preview_tints_a_mask_where_it_is(tmp_path):
    files = {"images/a.png": png(np.zeros((64, 64))), "masks/a.png": png(np.tri(64))}
    convert(Config(write_tree(tmp_path / "in", [], files), out := tmp_path / "out"))
    preview([str(out)], str(tmp_path / "sheet.png"), None, 1)
    sheet = np.asarray(Image.open(tmp_path / "sheet.png"))
    assert sheet[200, 50].any() and not sheet[50, 200].any()
    assert inspect([str(out)]).lines[-7:-4] == ["     train", "  0  2,016", "  1  2,080"]


@pytest.mark.parametrize(
    ("change", "fault"),
    [
        ({"mask_classes": ["0"]}, "do not fit"),
        ({"mask_ignore": 65535}, "should be"),
        ({"keypoints": ["a"]}, "keypoints do not fit"),
    ],
)
def test_verify_decodes_them(out, tmp_path, change, fault):
    assert not verify([str(out)], decode=True).faults
    for path in out.iterdir():
        (tmp_path / path.name).write_bytes(path.read_bytes())
    edit_json(tmp_path / "manifest.json", lambda data: data.update(change))
    assert fault in verify([str(tmp_path)], decode=True).faults[0]


GARDEN = """
import json, sys
import tensorflow as tf
from official.vision.dataloaders import segmentation_input, tf_example_decoder

detection, segmentation = (tf.data.TFRecordDataset(path) for path in sys.argv[1:])
decoder = tf_example_decoder.TfExampleDecoder(include_mask=True)
keys = ("groundtruth_boxes", "groundtruth_classes", "groundtruth_instance_masks")
objects = [[one[key].numpy().tolist() for key in keys] for one in detection.map(decoder.decode)]
parse = segmentation_input.Parser([40, 40], preserve_aspect_ratio=False).parse_fn(False)
parsed = segmentation.map(segmentation_input.Decoder().decode).map(parse)
masks = [[labels[key].numpy().tolist() for key in ("masks", "valid_masks")] for _, labels in parsed]
print(json.dumps([objects, masks]))
"""


def test_model_gardens_decoders(out, tmp_path):
    if not (garden := os.environ.get("IMG2TFRECORD_GARDEN")):
        pytest.skip("needs an environment with tf-models-official, which .ci/run makes")
    source, image = out.with_name("in"), ImageOptions(height=40, width=40, resize="pad")
    convert(
        Config(source / "train", tmp_path, labels=LabelOptions(masks=source / "truth"), image=image)
    )
    shards = [next(folder.glob("*.tfrecord")) for folder in (out, tmp_path)]
    done = subprocess.run(
        [f"{garden}/bin/python", "-I", "-c", GARDEN, *shards], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    objects, masks = json.loads(done.stdout.splitlines()[-1])
    for theirs, ours in zip(objects, reader.load(out).as_numpy_iterator(), strict=True):
        assert theirs == [ours[key].tolist() for key in ("boxes", "classes", "instance_masks")]
    for (mask, valid), ours in zip(masks, reader.load(tmp_path).as_numpy_iterator(), strict=True):
        assert mask == ours["mask"].tolist() and valid == (ours["mask"] != 255).tolist()
