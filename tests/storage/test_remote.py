import json
import os
import shutil
import threading

import pytest

from beam_pipeline import reader
from beam_pipeline.core.errors import Rejected
from beam_pipeline.core.ordered_map import ordered_map
from beam_pipeline.storage import store_for
from beam_pipeline.storage.image_files import FileSignatures, read_image_file
from tests.support.faults import change_rows
from tests.support.making import cli, contents, start, wait_for, write_images
from tests.support.stores import download, upload

OPTIONS = ["--height", "32", "--width", "24", "--num-shards", "4", "--index"]


def same_dataset(url, local, scratch):
    stamped = ["receipts.jsonl"]  # it holds the images' dates or ETags
    return contents(download(url, scratch), stamped) == contents(local, stamped)


def test_files(remote):
    store, large = store_for(remote), os.urandom(1 << 20) * 40
    store.write(f"{remote}/a/b c#1*.png", b"png")
    store.write(f"{remote}/empty.jpg", b"")
    file = store.create(f"{remote}/draft")
    file.write(large)
    file.commit()
    store.move(f"{remote}/draft", f"{remote}/large")
    assert store.children(remote) == (["a"], ["empty.jpg", "large"])
    assert store.open(f"{remote}/large").read() == read_image_file(f"{remote}/large")[0] == large
    assert read_image_file(f"{remote}/empty.jpg")[0] == b""
    listed = f"{remote}/a/b c#1*.jpg"
    assert read_image_file(listed) == (b"png", FileSignatures().of(listed, by_md5=True))
    with pytest.raises(Rejected, match="not found"):
        read_image_file(f"{remote}/a/missing.jpg")
    store.remove_tree(remote)
    assert list(store.walk(remote, lambda _: False)) == []


def test_threads_share_one_client(s3, proxy):
    proxy(s3, lambda _: None)  # so that none is there yet
    together = threading.Barrier(16)
    stores = ordered_map(lambda _: (together.wait(), store_for(s3))[1], range(16), 16)
    assert len(set(stores)) == 1


def test_listings_go_past_one_page(s3):
    store, names = store_for(s3), [f"{i:04d}" for i in range(1100)]
    list(ordered_map(lambda name: store.write(f"{s3}/paged/{name}", b""), names, 8))
    assert sorted(store.infos(f"{s3}/paged")) == sorted(store.walk(f"{s3}/paged", lambda _: False))
    assert store.children(f"{s3}/paged")[1] == names


def test_append_and_audit_on_a_store(remote, faces, tmp_path):
    for out in (tmp_path / "local", f"{remote}/out"):
        cli("convert", faces, out, "--limit", "40", "--split", "train=75%,test=rest")
        assert "Added 20 records" in cli("convert", faces, out, "--append").stdout
    assert same_dataset(out, tmp_path / "local", tmp_path / "copy")
    assert "up to date" in cli("convert", faces, out, "--append").stdout
    assert "60 records" in cli("audit", out).stdout


def test_sync_on_a_store(remote, faces, tmp_path):
    changed = shutil.copytree(faces.parent, tmp_path / "changed") / faces.name
    change_rows(changed)
    upload(changed.parent, f"{remote}/in")
    for source, out in (
        (changed, tmp_path / "local"),
        (f"{remote}/in/{faces.name}", f"{remote}/out"),
    ):
        cli("convert", faces, out, "--limit", "50", "--num-shards", "3", "--index")
        assert "updated" in cli("convert", source, out, "--sync", "--delete", "--index").stdout
    assert same_dataset(out, tmp_path / "local", tmp_path / "copy")
    assert "up to date" in cli("convert", source, out, "--sync", "--delete", "--index").stdout


def test_everything_on_a_store_gives_the_same_bytes(remote, faces, tmp_path):
    upload(faces.parent, f"{remote}/in")
    source, out = f"{remote}/in/{faces.name}", f"{remote}/out"
    cli("convert", faces, tmp_path / "local", *OPTIONS)
    cli("convert", source, out, "--num-shards", "3", "--compression", "gzip")
    assert len(list(reader.load(out))) == 60
    cli("convert", source, out, *OPTIONS, status=2)
    cli("convert", source, out, *OPTIONS, "--overwrite")
    assert same_dataset(out, tmp_path / "local", tmp_path / "copy")
    assert "up to date" in cli("convert", source, out, *OPTIONS).stdout
    assert "OK: 60 records" in cli("verify", out, "--decode").stdout
    assert json.loads(cli("inspect", f"{out}/train-*", "--json").stdout)["num_records"] == 60
    cli("preview", out, "--out", f"{remote}/sheet.png")
    parts = [reader.load(out, shuffle=True, worker_index=i, num_workers=3) for i in range(3)]
    assert sorted(int(record["id"]) for part in parts for record in part) == list(range(60))
    assert len(list(reader.load_records(out))) == 60

    store_for(out).write(f"{remote}/in/img_align_celeba/000003.jpg", b"changed")
    assert "images have since changed" in cli("convert", source, out, *OPTIONS, status=2).stderr


def test_a_killed_job_resumes_on_a_store(remote, tmp_path):
    write_images(tmp_path / "in", [f"{'ab'[i % 2]}/{i}.jpg" for i in range(120)])
    upload(tmp_path / "in", f"{remote}/in")
    command = ["convert", f"{remote}/in", f"{remote}/out", "--num-shards", "30"]
    job = start(*command)
    wait_for(lambda: store_for(remote).children(f"{remote}/out/.work/done")[1], job=job)
    job.kill()
    job.wait()
    assert "Keeping" in cli(*command).stderr
    cli("convert", tmp_path / "in", tmp_path / "local", *command[3:])
    assert same_dataset(f"{remote}/out", tmp_path / "local", tmp_path / "copy")


@pytest.mark.skipif("IMG2TFRECORD_WEED" in os.environ, reason="SeaweedFS makes the bucket")
def test_a_missing_bucket(s3, faces):
    assert "bucket does not exist" in cli("convert", faces, "s3://nowhere/out", status=1).stderr
