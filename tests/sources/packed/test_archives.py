"""A zip or a tar, wherever a folder can be."""

import json
import os
import re
import struct
import zipfile

import apache_beam as beam
import pytest

from beam_pipeline import JobError, UsageError
from beam_pipeline.job import EncodeExamples, ReadLabels
from beam_pipeline.storage.archives.mounts import Mounts, input_store
from tests.support import scenes
from tests.support.archives import dataset, files_of, pack, reasons, run
from tests.support.making import cli, encoded, examples, inodes, picture, rows_of
from tests.support.stores import download, upload
from tests.support.trees import write_tree

NAMES = [f"{kind}/{n}.jpg" for kind in ("cat", "émeu") for n in range(4)]
PHOTOS = {name: encoded(picture(seed)) for seed, name in enumerate(NAMES)}


@pytest.fixture(scope="module")
def expected(tmp_path_factory):
    top = tmp_path_factory.mktemp("loose")
    run(write_tree(top / "in", [], PHOTOS), top / "out")
    return dataset(top / "out")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "prefix"),
    [("a.zip", ""), ("a.ZIP", "pets/"), ("a.tar", "./"), ("a.tar.gz", "a/"), ("a.tar.xz", "")],
)
def test_an_archive_gives_the_dataset_of_its_folder(name, prefix, expected, tmp_path):
    files = {prefix + key: data for key, data in reversed(PHOTOS.items())}
    path = pack(tmp_path / name.lower(), files | {"__MACOSX/._0.jpg": b"x"})
    run(path.rename(tmp_path / name), tmp_path / "out")
    assert dataset(tmp_path / "out") == expected


@pytest.mark.parametrize("method", [zipfile.ZIP_STORED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA])
def test_zip64_and_each_method(method, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(zipfile, "ZIP64_LIMIT", 100)
        path = pack(tmp_path / "a.zip", PHOTOS, method)
    assert b"PK\x06\x06" in path.read_bytes()
    found = scenes.records_of(path)
    assert {name: record["image"][0] for name, record in found.items()} == PHOTOS


@pytest.mark.parametrize("ending", ["zip", "tar"])
@pytest.mark.parametrize("kind", ["voc", "yolo", "coco", "labelme", "imagefolder"])
def test_every_format_within_an_archive(kind, ending, tmp_path):
    top = write_tree(tmp_path / "in", [], getattr(scenes, kind)(scenes.scene()))
    archive = pack(tmp_path / f"in.{ending}", files_of(top, "in/"))
    assert scenes.records_of(archive) == scenes.records_of(top)


def test_the_images_and_the_masks_as_archives(tmp_path):
    masks = {n.replace("jpg", "png"): scenes.png([[i] * 36] * 24) for i, n in enumerate(NAMES)}
    table = "file,label\n" + "".join(f"{name},{name[0]}\n" for name in NAMES)
    write_tree(tmp_path, [], {"labels.csv": table})
    loose = {"images": write_tree(tmp_path / "a", [], PHOTOS)}
    loose["masks"] = write_tree(tmp_path / "b", [], masks)
    run(tmp_path / "labels.csv", tmp_path / "loose", **loose)
    images = pack(tmp_path / "images.zip", files_of(tmp_path / "a", "photos/"))
    packed = {"images": images, "masks": pack(tmp_path / "masks.tar.gz", masks)}
    run(tmp_path / "labels.csv", tmp_path / "out", **packed)
    assert dataset(tmp_path / "out") == dataset(tmp_path / "loose")


def test_a_label_file_within_an_archive(tmp_path):
    table = b"file,label\ncat/0.jpg,x\ncat/1.jpg,y\n"
    path = pack(tmp_path / "a.zip", PHOTOS | {"train.csv": table})
    assert rows_of(path / "train.csv") == [("cat/0.jpg", "x", None), ("cat/1.jpg", "y", None)]


def class_tars(folder):
    for kind in ("cat", "émeu"):
        own = {n.partition("/")[2]: data for n, data in PHOTOS.items() if n.startswith(kind)}
        pack(folder / f"{kind}.tar", own)
    return folder


@pytest.mark.parametrize("name", ["train.tar", "train.tar.gz"])
def test_a_tar_of_one_tar_for_each_class(name, expected, tmp_path):
    run(pack(tmp_path / name, files_of(class_tars(tmp_path / "in"))), tmp_path / "out")
    assert dataset(tmp_path / "out") == expected


@pytest.mark.slow
def test_a_folder_of_archives_is_read_only_when_asked(tmp_path):
    with pytest.raises(UsageError, match=r"folder of archives.*--format folders"):
        run(class_tars(tmp_path / "in"), tmp_path / "out")
    run(tmp_path / "in", tmp_path / "out", format="folders")
    # The manifest records --format, so the loose files get it too.
    run(write_tree(tmp_path / "loose", [], PHOTOS), tmp_path / "expected", format="folders")
    assert dataset(tmp_path / "out") == dataset(tmp_path / "expected")


def test_names_that_are_not_utf_8(tmp_path, warnings):
    path = pack(tmp_path / "a.zip", {"XX/1.jpg": PHOTOS[NAMES[0]], "b/1.jpg": PHOTOS[NAMES[1]]})
    path.write_bytes(path.read_bytes().replace(b"XX/", "猫/".encode("cp932")))
    assert rows_of(path, text_encoding="cp932")[1] == ("猫/1.jpg", "猫", None)
    made_on_unix = b"PK\x01\x02\x14\x03"
    path.write_bytes(path.read_bytes().replace(made_on_unix, b"PK\x01\x02\x14\x00"))
    assert rows_of(path)[1][1] == "猫".encode("cp932").decode("cp437")
    assert any("--text-encoding" in warning for warning in warnings)


def encrypted(data):
    return re.sub(rb"(PK\x01\x02....)..", lambda m: m[1] + b"\x01\x00", data, flags=re.DOTALL)


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("a.zip", lambda data: data[:-30], "cut short"),
        ("a.zip", encrypted, "is encrypted"),
        ("a.zip", lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        ("a.zip", lambda data: b"<!DOCTYPE html><html>", "web page"),
        ("a.tar", lambda data: b"", "is empty"),
        ("a.tar", lambda data: data[:700], "cut short"),
        ("a.tar", lambda data: data[: data.index(b"cat/2.jpg")], "cut short"),
        ("a.tar", lambda data: data.replace(b"cat/2.jpg", b"cat/x.jpg"), "damaged"),
        ("a.tar.gz", lambda data: data[: len(data) // 2], "cut short"),
        ("a.tar.gz", lambda data: data[:-8] + bytes(4) + data[-4:], "damaged"),
    ],
)
def test_a_bad_archive_is_named_and_leaves_nothing(name, damage, message, tmp_path):
    path = pack(tmp_path / name, PHOTOS)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(UsageError, match=f"{name} .*{message}"):
        run(path, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_wrong_crc_and_a_bomb_are_rejected_rows(tmp_path):
    path = pack(tmp_path / "a.zip", PHOTOS, zipfile.ZIP_STORED)
    with zipfile.ZipFile(path, "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("cat/huge.jpg", bytes(1234))
        archive.writestr("cat/liar.jpg", bytes(1 << 24))
    data = bytearray(path.read_bytes())
    data[data.index(PHOTOS["cat/1.jpg"]) + 700] ^= 1
    for size, claimed in ((1234, 2**31), (1 << 24, 10)):
        data = data.replace(struct.pack("<IH", size, 12), struct.pack("<IH", claimed, 12))
    path.write_bytes(data)
    assert run(path, tmp_path / "out", max_bad=3).num_records == len(NAMES) - 1
    found = reasons(tmp_path / "out")
    assert "CRC" in found["cat/1.jpg"] and "CRC" in found["cat/liar.jpg"]
    assert "over" in found["cat/huge.jpg"]


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_no_name_or_link_leads_out_of_the_archive(name, tmp_path, warnings):
    (secret := tmp_path / "secret.jpg").write_bytes(encoded(picture(99)))
    odd = {"../up.jpg": b"x", "/cat/root.jpg": PHOTOS["cat/0.jpg"], "cat/in.jpg": "1.jpg"}
    odd |= {"cat/out.jpg": str(secret), "cat/up.jpg": "../../secret.jpg"}
    run(pack(tmp_path / name, PHOTOS | odd), tmp_path / "out", max_bad=2)
    stored = {one["filename"][0].decode(): one["image"][0] for one in examples(tmp_path / "out")}
    assert stored == PHOTOS | {
        "cat/root.jpg": PHOTOS["cat/0.jpg"],
        "cat/in.jpg": PHOTOS["cat/1.jpg"],
    }
    assert all("not in its archive" in reason for reason in reasons(tmp_path / "out").values())
    assert any("../up.jpg" in warning for warning in warnings)
    assert {*os.listdir(tmp_path)} == {name, "secret.jpg", "out"}


@pytest.mark.slow
@pytest.mark.parametrize("name", ["a.zip", "a.tar.gz"])
def test_a_rerun_notices_a_changed_archive(name, tmp_path):
    path, out = pack(tmp_path / name, PHOTOS), tmp_path / "out"
    run(path, out)
    before = inodes(out)
    run(pack(path, PHOTOS), out)
    assert inodes(out) == before and not (out / ".work").exists()
    pack(path, PHOTOS | {"cat/1.jpg": PHOTOS["cat/2.jpg"]})
    with pytest.raises(UsageError, match="--overwrite"):
        run(path, out)
    run(path, out, overwrite=True)
    assert [one["image"][0] for one in examples(out)].count(PHOTOS["cat/2.jpg"]) == 2


def test_a_stopped_job_goes_on_from_a_mended_archive(expected, tmp_path):
    path = pack(tmp_path / "a.tar.gz", PHOTOS | {"cat/1.jpg": b"broken"})
    with pytest.raises(JobError, match="--max-bad"):
        run(path, tmp_path / "out")
    run(pack(path, PHOTOS), tmp_path / "out")
    assert dataset(tmp_path / "out") == expected


def test_an_archive_that_changes_under_a_job_stops_it(tmp_path):
    path = str(pack(tmp_path / "a.tar", PHOTOS))
    with Mounts() as mounts:
        mounts.enter(path, None)
        pack(tmp_path / "b.tar", reversed(PHOTOS.items())).replace(path)
        with pytest.raises(JobError, match="changed or removed"):
            input_store(path).read_image(f"{path}/cat/1.jpg")


def test_the_public_transforms_take_a_zip(tmp_path):
    path = pack(tmp_path / "a.zip", {f"pets/{name}": data for name, data in PHOTOS.items()})
    with beam.Pipeline("FnApiRunner") as pipeline:
        records = pipeline | ReadLabels(path) | EncodeExamples()
        _ = records | beam.io.WriteToTFRecord(str(tmp_path / "out"), file_name_suffix=".tfrecord")
    assert {one["filename"][0].decode(): one["image"][0] for one in examples(tmp_path)} == PHOTOS


def test_a_dry_run_writes_nothing(tmp_path):
    done = cli("convert", pack(tmp_path / "a.tar.gz", PHOTOS), tmp_path / "out", "--dry-run")
    assert "8 rows" in done.stdout + done.stderr and not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.tar.gz"])
def test_in_a_store_with_few_requests(name, remote, proxy, tmp_path):
    many = {f"{n % 2}/{n}.jpg": encoded(picture(n)) for n in range(200)}
    run(pack(tmp_path / "in" / name, many), tmp_path / "local")
    upload(tmp_path / "in", remote)
    seen = []
    proxy(remote, lambda request: seen.append(request.target))
    run(f"{remote}/{name}", f"{remote}/out")
    assert sum(name in target or "aside" in target for target in seen) < 100
    assert dataset(download(f"{remote}/out", tmp_path / "out")) == dataset(tmp_path / "local")


@pytest.mark.slow
def test_limit_takes_a_seeded_sample_or_the_first_rows(tmp_path):
    def taken(out, **shards):
        run(path, tmp_path / out, shards={"limit": 3, **shards})
        return sorted(one["filename"][0].decode() for one in examples(tmp_path / out))

    path = pack(tmp_path / "a.zip", PHOTOS)
    assert taken("first", shuffle=False) == NAMES[:3]
    assert json.loads((tmp_path / "first/manifest.json").read_text())["classes"] == ["cat", "émeu"]
    assert len(sample := taken("a")) == 3 and sample != taken("b", seed=1)
    assert taken("c", split="train=2,test=1") == sample
    assert taken("all", limit=100) == NAMES
