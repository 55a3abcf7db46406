"""Real object store servers on loopback: moto for S3, and gcp-storage-emulator.

With IMG2TFRECORD_WEED naming the `weed` program, SeaweedFS serves S3 instead.
"""

import json
import os
import subprocess
import sys
import urllib.request
import uuid
from contextlib import suppress

import pytest

from beam_pipeline.storage import store_for
from tests.support.making import free_port, wait_for
from tests.support.services import service

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def _seaweedfs(program, port, folder):
    keys = [{"accessKey": "test", "secretKey": "test"}]
    users = [
        {"name": "test", "credentials": keys, "actions": ["Admin", "Read", "Write", "List"]},
        {"name": "anonymous", "actions": ["Read", "List"]},
    ]
    (folder / "users.json").write_text(json.dumps({"identities": users}))
    command = [program, "server", "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false"]
    command += [f"-dir={folder}", "-volume.max=100", "-master.volumeSizeLimitMB=256"]
    command += ["-s3", f"-s3.port={port}", f"-s3.config={folder}/users.json", "-s3.port.iceberg=0"]
    others = [
        f"{part}.port{end}" for part in ("master", "volume", "filer") for end in ("", ".grpc")
    ]
    return command + [f"-{name}={free_port()}" for name in (*others, "s3.port.grpc")]


def _make_bucket():
    import boto3
    from botocore.exceptions import ClientError

    with suppress(ClientError):  # SeaweedFS listens before it is ready
        return boto3.client("s3").create_bucket(Bucket="bucket")


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    pytest.importorskip("s3fs")
    pytest.importorskip("moto")
    port, folder = free_port(), tmp_path_factory.mktemp("s3")
    os.environ["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port]
    if weed := os.environ.get("IMG2TFRECORD_WEED"):
        command = _seaweedfs(os.path.abspath(weed), port, folder)
    with service(command, port, cwd=folder, **_QUIET):
        wait_for(_make_bucket)
        yield "s3://bucket"


@pytest.fixture(scope="session")
def gs(tmp_path_factory):
    pytest.importorskip("gcsfs")
    pytest.importorskip("gcp_storage_emulator")
    port = free_port()
    os.environ["STORAGE_EMULATOR_HOST"] = url = f"http://127.0.0.1:{port}"
    command = [sys.executable, "-m", "gcp_storage_emulator", "start", "--in-memory"]
    command += ["--host", "127.0.0.1", "--port", port]
    with service(command, port, cwd=tmp_path_factory.mktemp("gcs"), **_QUIET):
        body, kind = json.dumps({"name": "bucket"}).encode(), {"Content-Type": "application/json"}
        urllib.request.urlopen(urllib.request.Request(f"{url}/storage/v1/b", body, kind)).close()
        yield "gs://bucket"


@pytest.fixture(params=["s3", "gs"])
def remote(request):
    """An empty folder in each store, with characters that are special in patterns."""
    return f"{request.getfixturevalue(request.param)}/set[{uuid.uuid4().hex[:6]}]"


def upload(folder, url):
    for path in folder.rglob("*"):
        if path.is_file():
            store_for(url).write(f"{url}/{path.relative_to(folder)}", path.read_bytes())


def download(url, folder):
    store = store_for(url)
    for name in store.walk(url, lambda _: False):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(store.read(f"{url}/{name}"))
    return folder
