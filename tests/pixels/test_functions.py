"""decode= and transform=."""

import importlib
import io
import os
import subprocess
import sys
import threading
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import pytest

from beam_pipeline import JobError, UsageError, reader
from beam_pipeline.job import Annotations, Box, Row, SourceInfo, convert
from beam_pipeline.plan.function_digest import digest_function
from tests.support.making import ROOT, contents, finished_shards, wait_for, write_images
from tests.support.pixels import by_name, noise, reasons

SHARD = "train-00000-of-00001.tfrecord"


class Annotated:
    """Two images with every kind of geometry, which all marks the same two rectangles."""

    def __init__(self):
        for folder in ("in", "large", "masks"):
            Path(folder).mkdir(exist_ok=True)
        self.planes = np.zeros((2, 20, 40), np.uint8)
        self.planes[0, 2:8, 4:12] = self.planes[1, 10:18, 24:36] = 1
        for seed, name in enumerate(("a.png", "b.png")):
            pixels = noise(seed, 20, 40, 3)
            cv2.imwrite(f"in/{name}", pixels)
            cv2.imwrite(f"large/{name}", pixels.repeat(2, 0).repeat(2, 1))
            cv2.imwrite(f"masks/{name}", 50 * self.planes[0] + 90 * self.planes[1])

    def info(self):
        return SourceInfo(
            label_type="class",
            images=["in"],
            boxes=True,
            box_fields=["is_crowd"],
            instance_masks=True,
            keypoints=["corner"],
            landmarks=1,
            masks=True,
            mask_folder="masks",
            mask_values="0=background,50=cat,90=dog",
            captions=True,
            columns={"age": int},
        )

    def rows(self):
        for name in ("a.png", "b.png"):
            annotations = Annotations(
                [Box(4, 2, 12, 8, "cat", [0]), Box(24, 10, 36, 18, "dog", [1])],
                landmarks=[25, 11],
                mask=name,
                instance_masks=self.planes,
                keypoints=[[4, 2, 2], [24, 10, 2]],
                captions=["Two pets"],
                columns={"age": 3},
            )
            yield Row(name, "pets", annotations=annotations)


def convert_annotated(out, **options):
    return convert(Annotated(), out, pair="large=large", **options)


def assert_same(found, expected):
    assert found.keys() == expected.keys()
    for key, value in expected.items():
        if np.asarray(value).dtype.kind == "f":
            np.testing.assert_allclose(found[key], value, atol=1e-6, strict=True)
        else:
            np.testing.assert_array_equal(found[key], value, key, strict=True)


@pytest.mark.parametrize("cut", [{}, {"tile": 16}, {"crop_boxes": True}])
def test_the_sample_is_what_data_source_gives(cut):
    convert_annotated("plain", **cut)

    def compare(sample, expected=by_name("plain"), assert_same=assert_same):  # noqa: B008
        assert_same(sample, expected[sample["image/filename"].decode()])
        return sample

    size = {"height": 10, "width": 12, "resize": "pad"}
    convert_annotated("out", transform=compare, max_bad=0, **cut, **size)
    convert_annotated("small", **cut, **size)
    if "tile" not in cut:
        assert contents(Path("out"))[SHARD] == contents(Path("small"))[SHARD]
    for name, element in by_name("out").items():
        assert_same(element, by_name("small")[name])


def right_half(sample):
    """Keeps the second box, which lies there."""
    new = {
        name: sample[name][:, sample[name].shape[1] // 2 :] for name in ("image", "mask", "large")
    }
    new["boxes"] = sample["boxes"][1:] * (1, 2, 1, 2) - (0, 1, 0, 1)
    new["keypoints"] = sample["keypoints"][1:] * (2, 1, 1) - (1, 0, 0)
    new["image/landmarks"] = sample["image/landmarks"] * (2, 1) - (1, 0)
    new["instance_masks"] = sample["instance_masks"][1:, :, 20:]
    return sample | new | {name: sample[name][1:] for name in ("classes", "image/object/is_crowd")}


def test_a_transform_that_crops_gives_the_records_of_a_crop():
    class Cropped(Annotated):
        def rows(self):
            return (row._replace(crop=(20, 0, 40, 20)) for row in super().rows())

    size = {"height": 10, "width": 30, "resize": "pad"}
    manifest = convert_annotated("out", transform=right_half, **size)
    assert manifest.splits["train"].box_counts == {"dog": 2}
    convert(Cropped(), "expected", pair="large=large", **size)
    for name, element in by_name("out").items():
        expected = by_name("expected")[f"{name}#20,0,40,20"]
        assert_same(
            element, expected | dict.fromkeys(("filename", "image/filename"), name.encode())
        )


def without(name):
    return lambda sample: right_half(sample) | {name: sample[name]}


def in_place(sample):
    sample["label" if "label" in sample else "age"] += 1
    return sample


@pytest.mark.slow
@pytest.mark.parametrize(
    ("transform", "cause"),
    [
        (lambda sample: 1 / 0, "transform raised ZeroDivisionError: division by zero"),
        (lambda sample: sample["image"], "of the type ndarray, but must return the sample's dict"),
        (lambda sample: {"image": sample["image"] / 255}, "'image' is float64, but must be uint8"),
        (lambda sample: {"image": sample["image"][..., 0]}, "shape (20, 40), not (any, any, 3)"),
        (lambda sample: sample | {"extra": 1}, "transform added extra"),
        (lambda sample: sample | {"classes": [1, 7]}, "a class that none of"),
        (lambda sample: sample | {"mask": sample["mask"] + 9}, "only 3 named classes"),
        (lambda sample: sample | {"boxes": sample["boxes"] * np.nan}, "not a finite number"),
        (in_place, "may change only image,"),
        (without("boxes"), "changed the image's size, but not its boxes"),
        (without("image/landmarks"), "but not its image/landmarks"),
        (without("keypoints"), "but not its keypoints"),
        (without("mask"), "its mask is 40×20, but the image is 20×20"),
        (without("large"), "its large image is 80×40"),
        (without("instance_masks"), "do not have the image's size"),
        (without("classes"), "differ in number"),
    ],
)
def test_a_faulty_result_rejects_its_row(transform, cause):
    def of_first(sample):
        return transform(sample) if sample["image/filename"] == b"a.png" else sample

    convert_annotated("out", transform=of_first, max_bad=1)
    assert cause in reasons("out")["a.png"] and list(by_name("out")) == ["b.png"]


def test_none_filters_a_row_out_and_an_unchanged_jpeg_is_kept():
    write_images(Path("in"), ["a.jpg", "b.jpg", "c.jpg"])

    def only_a(sample):
        return sample if sample["filename"].startswith(b"a") else None

    manifest = convert("in", "out", transform=only_a, max_bad=0)
    assert (manifest.num_records, manifest.num_rejected) == (1, 0)
    assert manifest.filtered == {"transform": 2} and not reasons("out")
    assert Path("in/a.jpg").read_bytes() in Path("out", SHARD).read_bytes()
    assert convert("in", "out", transform=only_a, max_bad=0, repair=True) == manifest

    write_images(Path("in"), ["a.jpg", "b.jpg", "c.jpg", "a2.jpg", "d.jpg"])
    assert convert("in", "out", transform=only_a, max_bad=0, append=True).num_records == 2
    assert convert("in", "out", transform=only_a, max_bad=0, sync=True).num_rejected == 0
    with pytest.raises(JobError, match="None for every one"):
        convert("in", "none", transform=lambda sample: None)


@pytest.mark.parametrize("encoding", ["png", "raw"])
def test_the_channels_keep_their_order(encoding):
    pixels = noise(0, 4, 4, 3)

    def only_red(sample):
        sample["image"][..., 1:] = 0
        return sample

    convert([Row("a", image=pixels)], "out", transform=only_red, encoding=encoding)
    assert (by_name("out")["a"]["image"] == pixels * (1, 0, 0)).all()


def load(data, filename):
    return np.load(io.BytesIO(data))


def test_decode_reads_folders_tables_pairs_and_tiles():
    arrays = {
        f"{label}/{label}.npy": noise(ord(label), 8, 12, 5, dtype="float32") for label in "xy"
    }
    for folder in ("in", "twin"):
        for name, array in arrays.items():
            Path(folder, name).parent.mkdir(parents=True)
            np.save(f"{folder}/{name}", array)
    Path("in/x/bad.npy").write_bytes(b"\x93NUMPY")
    convert("in", "out", decode=load, bits=32, max_bad=1)
    assert "decode raised " in reasons("out")["x/bad.npy"] and reader.info("out").classes == (
        "x",
        "y",
    )
    Path("labels.csv").write_text("file,label\nx/x.npy,cat\ny/y.npy,dog\n")
    convert("labels.csv", "tiles", images="in", decode=load, bits=32, tile=8, pair="twin=twin")
    for name, array in arrays.items():
        assert (by_name("out")[name]["image"] == array).all()
        tile = by_name("tiles")[f"{name}#4,0,12,8"]
        assert (tile["image"] == array[:, 4:]).all() and (tile["twin"] == array[:, 4:]).all()


def brighten(amount):
    return lambda sample: sample | {"image": sample["image"] + np.uint8(amount)}


def test_a_dataset_needs_its_own_function_and_holds_no_code():
    write_images(Path("in"), ["a.png"])
    convert("in", "out", transform=brighten(1))
    convert("in", "out", transform=brighten(1))
    assert not any(b"cloudpickle" in file.read_bytes() for file in Path("out").iterdir())
    write_images(Path("in"), ["a.png", "b.png"])
    for mode in ({}, {"append": True}, {"sync": True}):
        with pytest.raises(UsageError, match="made with another transform function"):
            convert("in", "out", transform=brighten(2), **mode)
        with pytest.raises(UsageError, match="made with a transform function"):
            convert("in", "out", **mode)
    assert convert("in", "out", transform=brighten(1), append=True).num_records == 2


def test_what_cannot_be_pickled_or_imported_stops_the_job():
    write_images(Path("in"), ["a.png"])
    lock = threading.Lock()
    with pytest.raises(UsageError, match="cannot be sent to the workers"):
        convert("in", "out", transform=lambda sample: lock and sample)
    with pytest.raises(JobError, match="No module named 'absent'"):
        convert("in", "out", transform=lambda sample: importlib.import_module("absent"))


class Gain:
    def __init__(self, factor):
        self.factor, self.itself = factor, self

    def __call__(self, sample):
        return sample


@pytest.mark.parametrize(
    "make",
    [
        brighten,
        Gain,
        lambda value: Gain(value).__call__,
        lambda value: partial(load, filename=value),
        lambda value: brighten(np.full(9, value)),
        lambda value: brighten({"a": {value, "b"}}),
        lambda value: brighten(brighten(value)),
        lambda value: lambda sample, default=value: sample,
        lambda value: eval(f"lambda sample: [{value} for _ in sample]"),
        lambda value: eval("lambda sample: GAIN", {"GAIN": value}),
    ],
)
def test_the_digest_follows_every_value(make):
    assert digest_function(make(1)) == digest_function(make(1)) != digest_function(make(2))


SCRIPT = """
import functools, logging
import numpy as np
import helpers
from helpers import shift
from beam_pipeline.plan.function_digest import digest_function

class Step:
    names = {"a", "b", "c"}
    def __call__(self, sample):
        logging.getLogger("x").info(np.mean(self.names))

def imports(sample):
    import deep
    return deep.apply(sample)

for function in (shift, lambda sample: helpers.shift(sample), imports, Step()):
    print(digest_function(function))
"""


def test_the_digest_is_the_same_in_every_run_until_a_module_changes():
    Path("helpers.py").write_text("import deep\ndef shift(sample): return deep.apply(sample)\n")

    def digests(body, seed):
        Path("deep.py").write_text(f"def apply(sample): return {body}\n")
        environment = os.environ | {"PYTHONHASHSEED": seed, "PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-B", "-c", SCRIPT]
        return subprocess.check_output(command, env=environment, text=True).split()

    first, again, changed = digests("sample", "1"), digests("sample", "2"), digests("None", "1")
    assert first == again
    assert [old != new for old, new in zip(first, changed, strict=True)] == [True] * 3 + [False]


KILLED_SCRIPT = """
import sys, time
import numpy as np
from beam_pipeline.job import Row, convert

def slow(sample):
    time.sleep(0.01)
    return None if sample["id"] % 7 == 0 else sample | {"image": sample["image"][::-1] // int(GAIN)}

out, GAIN = sys.argv[1:]
chance = np.random.default_rng(0)
rows = [Row(str(number), image=chance.integers(0, 255, (9, 9), "u1")) for number in range(400)]
convert(rows, out, transform=slow, num_shards=20, workers=2)
"""


@pytest.mark.slow
def test_a_killed_job_keeps_only_the_shards_of_the_same_function():
    def start(out, gain):
        environment = os.environ | {"PYTHONPATH": str(ROOT)}
        command = [sys.executable, "-c", KILLED_SCRIPT, out, gain]
        return subprocess.Popen(command, env=environment)

    def dataset(out):
        return contents(Path(out), without=["receipts.jsonl", "ledger.bin"])

    assert start("expected", "2").wait() == 0
    for out, first_gain in (("same", "2"), ("other", "3")):
        job = start(out, first_gain)
        wait_for(lambda out=out: finished_shards(Path(out)) > 2, job=job)
        job.kill()
        job.wait()
        done = {file.stat().st_mtime_ns for file in Path(out, ".work/data").iterdir()}
        assert start(out, "2").wait() == 0 and dataset(out) == dataset("expected")
        is_any_kept = any(file.stat().st_mtime_ns in done for file in Path(out).glob("*.tfrecord"))
        assert is_any_kept == (out == "same")


def test_rows_of_one_file_are_distinct_if_decode_makes_them_so():
    def rows(*names):
        return [Row(name, image=b"volume") for name in names]

    def decode(data, filename):
        return np.full((4, 4), int(filename), np.uint8)

    convert(rows("1", "2", "02"), "out", decode=decode, drop_duplicates=True)
    assert by_name("out").keys() == {"1", "2"}
    convert(rows("1", "3"), "out", decode=decode, drop_duplicates=True, sync=True)
    assert by_name("out").keys() == {"1", "2", "3"}


@pytest.mark.parametrize(("cut", "left"), [({}, 1), ({"tile": 4}, 2)])
def test_syncing_removes_the_record_of_a_row_that_is_now_filtered_out(cut, left):
    rows = [Row(name, image=noise(ord(name), 4, 4 * left, 3)) for name in "ab"]
    options = {"transform": lambda sample: sample if sample["image"].any() else None, **cut}
    convert(rows, "out", **options)
    rows[0].image[:, :4] = 0
    for _ in range(2):
        assert convert(rows, "out", sync=True, **options).num_records == 2 * left - 1
