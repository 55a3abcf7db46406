"""Readers that are open while their dataset is appended to or synced."""

import json
import pickle
import shutil

import pytest
import tensorflow as tf

from beam_pipeline import DatasetError, reader
from beam_pipeline.storage.local import LocalStore
from tests.support.faults import run
from tests.support.making import encoded, picture
from tests.support.stores import upload
from tests.support.without_beam import skip_beam

REPLACED = "was replaced or removed while it was being read"
OPTIONS = "--height 8 --width 8 --encoding raw --workers 1".split()
HELD_OUT = "prüfung"  # JSON escapes this name, and a journal does so twice


class Table:
    """A table of labels with its images, and its dataset."""

    def __init__(self, top):
        self.top, self.out = top, top / "out"
        self.rows = {
            f"{n:02}.jpg": [("cat", "dog")[n % 2], "train" if n < 8 else HELD_OUT]
            for n in range(14)
        }

    def convert(self, *options):
        lines = ["file,label,split"]
        for name, (label, split) in self.rows.items():
            if not (self.top / name).exists():
                (self.top / name).write_bytes(encoded(picture(int(name[:2]))))
            lines.append(f"{name},{label},{split}")
        (self.top / "labels.csv").write_text("\n".join(lines), "utf-8")
        run("convert", self.top / "labels.csv", self.out, *OPTIONS, *options)

    def grow(self, option="--append"):
        """Adds a row of a new class to each split."""
        self.rows |= {"20.jpg": ["ant", "train"], "21.jpg": ["ant", HELD_OUT]}
        self.convert(option)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    table = Table(tmp_path_factory.mktemp("first"))
    table.convert("--num-shards", 2)
    return table


@pytest.fixture
def table(first, tmp_path):
    return Table(shutil.copytree(first.top, tmp_path / "copy"))


def streamed(dataset):
    return [(one["filename"].decode(), int(one["label"])) for one in dataset.as_numpy_iterator()]


def listed(source):
    return [(one["filename"].decode(), int(one["label"])) for one in source]


@pytest.mark.slow
@pytest.mark.parametrize("where", ["disk", "s3"])
def test_readers_go_on_after_an_append(table, where, request, warnings):
    if where == "s3":
        table.out = f"{request.getfixturevalue('s3')}/growing"
        upload(table.top / "out", table.out)
    before = listed(reader.data_source(table.out, HELD_OUT))
    dataset = reader.load(table.out, HELD_OUT, epochs=2)
    endless = reader.load(table.out, HELD_OUT, epochs=None, shuffle=True).as_numpy_iterator()
    next(endless)
    untouched, begun = (reader.data_source(table.out, HELD_OUT) for _ in range(2))
    begun[0]  # it now knows where the sections of offsets.bin lie, which the append moves
    pickled = pickle.dumps(begun)
    table.grow()
    warnings.clear()

    assert len(reader.data_source(table.out, HELD_OUT)) == 7
    assert streamed(dataset) == before * 2
    seen = {next(endless)["filename"].decode() for _ in range(300)}
    assert seen == {name for name, _ in before}
    for source in (untouched, begun, pickle.loads(pickled)):
        assert [source.index(name) for name, _ in before] == list(range(6))
        assert listed(source) == before
        with pytest.raises(DatasetError, match="No record is named"):
            source.index("21.jpg")
    assert not warnings


@pytest.mark.slow
def test_a_checkpoint_is_restored_after_an_append(table, tmp_path):
    elements = iter(reader.load(table.out, shuffle=True, seed=1, epochs=20))
    next(elements)
    checkpoint = tf.train.Checkpoint(elements=elements)
    saved = checkpoint.write(str(tmp_path / "at"))
    rest = [int(element["id"]) for element in elements]
    table.grow()
    checkpoint.read(saved)
    assert [int(element["id"]) for element in elements] == rest


def test_the_dataset_needs_no_python_to_run(table):
    graph = tf.compat.v1.GraphDef.FromString(reader.load(table.out)._as_serialized_graph().numpy())
    operations = {node.op for function in graph.library.function for node in function.node_def}
    assert "ReadFile" in operations and not any("PyFunc" in name for name in operations)


def test_a_lookup_does_not_scan_a_replaced_shard(table):
    manifest = json.loads((table.out / "manifest.json").read_bytes())
    manifest["files"].remove("offsets.bin")  # as an earlier release wrote it
    (table.out / "manifest.json").write_text(json.dumps(manifest))
    source = reader.data_source(table.out)
    del table.rows["00.jpg"]
    table.convert("--num-shards", 2, "--overwrite")
    with pytest.raises(DatasetError, match=REPLACED):
        source.index("00.jpg")


@pytest.mark.slow
@pytest.mark.parametrize("where", ["disk", "s3"])
def test_a_sync_stops_only_the_readers_of_a_rewritten_shard(table, where, request):
    if where == "s3":
        table.out = f"{request.getfixturevalue('s3')}/synced"
        upload(table.top / "out", table.out)
    held_out = reader.data_source(table.out, HELD_OUT)
    training = reader.data_source(table.out)
    before, training_before = listed(held_out), listed(training)
    held_out_stream = reader.load(table.out, HELD_OUT)
    workers = [reader.load(table.out, worker_index=n, num_workers=2) for n in range(2)]
    table.grow("--sync")
    assert listed(training) == training_before

    old_shard = reader.info(table.out).splits["train"].shards[0]
    name, label = training_before[0]
    table.rows[name][0] = ("dog", "cat")[label]
    table.convert("--sync")
    new_shard = reader.info(table.out).splits["train"].shards[0]
    assert new_shard.num_bytes == old_shard.num_bytes and new_shard != old_shard

    assert listed(held_out) == streamed(held_out_stream) == before
    assert streamed(workers[1]) == training_before[4:]
    with pytest.raises(tf.errors.OpError, match=REPLACED):
        next(iter(workers[0]))
    for source in (training, pickle.loads(pickle.dumps(training))):
        with pytest.raises(DatasetError, match=REPLACED):
            source[0]


@pytest.mark.slow
def test_readers_at_every_step_of_publishing_a_sync(table, tmp_path, monkeypatch):
    steps, move = [], LocalStore.move

    def copy_and_move(store, source, target):
        if "/out/." not in target:
            steps.append(shutil.copytree(table.out, tmp_path / f"step{len(steps)}"))
        move(store, source, target)

    watched = shutil.copytree(table.out, tmp_path / "watched")
    sources = {split: reader.data_source(watched, split) for split in ("train", HELD_OUT)}
    streams = {split: reader.load(watched, split) for split in sources}
    pickled = {split: pickle.dumps(source) for split, source in sources.items()}
    before = listed(sources[HELD_OUT])
    table.rows["00.jpg"][0] = "dog"
    skip_beam(monkeypatch)  # so that this process publishes
    monkeypatch.setattr(LocalStore, "move", copy_and_move)
    table.convert("--sync")

    without_manifest = [step for step in steps if not (step / "manifest.json").exists()]
    assert len(without_manifest) > 2
    for step in without_manifest:
        shutil.rmtree(watched)
        step.rename(watched)
        assert listed(pickle.loads(pickled[HELD_OUT])) == streamed(streams[HELD_OUT]) == before
        with pytest.raises(DatasetError, match=REPLACED):
            pickle.loads(pickled["train"])[0]
        with pytest.raises(tf.errors.OpError, match=REPLACED):
            next(iter(streams["train"]))
        shutil.rmtree(watched / ".work", ignore_errors=True)
        with pytest.raises(DatasetError, match="is unfinished"):
            reader.data_source(watched)
