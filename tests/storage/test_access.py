"""Public and requester-pays buckets."""

import json
import os
import subprocess
import sys

import pytest

from beam_pipeline.storage import store_for
from tests.support.making import cli, encoded, picture, write_images
from tests.support.proxy import Answer
from tests.support.stores import upload

PAYING = {"s3": {"requester_pays": True}, "gs": {"requester_pays": "payer"}}


def pays(request):
    """The rule of a requester-pays bucket."""
    if request.headers["x-amz-request-payer"] or request.query.get("userProject") == "payer":
        return None
    if "/storage/v1/" in request.target:
        message = "Bucket is a requester pays bucket but no user project provided."
        return Answer(400, json.dumps({"error": {"code": 400, "message": message}}).encode())
    return Answer(403)


def test_a_requester_pays_bucket(remote, proxy, tmp_path, monkeypatch):
    upload(write_images(tmp_path, ["a/1.jpg", "b/2.jpg"]), f"{remote}/in")
    command = ["convert", f"{remote}/in", f"{remote}/out", "--num-shards", "2", "--workers", "2"]
    variable = f"FSSPEC_{remote[:2].upper()}"
    proxy(remote, pays)
    assert f"""{variable}='{{"requester_pays": """ in cli(*command, status=1).stderr
    monkeypatch.setenv(variable, json.dumps(PAYING[remote[:2]]))
    assert "Wrote 2 records" in cli(*command).stdout


def test_a_public_bucket_needs_no_credentials(s3, proxy, tmp_path, monkeypatch):
    for seed, name in enumerate(["a/1.jpg", "b/2.jpg"]):
        image = encoded(picture(seed))
        store_for(s3)._system.pipe_file(f"{s3}/public/{name}", image, ACL="public-read")
    command = ["convert", f"{s3}/public", tmp_path / "out", "--num-shards", "2", "--workers", "2"]
    for name in ("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"):
        monkeypatch.delenv(name)
    for name in ("AWS_SHARED_CREDENTIALS_FILE", "AWS_CONFIG_FILE"):
        monkeypatch.setenv(name, str(tmp_path / "none"))
    assert """FSSPEC_S3='{"anon": true}'""" in cli(*command, status=1).stderr
    monkeypatch.setenv("FSSPEC_S3", '{"anon": true}')
    assert "Wrote 2 records" in cli(*command).stdout


def python(code, *arguments, **options):
    start = "import pickle, sys; from beam_pipeline.output.workspace import Job, Workspace; "
    command = [sys.executable, "-c", start + code, *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, check=True, **options).stdout


def test_a_job_tells_far_workers_who_pays_and_no_secret(remote, proxy):
    store_for(remote).write(f"{remote}/.work/jobs/1.json", b"{}")
    proxy(remote, pays)
    settings = PAYING[remote[:2]] | {"secret" if remote[:2] == "s3" else "project": "hush"}
    job = python(
        "job = Job(Workspace(sys.argv[1]), '1'); job.work.store; "
        "sys.stdout.buffer.write(pickle.dumps(job))",
        remote,
        env={**os.environ, f"FSSPEC_{remote[:2].upper()}": json.dumps(settings)},
    )
    assert b"hush" not in job
    lasting_worker = "Workspace(sys.argv[1]).store; print(pickle.load(sys.stdin.buffer).is_open())"
    assert python(lasting_worker, remote, input=job) == b"True\n"


@pytest.mark.usefixtures("gs")
def test_a_setting_that_the_client_refuses(tmp_path):
    env = {**os.environ, "FSSPEC_GS": json.dumps({"token": str(tmp_path / "missing.json")})}
    failed = cli("convert", "gs://bucket/in", tmp_path / "out", env=env, status=2)
    assert "Check fsspec's settings for gs://" in failed.stderr
