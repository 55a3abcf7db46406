"""Records by number."""

import json
import multiprocessing
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from beam_pipeline import DatasetError, UsageError, reader
from beam_pipeline.dataset import access
from beam_pipeline.job import (
    Config,
    Feature,
    ImageOptions,
    LabelOptions,
    Layout,
    ShardOptions,
    convert,
)
from beam_pipeline.storage.remote import RemoteStore
from beam_pipeline.tools.verify import verify
from tests.support import scenes
from tests.support.environments import run_with_torch
from tests.support.making import ROOT, cli, contents, encoded, inodes, picture, write_images
from tests.support.outputs import flip
from tests.support.records import example, sequence_example, write_records
from tests.support.released import CASES, FOLDER, arguments
from tests.support.stores import upload

NAMES = [f"{animal}/{i}.jpg" for animal in ("cat", "dog") for i in range(10)]


@pytest.fixture(scope="module")
def config(tmp_path_factory):
    source = write_images(tmp_path_factory.mktemp("in"), NAMES)
    (source / "cat/3b.jpg").write_bytes(b"broken")
    shards, out = ShardOptions(num_shards=3), tmp_path_factory.mktemp("out")
    convert(
        config := Config(source, out, image=ImageOptions(encoding="raw"), shards=shards, max_bad=1)
    )
    return config


@pytest.fixture
def out(config, tmp_path):
    return shutil.copytree(config.output, tmp_path / "out")


def assert_same(ours, theirs):
    if isinstance(theirs, tuple | dict):
        if isinstance(theirs, dict) and "image/filename" in theirs:  # `load` does not list it twice
            theirs = {**theirs, "filename": theirs["filename"]}
        assert type(ours) is type(theirs) and len(ours) == len(theirs)
        for key in theirs if isinstance(theirs, dict) else range(len(theirs)):
            assert_same(ours[key], theirs[key])
        return
    assert (type(ours), np.shape(ours)) == (type(theirs), np.shape(theirs))
    assert getattr(ours, "dtype", None) == getattr(theirs, "dtype", None)
    assert np.array_equal(ours, theirs) and (
        not isinstance(ours, np.ndarray) or ours.flags.writeable
    )


def assert_readers_agree(path, *split, **options):
    elements = list(reader.load(path, *split, **options).as_numpy_iterator())
    assert_same(tuple(reader.data_source(path, *split, **options)), tuple(elements))


@pytest.mark.slow
@pytest.mark.parametrize("case", [case for case in CASES if case != "gzip"])
def test_the_releases_datasets_in_every_layout(case):
    splits = list(reader.info(FOLDER / case).splits)
    assert_readers_agree(FOLDER / case, splits)
    assert_readers_agree(FOLDER / case, as_supervised=case != "float", dtype="float16", scale=True)
    assert_readers_agree(FOLDER / case, dtype="int32")


@pytest.mark.slow
def test_every_kind_and_a_layout_of_ones_own(tmp_path):
    labels = LabelOptions(**scenes.everything(tmp_path / "in"))
    convert(Config(tmp_path / "in", tmp_path / "a", labels=labels))
    assert_readers_agree(tmp_path / "a")
    assert_readers_agree(tmp_path / "a", as_supervised=True)
    write_images(write_images(tmp_path / "b", ["a.jpg"]), ["b.png"], 9, 7)
    (table := tmp_path / "b/t.csv").write_text("file,n,texts\na.jpg,,\"['x']\"\nb.png,2,")
    labels = LabelOptions(keep_columns=["n", "texts"])
    convert(Config(table, tmp_path / "c", labels=labels, image=ImageOptions(bits=16)))
    assert_readers_agree(tmp_path / "c", scale=True)
    convert(
        Config(table, tmp_path / "d", labels=labels, layout=Layout("mine", [Feature("x", "image")]))
    )
    options = {"height": 12, "width": 12, "resize": "pad"}
    batch = next(iter(reader.load(tmp_path / "d", batch_size=2, **options)))["image"].numpy()
    assert (
        np.abs(
            batch.astype(int)
            - [one["image"] for one in reader.data_source(tmp_path / "d", **options)]
        ).mean()
        < 3
    )
    with pytest.raises(DatasetError, match="hold no file names"):
        reader.data_source(tmp_path / "d").index("a.jpg")


def test_it_is_a_sequence_that_finds_names_without_a_scan(out, monkeypatch):
    monkeypatch.setattr(access, "scanned_section", None)
    monkeypatch.setattr(access, "record_sizes", None)
    source = reader.data_source(out)
    assert len(source) == 20 and source[-1]["id"] == source[np.int32(19)]["id"]
    assert [source[source.index(name)]["filename"].decode() for name in NAMES] == NAMES
    with pytest.raises(IndexError):
        source[20]
    with pytest.raises(UsageError, match=r"source\.index"):
        source["cat/1.jpg"]
    with pytest.raises(ValueError, match=r"No record is named 'cat/3b\.jpg'"):
        source.index("cat/3b.jpg")


def test_names_with_one_hash(tmp_path):
    names = ["plumless.jpg", "buckeroo.jpg"]  # their CRC-32 is the same
    convert(Config(write_images(tmp_path / "in", names), tmp_path))
    source = reader.data_source(tmp_path)
    assert [source[source.index(name)]["filename"].decode() for name in names] == names


def id_at(source, index):
    return int(source[index]["id"])


def test_pickled_in_threads_and_forked(out):
    source = reader.data_source(out, height=9, width=9)
    with ThreadPoolExecutor(8) as pool:
        ids = list(pool.map(id_at, [source] * 200, list(range(20)) * 10))
    copy = pickle.loads(pickle.dumps(source))
    assert [id_at(copy, at) for at in range(20)] * 10 == ids and repr(copy) == repr(source)
    assert repr(source) != repr(reader.data_source(out)) and "0x" not in repr(source)
    with multiprocessing.get_context("fork").Pool(2) as pool:
        assert pool.starmap_async(id_at, [(source, at) for at in range(20)]).get(60) == ids[:20]


def test_a_damaged_record_is_named_and_the_rest_are_read(out):
    flip(out / "train-00000-of-00003.tfrecord", 100)
    source = reader.data_source(out)
    with pytest.raises(DatasetError, match=r"00000-of-00003\.tfrecord: record 0 is damaged.*CRC"):
        source[0]
    assert source[1]["image"].shape == (24, 36, 3)


@pytest.mark.parametrize(
    "damage", [lambda p: p.unlink(), lambda p: flip(p, 0), lambda p: flip(p, -1)]
)
def test_damaged_offsets_are_done_without_and_a_rerun_mends_them(config, out, damage, warnings):
    damage(out / "offsets.bin")
    source = reader.data_source(out)
    assert sorted(source.index(name) for name in NAMES) == list(range(20))
    assert (
        len(warnings) == 1
        and "offsets.bin" in warnings[0]
        and "offsets.bin" in verify([str(out)]).faults[0]
    )
    before = inodes(out)
    convert(Config(config.source, out, image=config.image, shards=config.shards, max_bad=1))
    assert contents(out) == contents(config.output) and inodes(out) == before


@pytest.mark.slow
def test_a_repair_gives_a_released_dataset_its_offsets(tmp_path):
    out = shutil.copytree(FOLDER / "standard", tmp_path / "out")
    cli("convert", *arguments("standard", out), "--repair", cwd=FOLDER / "sources")
    cli("convert", *arguments("standard", tmp_path / "new"), cwd=FOLDER / "sources")
    assert contents(out, ["receipts.jsonl"]) == contents(tmp_path / "new", ["receipts.jsonl"])


def test_a_dataset_that_is_replaced_is_not_mixed_with_the_old(config, out):
    source = reader.data_source(out)
    assert len(list(source)) == 20
    shards = ShardOptions(num_shards=3, seed=1)
    convert(
        Config(config.source, out, image=config.image, shards=shards, max_bad=1, overwrite=True)
    )
    with pytest.raises(DatasetError, match="was replaced or removed"):
        source[0]


def test_an_output_folder_never_has_its_splits_pooled(config, out):
    for path, features in ((out, {"label": "int64"}), ([out, config.output], None)):
        with pytest.raises(UsageError, match="Give it alone"):
            reader.data_source(path, features=features)


def test_gzip_is_refused_with_the_cure():
    with pytest.raises(UsageError, match="Convert without --compression"):
        reader.data_source(FOLDER / "gzip")


def test_other_tools_files(tmp_path):
    files = [encoded(picture(seed), "PNG") for seed in range(3)]
    records = [
        example(filename=b"%d" % i, image=file, frames=files[:i], raw=bytes([i, 7]), x=[0.5] * i)
        for i, file in enumerate(files)
    ]
    for number, part in enumerate((records[:2], [], records[2:])):
        write_records(tmp_path / f"a-{number}.tfrecord", part)
    steps = [sequence_example({"n": 1}, frames=files[:i], scores=[[1, 2]] * i) for i in (1, 2)]
    write_records(tmp_path / "clips.tfrecord", steps)
    for path, features in (("a-*", None), ("a-*", {"raw": "uint8[2]"}), ("clips*", None)):
        expected = tuple(reader.load_records(tmp_path / path, features).as_numpy_iterator())
        assert_same(tuple(reader.data_source(tmp_path / path, features=features)), expected)
    source = reader.data_source(tmp_path / "a-*", height=6, width=8)
    assert source[source.index("2")]["frames"].shape == (2, 6, 8, 3)
    with pytest.raises(UsageError, match="only features, height and width"):
        reader.data_source(tmp_path / "a-*", flip=True)


@pytest.mark.parametrize("store", ["s3", "gs"])
def test_in_a_store_it_reads_ranges_also_after_a_fork(config, request, monkeypatch, store):
    upload(config.output, url := f"{request.getfixturevalue(store)}/source")
    monkeypatch.setattr(RemoteStore, "open", None)
    source, local = reader.data_source(url), reader.data_source(config.output)
    assert_same(source[source.index("dog/7.jpg")], local[local.index("dog/7.jpg")])
    with multiprocessing.get_context("fork").Pool(2) as pool:
        ids = pool.starmap_async(id_at, [(source, at) for at in range(20)]).get(60)
    assert ids == [id_at(local, at) for at in range(20)]


@pytest.fixture(scope="module")
def tints(tmp_path_factory):
    top, chance = tmp_path_factory.mktemp("tints"), np.random.default_rng(0)
    for number in range(240):
        pixels = chance.normal(110, 30, (40, 50, 3)) + 25 * np.eye(3)[number % 3]
        (folder := top / "in" / "rgb"[number % 3]).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.jpg").write_bytes(encoded(pixels.clip(0, 255).astype(np.uint8)))
    convert(Config(top / "in", top / "out", shards=ShardOptions(split="train=192,test=rest")))
    return top / "out"


@pytest.mark.slow
def test_the_pytorch_example(tints):
    assert float(run_with_torch(ROOT / "examples/train_torch.py", tints).split()[-1]) > 0.9


def test_the_grain_example_resumes_with_the_same_batches(tints):
    printed = run_with_torch(ROOT / "examples/train_grain.py", tints)
    assert "The restored batches are the same: True" in printed and float(printed.split()[-1]) > 0.9


LOADERS = """
import json, sys, zlib, grain, torch
from beam_pipeline import reader

def digests(batches):
    return [zlib.crc32(torch.as_tensor(batch["image"]).numpy()) for batch in batches]

source = reader.data_source(sys.argv[1], "test", height=8, width=8, resize="random-crop")
loader = torch.utils.data.DataLoader(source, 12, num_workers=2)
torch.manual_seed(0)
epochs = [digests(loader), digests(loader)]
torch.manual_seed(0)
epochs.append(digests(loader))

def iterator():
    source = reader.data_source(sys.argv[1], "test", height=8, width=8)
    sampler = grain.samplers.IndexSampler(len(source), shuffle=True, seed=0, num_epochs=1)
    steps = [grain.transforms.Batch(12)]
    return iter(grain.DataLoader(data_source=source, sampler=sampler, operations=steps))

next(first := iterator())
(second := iterator()).set_state(first.get_state())
print(json.dumps([epochs, digests(first), digests(second)]))
"""


def test_both_loaders_take_it_as_it_is(tints):
    (first, second, again), rest, restored = json.loads(run_with_torch("-c", LOADERS, tints))
    assert first == again and len({*first, *second}) == 8
    assert rest == restored and len(set(rest)) == 3
