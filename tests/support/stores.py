"""Real object store servers on loopback: moto for S3, and gcp-storage-emulator."""

import json
import os
import subprocess
import sys
import urllib.request
import uuid

import pytest

from beam_pipeline.storage import store_for
from tests.support.making import free_port
from tests.support.services import service

_QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture(scope="session")
def s3():
    pytest.importorskip("s3fs")
    pytest.importorskip("moto")
    port = free_port()
    os.environ["AWS_ENDPOINT_URL"] = url = f"http://127.0.0.1:{port}"
    with service(
        [sys.executable, "-m", "moto.server", "-H", "127.0.0.1", "-p", port], port, **_QUIET
    ):
        urllib.request.urlopen(urllib.request.Request(f"{url}/bucket", method="PUT")).close()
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
