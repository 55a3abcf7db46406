"""Stores that fail, throttle, stall and refuse."""

import itertools
import json
import os
import threading
from collections import Counter

import pytest

from beam_pipeline.core.errors import StorageError
from beam_pipeline.storage import slow_requests, store_for
from tests.support.making import cli, start, write_images
from tests.support.proxy import Answer
from tests.support.stores import upload

NAMES = [f"{'ab'[i % 2]}/{i}.jpg" for i in range(8)]


@pytest.fixture
def stall():
    """A rule that answers nothing until the test is over."""
    over = threading.Event()
    yield lambda _: over.wait() and Answer(500)
    over.set()


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(slow_requests, "NOTICE_SECONDS", 0)
    monkeypatch.setattr(slow_requests, "_last_notice", float("-inf"))


def page(request, folder):
    """One of 30, in either store's form."""
    number = int(request.query.get("continuation-token") or request.query.get("pageToken") or 0)
    name, more = f"{folder}/{number:02d}", number < 29
    if request.target.startswith("/storage/"):
        body = {"kind": "storage#objects", "items": [{"name": name, "size": 1}]}
        return json.dumps(body | ({"nextPageToken": str(number + 1)} if more else {}))
    return (
        f"<ListBucketResult><IsTruncated>{str(more).lower()}</IsTruncated>"
        f"<NextContinuationToken>{number + 1}</NextContinuationToken>"
        f"<Contents><Key>{name}</Key><Size>1</Size></Contents></ListBucketResult>"
    )


def test_an_error_in_a_long_listing_costs_one_page(remote, proxy):
    count, folder = itertools.count(1), remote.split("/", 3)[3]
    proxy(remote, lambda r: Answer(200 if next(count) % 20 else 500, page(r, folder).encode()))
    assert len(list(store_for(remote).walk(remote, lambda _: False))) == 30
    assert next(count) == 32


def test_every_kind_of_request_is_repeated(remote, proxy):
    asked = Counter()

    def first_fails(request):
        asked[key := (request.method, request.target.partition("?")[0])] += 1
        return Answer(500) if asked[key] == 1 else None

    proxy(remote, first_fails)
    store = store_for(remote)
    file = store.create(f"{remote}/draft")
    file.write(b"records")
    file.commit()
    store.move(f"{remote}/draft", f"{remote}/shard")
    assert store.open(f"{remote}/shard").read() == b"records"
    assert store.children(remote) == ([], ["shard"])


def test_an_answer_that_breaks_off_is_fetched_again(remote, proxy):
    content = os.urandom(100_000) + b"."  # the GCS emulator drops a final carriage return
    store_for(remote).write(f"{remote}/list", content)
    cuts = iter([1000])
    proxy(remote, lambda r: Answer(**vars(r.forward()) | {"cut": next(cuts, None)}))
    assert store_for(remote).read(f"{remote}/list") == content


def test_throttling_outlasts_botocores_attempts(s3, proxy, monkeypatch):
    store_for(s3).write(f"{s3}/throttled", b"x")
    monkeypatch.setattr("random.random", lambda: 0)
    monkeypatch.setattr("random.uniform", lambda *_: 0)
    count = itertools.count()
    proxy(s3, lambda _: Answer(503) if next(count) < 150 else None)
    assert store_for(s3).info(f"{s3}/throttled").size == 1


@pytest.mark.parametrize("fault", ["503", "stall"])
def test_waiting_for_s3_is_announced_and_ends(
    fault, s3, proxy, stall, impatient, warnings, monkeypatch
):
    monkeypatch.setattr("beam_pipeline.storage.s3.REQUEST_SECONDS", 1)
    proxy(s3, stall if fault == "stall" else lambda _: Answer(503))
    with pytest.raises(StorageError, match=r"read s3://bucket/x: S3 stayed busy or silent for 1"):
        store_for(s3).read(f"{s3}/x")
    assert [line[:14] for line in warnings] == ["Waiting for S3"]


@pytest.mark.parametrize("fault", ["503", "stall"])
def test_waiting_for_gcs_is_announced_and_ends_after_six_tries(
    fault, gs, proxy, stall, impatient, warnings, monkeypatch
):
    asked = []
    monkeypatch.setattr("gcsfs.retry.min", lambda *_: 0, raising=False)  # gcsfs's pauses
    monkeypatch.setattr(slow_requests, "SILENCE_SECONDS", 0.5 if fault == "stall" else 15)
    proxy(gs, lambda r: asked.append(r) or (stall(r) if fault == "stall" else Answer(503)))
    with pytest.raises(StorageError, match=r"read gs://bucket/x: .*(503|stopped answering)"):
        store_for(gs).read(f"{gs}/x")
    assert len(asked) == 6
    assert [line[:15] for line in warnings] == ["Waiting for GCS"]


def test_an_upload_that_stalls_ends_and_is_not_sent_again(remote, proxy, stall, monkeypatch):
    monkeypatch.setattr(slow_requests, "_UPLOAD_SECONDS", 2)
    parts = []
    proxy(remote, lambda r: len(r.body) > 1 << 20 and (parts.append(r.target) or stall(r)))
    file = store_for(remote).create(f"{remote}/shard")
    file.write(bytes(33 << 20))
    with pytest.raises(StorageError, match="stayed busy or silent for 2"):
        file.commit()
    assert len(parts) <= 1


def test_a_workers_wait_reaches_the_terminal(s3, proxy, tmp_path):
    write_images(tmp_path / "in", NAMES)
    heard = threading.Event()
    proxy(s3, lambda r: r.method == "PUT" and "/data/" in r.target and heard.wait(40) and None)
    job = start("convert", tmp_path / "in", f"{s3}/waited", "--num-shards", "2", "--workers", "2")
    said = any("warning: Waiting for S3" in line for line in job.stderr)
    heard.set()
    assert "Waiting" not in job.communicate()[1]
    assert said
    assert job.returncode == 0


def test_a_refusal_is_not_repeated(remote, proxy):
    asked = []
    proxy(remote, lambda request: asked.append(request) or Answer(403))
    with pytest.raises(StorageError, match="Check the credentials"):
        store_for(remote).read(f"{remote}/x")
    assert len(asked) == 1


def test_a_failing_store_is_never_a_bad_image(s3, proxy, tmp_path, monkeypatch):
    upload(write_images(tmp_path / "in", NAMES), f"{s3}/flaky")
    command = ["convert", f"{s3}/flaky", tmp_path / "out", "--max-bad", "100%"]
    monkeypatch.setenv("FSSPEC_S3", '{"config_kwargs": {"retries": {"total_max_attempts": 2}}}')
    proxy(s3, lambda request: Answer(500) if "3.jpg" in request.target else None)
    assert "error: Cannot read s3://bucket/flaky/b/3.jpg" in cli(*command, status=1).stderr
    proxy(s3, lambda _: None)
    assert "Wrote 8 records" in cli(*command).stdout


def test_a_store_that_refuses_signed_urls_is_read_the_usual_way(s3, proxy):
    store_for(s3).write(f"{s3}/strict.jpg", b"jpeg")
    refused = []
    proxy(s3, lambda r: "X-Amz-Signature" in r.query and (refused.append(r) or Answer(403)))
    assert [store_for(s3).read_image(f"{s3}/strict.jpg")[0] for _ in range(3)] == [b"jpeg"] * 3
    assert len(refused) == 1
