"""A dataset that is replaced while it is read, and records of very different sizes."""

import shutil
import subprocess
import sys

import pytest
import tensorflow as tf

from beam_pipeline import reader
from beam_pipeline.job import Config, ImageOptions, ShardOptions, convert
from tests.support.making import encoded, picture, write_images
from tests.support.stores import upload

REPLACED = "was replaced or removed while it was being read"


@pytest.fixture(scope="module")
def twins(tmp_path_factory):
    """Two datasets whose shards have the same names and sizes."""
    top = tmp_path_factory.mktemp("twins")
    source = write_images(top / "in", [f"{i}.jpg" for i in range(9)])
    for color in ("bgr", "rgb"):
        image = ImageOptions(height=8, width=8, color=color, encoding="raw")
        convert(Config(source, top / color, image=image, shards=ShardOptions(num_shards=3)))
    return top


@pytest.mark.slow
@pytest.mark.parametrize("shuffle", [False, True])
def test_a_replaced_dataset_is_an_error(twins, tmp_path, shuffle):
    out = shutil.copytree(twins / "bgr", tmp_path / "out")
    dataset = reader.load(out, shuffle=shuffle)
    assert len(list(dataset)) == 9
    shutil.copytree(twins / "rgb", out, dirs_exist_ok=True)
    with pytest.raises(tf.errors.OpError, match=REPLACED):
        next(iter(dataset))
    (out / "manifest.json").unlink()
    with pytest.raises(tf.errors.OpError, match=REPLACED):
        next(iter(dataset))


def test_a_running_iterator_never_gives_the_new_pictures(twins, tmp_path):
    out = shutil.copytree(twins / "bgr", tmp_path / "out")
    old = {element["image"].numpy().tobytes() for element in reader.load(out)}
    elements = iter(reader.load(out, epochs=None, batch_size=1))
    next(elements)
    (out / "manifest.json").unlink()
    for file in sorted(shutil.copytree(twins / "rgb", tmp_path / "new").iterdir(), reverse=True):
        file.replace(out / file.name)
    with pytest.raises(tf.errors.OpError, match="replaced"):
        for _ in range(100_000):
            assert next(elements)["image"].numpy().tobytes() in old


def test_a_replaced_dataset_in_a_store_is_an_error(twins, s3):
    remote = f"{s3}/replaced"
    upload(twins / "bgr", remote)
    dataset = reader.load(remote)
    assert len(list(dataset)) == 9
    upload(twins / "rgb", remote)
    with pytest.raises(tf.errors.OpError, match=REPLACED):
        next(iter(dataset))


def test_a_watched_iterator_can_be_checkpointed(twins, tmp_path):
    elements = iter(reader.load(twins / "rgb", shuffle=True, seed=1))
    next(elements)
    saved = (checkpoint := tf.train.Checkpoint(elements=elements)).write(str(tmp_path / "at"))
    rest = [int(element["id"]) for element in elements]
    checkpoint.read(saved)
    assert [int(element["id"]) for element in elements] == rest and len(rest) == 8


READING = """
import sys
import tensorflow as tf
from beam_pipeline import reader
def peak():
    return next(int(line.split()[1]) for line in open("/proc/self/status") if "VmHWM" in line)
dataset = reader.load(sys.argv[1])
before = peak()
print(sum(element["image"].shape[0] > 1000 for element in dataset), (peak() - before) >> 10)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_large_raw_records_are_not_held_by_the_dozen(tmp_path):
    source = write_images(tmp_path / "in", [f"small{i}.jpg" for i in range(100)])
    photo = encoded(picture(0, 1500, 2000))
    for i in range(64):
        (source / f"photo{i}.jpg").write_bytes(photo)
    options = {"image": ImageOptions(encoding="raw"), "shards": ShardOptions(shuffle=False)}
    convert(Config(source, tmp_path / "out", **options))
    command = [sys.executable, "-c", READING, tmp_path / "out"]
    photos, megabytes = map(int, subprocess.check_output(command).split())
    shutil.rmtree(tmp_path / "out")
    assert photos == 64 and megabytes < 32 * 9  # each has 9 MB
