"""Objects whose ETag is no MD5, that are stored packed, or that change."""

import gzip
import hashlib
import json
import re

import pytest

from beam_pipeline.core.errors import StorageError
from beam_pipeline.storage import store_for
from beam_pipeline.storage.image_files import FileSignatures, read_image_file
from tests.support.making import cli, encoded, picture, write_images
from tests.support.proxy import Answer
from tests.support.stores import upload

NAMES = [f"{'ab'[i % 2]}/{i}.jpg" for i in range(8)]


def with_generation(request):
    """GCS names it in each download, and its emulator does not."""
    answer = request.forward()
    if found := re.match(r"/download/storage/v1/b/(\w+)/o/([^?]+)", request.target):
        answer.headers["x-goog-generation"] = request.gcs_object(*found.groups()).get("generation")
    return answer


def encrypted(request):
    """S3's ETags are then no MD5s, and GCS lists none."""
    answer = with_generation(request)
    if "etag" in answer.headers:
        answer.headers["etag"] = answer.headers["etag"][::-1]
    answer.body = re.sub(
        rb"(<ETag>.{0,6}?)([0-9a-f]{32})", lambda m: m[1] + m[2][::-1], answer.body
    ).replace(b'"md5Hash"', b'"other"')
    return answer


def counting(rule, downloads):
    def count(request):
        if request.is_image_download:
            downloads.append(request.target)
        return rule(request)

    return count


def downloads_of_a_rerun(remote, proxy, rule, command):
    """Beyond those of planning, which looks at a few images."""
    planning, rerun = [], []
    proxy(remote, counting(rule, planning))
    cli(*command[:2], f"{command[2]}-new", "--dry-run")
    proxy(remote, counting(rule, rerun))
    assert "up to date" in cli(*command).stdout
    return len(rerun) - len(planning)


def test_a_rerun_downloads_no_encrypted_image_but_sees_a_change(remote, proxy, tmp_path):
    upload(write_images(tmp_path / "in", NAMES), remote)
    command = ["convert", remote, tmp_path / "out"]
    proxy(remote, encrypted)
    cli(*command)
    assert downloads_of_a_rerun(remote, proxy, encrypted, command) == 0
    store_for(remote).write(f"{remote}/b/3.jpg", encoded(picture(99)))
    assert "images have since changed" in cli(*command, status=2).stderr


def test_a_multipart_object_has_one_stamp(s3):
    file = store_for(s3).create(path := f"{s3}/multipart/large.jpg")
    file.write(bytes(33 << 20))
    file.commit()
    assert store_for(s3).info(path).version.endswith("-2")
    assert read_image_file(path)[1] == FileSignatures().of(path)


def test_receipts_with_the_stamps_of_the_first_release_cost_no_download(remote, proxy, tmp_path):
    upload(write_images(tmp_path / "in", NAMES[:1]), remote)
    command = ["convert", remote, tmp_path / "out"]
    proxy(remote, with_generation)
    cli(*command)
    receipt = json.loads((path := tmp_path / "out/receipts.jsonl").read_text())
    md5 = hashlib.md5((tmp_path / "in" / NAMES[0]).read_bytes()).digest()
    receipt["tally"]["stamps"] = (int.from_bytes(md5[:8]) + 1) % ((1 << 61) - 1)
    path.write_text(json.dumps(receipt) + "\n")
    assert downloads_of_a_rerun(remote, proxy, with_generation, command) == 0


def test_an_object_that_is_replaced_while_it_is_read(remote, proxy):
    proxy(remote, with_generation)
    store = store_for(remote)
    store.write(f"{remote}/list", b"a" * (9 << 20))
    with store.open(f"{remote}/list") as file:
        file.read(1)
        store.write(f"{remote}/list", b"b" * (9 << 20))
        with pytest.raises(StorageError, match="replaced while it was being read"):
            file.read()


def store_packed(path, packed):
    options = {"fixed_key_metadata": {"content_encoding": "gzip"}}
    store_for(path)._system.pipe_file(path, packed, **options)


def transcoding(how):
    """GCS sends such an object as it is stored, or unpacks it and then ignores the range."""

    def rule(request):
        if not request.target.startswith("/download/") or ".csv" not in request.target:
            return None
        if how == "unpacked":
            return Answer(200, gzip.decompress(request.forward(without=["range"]).body))
        answer = request.forward()
        answer.headers["content-encoding"] = "gzip"
        return answer

    return rule


@pytest.mark.parametrize("how", ["packed", "unpacked"])
def test_a_large_gzip_encoded_label_file(how, gs, proxy, tmp_path):
    write_images(tmp_path / "in", NAMES)
    padding = (" " * 1000 + "\n") * 1100
    text = "file,label\n" + "".join(f"{name},{name[0]}\n{padding}" for name in NAMES)
    assert len(text) > 8 << 20
    store_packed(path := f"{gs}/{how}/labels.csv", gzip.compress(text.encode()))
    proxy(gs, transcoding(how))
    assert "Wrote 8 " in cli("convert", path, tmp_path / "out", "--images", tmp_path / "in").stdout
    assert store_for(gs).read(path, 10) == b"file,label"


def test_a_cut_gzip_encoded_file_is_an_error(gs, proxy):
    store_packed(path := f"{gs}/cut/labels.csv", gzip.compress(b"a.jpg,cat\n" * 10_000)[:-30])
    proxy(gs, transcoding("packed"))
    with pytest.raises(StorageError, match="ended before"):
        store_for(gs).open(path).read()
