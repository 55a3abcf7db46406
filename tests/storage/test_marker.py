"""The marker that keeps a second job out, where no lock can."""

import json
import re
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from urllib.parse import quote

import pytest

from beam_pipeline.core.errors import JobError
from beam_pipeline.output import lock
from beam_pipeline.output.workspace import MARKER, Workspace
from tests.support.making import cli, wait_for, write_images
from tests.support.proxy import Answer

STRANGER = json.dumps({"host": "another-machine", "pid": 1, "cluster": False}).encode()
DEAD = json.dumps({"host": socket.gethostname(), "pid": (1 << 31) - 1, "cluster": False}).encode()


def writes_marker(request):
    return request.method in ("PUT", "POST") and MARKER in f"{request.target}{request.body}"


def with_conditions(request):
    """GCS checks them, and its emulator does not."""
    if wanted := request.query.get("ifGenerationMatch"):
        name = quote(re.search(rb'"name": "(.*?)"', request.body)[1].decode(), safe="")
        if request.gcs_object("bucket", name).get("generation", "0") != wanted:
            return Answer(412)
    return request.forward()


def test_a_live_marker_refuses_a_second_job(remote, faces):
    work = Workspace(remote)
    work.store.write(work.path(MARKER), STRANGER)
    assert "started on another-machine" in cli("convert", faces, remote, status=1).stderr


@pytest.mark.parametrize("left", [None, DEAD, b""], ids=["none", "lapsed", "damaged"])
def test_of_two_jobs_that_start_together_one_is_refused(left, remote, proxy):
    work, in_turn, writes = Workspace(remote), threading.Lock(), []
    if left is not None:
        work.store.write(work.path(MARKER), left)

    def both_have_looked(request):
        if writes_marker(request):
            writes.append(request)
            wait_for(lambda: len(writes) >= 2)
        with in_turn:
            return with_conditions(request)

    proxy(remote, both_have_looked)
    both_have_tried = threading.Barrier(2, timeout=60)

    def job(_):
        try:
            with lock.lock_output(work):
                both_have_tried.wait()
                return "ran"
        except JobError as error:
            both_have_tried.wait()
            return str(error)[:11]

    with ThreadPoolExecutor(2) as pool:
        assert sorted(pool.map(job, range(2))) == ["Another job", "ran"]
    assert work.store.info(work.path(MARKER)) is None


def test_a_job_knows_its_own_marker_after_a_lost_answer(remote, proxy):
    lost = iter([Answer(500)])

    def loses_an_answer(request):
        answer = with_conditions(request)
        return next(lost, answer) if writes_marker(request) else answer

    proxy(remote, loses_an_answer)
    with lock.lock_output(work := Workspace(remote)):
        assert work.store.info(work.path(MARKER))


def test_a_server_without_conditional_writes(s3, proxy):
    proxy(s3, lambda request: request.headers["If-None-Match"] and Answer(501))
    with lock.lock_output(work := Workspace(f"{s3}/plain")):
        assert work.store.info(work.path(MARKER))


def test_a_job_leaves_the_marker_of_one_that_took_over(remote):
    with lock.lock_output(work := Workspace(remote)):
        work.store.write(work.path(MARKER), STRANGER)
    assert work.store.read(work.path(MARKER)) == STRANGER


def test_a_refresh_keeps_the_marker_a_clusters(tmp_path, monkeypatch):
    monkeypatch.setattr(lock, "_REFRESH_SECONDS", 0.05)
    work, versions = Workspace(str(tmp_path)), set()
    claim = lock.OutputLock(work)
    claim.mark()
    claim.mark(outlives_us=lambda: True)

    def refreshed():
        versions.add(work.store.info(work.path(MARKER)))
        return len(versions) > 4

    wait_for(refreshed)
    claim.release()
    assert json.loads(work.store.read(work.path(MARKER)))["cluster"]


def test_local_jobs_without_a_lock_take_turns(tmp_path):
    work, together = Workspace(str(tmp_path)), threading.Barrier(8)

    def take(claim):
        together.wait()
        with suppress(JobError):
            claim.mark()
            return claim

    with ThreadPoolExecutor(8) as pool:
        [winner] = filter(None, pool.map(take, [lock.OutputLock(work) for _ in range(8)]))
    winner.release()
    assert not list((tmp_path / ".work").iterdir())


@pytest.mark.parametrize(
    "text",
    [b"[]", b"{}", b"\xff\0", DEAD[:20], DEAD.replace(b"2147", b"9" * 30), b'{"a":' + b"[" * 5000],
    ids=["list", "bare", "binary", "cut", "pid", "nested"],
)
def test_a_damaged_marker_is_ignored(text, tmp_path, warnings):
    (tmp_path / ".work").mkdir()
    (tmp_path / ".work" / MARKER).write_bytes(text)
    with lock.lock_output(Workspace(str(tmp_path))):
        assert "running.json is damaged" in warnings[0]


def test_an_empty_marker_does_not_stop_a_job(tmp_path):
    (tmp_path / "out/.work").mkdir(parents=True)
    (tmp_path / "out/.work" / MARKER).touch()
    images = write_images(tmp_path / "in", ["a/1.jpg", "b/2.jpg"])
    assert "Wrote 2 records" in cli("convert", images, tmp_path / "out").stdout
