import json
import os
import shutil
from dataclasses import replace

import pytest

from beam_pipeline import DatasetError, UsageError, reader
from beam_pipeline.job import ImageOptions, ShardOptions, convert
from beam_pipeline.storage.local import LocalStore
from tests.support.making import cli, contents, inodes, write_images
from tests.support.outputs import fresh, stop_before_commit

FIRST, LAST = "train-00000-of-00003.tfrecord", "train-00002-of-00003.tfrecord"


def change(path):
    """Other pixels, under the same dates."""
    before = path.stat()
    path.write_bytes((path.parents[1] / "a/0.jpg").read_bytes())
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def test_an_unchanged_dataset_is_not_written_again(config):
    convert(config)
    dates = {path: path.stat().st_mtime_ns for path in [config.output, *config.output.rglob("*")]}
    moved = shutil.copytree(config.source, config.source.with_name("moved"))
    convert(config)
    convert(replace(config, source=moved, overwrite=True, repair=True))
    assert {path: path.stat().st_mtime_ns for path in dates} == dates


def test_raising_max_bad_converts_nothing_again(config):
    made = stop_before_commit(config)
    assert "c/3.jpg" in (config.output / ".work/rejected.jsonl").read_text()
    convert(config := replace(config, max_bad=1))
    assert set(inodes(config.output).values()) <= made
    assert contents(config.output) == fresh(config)


@pytest.mark.slow
def test_only_shards_with_mended_or_changed_images_are_made_again(config):
    made = stop_before_commit(config)
    kept = [os.open(path, os.O_RDONLY) for path in (config.output / ".work/data").iterdir()]
    change(config.source / "c/3.jpg")
    change(config.source / "b/1.jpg")
    convert(config)
    assert [name for name, inode in inodes(config.output).items() if inode in made] == [FIRST]
    assert contents(config.output) == fresh(config)
    list(map(os.close, kept))  # held open so far, so that no inode was used again


@pytest.mark.slow
@pytest.mark.parametrize("what", ["settings", "labels", "added image"])
def test_old_records_never_mix_with_new(config, what):
    stop_before_commit(config)
    if what == "settings":
        config = replace(config, image=ImageOptions(color="gray"))
    elif what == "labels":
        (config.source / "a").rename(config.source / "z")
    else:
        write_images(config.source, ["a/00.jpg"])
    convert(config := replace(config, max_bad=1))
    assert contents(config.output) == fresh(config)


@pytest.mark.slow
def test_unfinished_work_is_not_a_dataset(config):
    stop_before_commit(config)
    assert not list(config.output.glob("*.tfrecord"))
    for read in (reader.info, reader.load, reader.load_records):
        with pytest.raises(DatasetError, match="unfinished"):
            read(config.output)
    for tool in (["inspect"], ["verify"], ["preview", "--out", config.output / "x.png"]):
        assert "unfinished" in cli(*tool, config.output, status=1).stderr


@pytest.mark.slow
def test_another_dataset_needs_overwrite_and_stays_readable_until_replaced(config):
    convert(config)
    (config.output / "train-00007-of-00009.tfrecord").write_text("someone's own")
    before = contents(config.output)
    other = replace(config, shards=ShardOptions(num_shards=2))
    with pytest.raises(UsageError, match=r"num-shards was 3.*--overwrite"):
        convert(other)
    change(config.source / "b/1.jpg")
    with pytest.raises(UsageError, match="images have since changed"):
        convert(config)
    stop_before_commit(other := replace(other, overwrite=True))
    assert before.items() <= contents(config.output).items()
    assert len(list(reader.load(config.output))) == 12
    convert(other := replace(other, max_bad=1))
    assert (config.output / "train-00007-of-00009.tfrecord").read_text() == "someone's own"
    assert contents(config.output, ["train-00007-of-00009.tfrecord"]) == fresh(other)


@pytest.mark.parametrize(
    "name", [FIRST, "manifest.json", "rejected.jsonl", "features.json", "index"]
)
def test_files_that_are_not_ours_are_never_replaced(config, name):
    config.output.mkdir()
    (config.output / name).write_text("{}")
    with pytest.raises(UsageError, match=name):
        convert(replace(config, overwrite=True))
    assert [path.read_text() for path in config.output.iterdir()] == ["{}"]


def test_a_manifest_cannot_steer_a_deletion_out_of_its_folder(config):
    convert(config)
    manifest = json.loads((config.output / "manifest.json").read_text())
    manifest["files"].append("../in/a/0.jpg")
    (config.output / "manifest.json").write_text(json.dumps(manifest))
    with pytest.raises(UsageError, match="outside its folder"):
        convert(replace(config, overwrite=True, shards=ShardOptions()))
    assert (config.source / "a/0.jpg").exists()


@pytest.mark.slow
def test_the_switch_can_stop_at_every_step(config, monkeypatch):
    """The folder is the old dataset, unfinished, or the new one; and a rerun completes it."""
    old = convert(config)
    other = replace(config, shards=ShardOptions(num_shards=2), overwrite=True)
    stop_before_commit(other)
    other = replace(other, max_bad=1)
    expected, ready = fresh(other), shutil.copytree(config.output, config.output.with_name("ready"))
    states = set()
    for allowed in range(1000):
        shutil.rmtree(config.output)
        shutil.copytree(ready, config.output)
        steps = iter(range(allowed))

        def fragile(step, steps=steps):
            def run(*arguments):
                if next(steps, None) is None:
                    raise KeyboardInterrupt
                step(*arguments)

            return run

        with monkeypatch.context() as patch:
            for name in ("move", "remove", "remove_tree"):
                patch.setattr(LocalStore, name, fragile(getattr(LocalStore, name)))
            try:
                convert(other)
                break
            except KeyboardInterrupt:
                pass
        try:
            found = reader.info(config.output)
            assert len(list(reader.load(config.output))) == found.num_records
            states.add("old" if found == old else "new")
        except DatasetError as error:
            assert "unfinished" in str(error)
            states.add("unfinished")
        convert(other)
        assert contents(config.output) == expected
    assert states == {"old", "unfinished", "new"}


def test_a_lost_manifest_is_written_again(config):
    convert(config)
    sound, before = contents(config.output), inodes(config.output)
    (config.output / "manifest.json").unlink()
    with pytest.raises(DatasetError, match="unfinished"):
        reader.info(config.output)
    with pytest.raises(UsageError, match="--overwrite"):
        convert(replace(config, shards=ShardOptions()))
    convert(config)
    assert (contents(config.output), inodes(config.output)) == (sound, before)


@pytest.mark.slow
def test_damaged_shards_are_rebuilt_and_the_others_left_alone(config):
    convert(config)
    sound, before = contents(config.output), inodes(config.output)
    (config.output / LAST).unlink()
    (config.output / "features.json").unlink()
    convert(config)
    assert contents(config.output) == sound
    with open(config.output / FIRST, "r+b") as file:
        file.seek(100)
        file.write(b"damage")
    convert(replace(config, repair=True))
    assert contents(config.output) == sound
    middle = "train-00001-of-00003.tfrecord"
    assert inodes(config.output)[middle] == before[middle]
