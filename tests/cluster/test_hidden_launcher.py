"""Packed sources in S3 convert on workers that can see none of the launcher's files."""

import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.archives import dataset
from tests.support.making import ROOT, cli, free_port, wait_for
from tests.support.packed import WRITERS
from tests.support.services import service
from tests.support.stores import download, upload

KINDS = ["parquet", "compressed-webdataset", "webdataset", "photos.zip"]
OPTIONS = ["--num-shards", "4", "--height", "16", "--width", "16"]


@pytest.fixture
def launcher(tmp_path):
    """The launcher's own folder: its working folder, its TMPDIR and its copy of the sources."""
    folder = tmp_path / "launcher"
    for kind in KINDS:
        WRITERS[kind](folder / "sources" / kind)
    return folder


@pytest.fixture
def start_hidden(launcher, s3, offline, tmp_path):
    """Starts a service in a mount namespace, in which the launcher's folder is empty."""
    hide = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', launcher]
    if subprocess.run([*hide, "true"]).returncode:
        pytest.skip("needs a mount namespace: run this as .ci/run does")

    def start(command, port=None):
        options = {"env": {**os.environ, **offline}, "cwd": tmp_path, "stderr": subprocess.DEVNULL}
        process = stack.enter_context(service([*hide, *command], port, **options))
        wait_for(lambda: not any(Path(f"/proc/{process.pid}/root{launcher}").iterdir()))

    with ExitStack() as stack:
        yield start


def assert_as_local(launcher, bucket, flags):
    """Returns what the command said for each source."""
    upload(launcher / "sources", bucket)
    said, place = {}, {"cwd": launcher, "env": {**os.environ, "TMPDIR": str(launcher)}}
    for kind in KINDS:
        cli("convert", f"sources/{kind}", f"local-{kind}", *OPTIONS, **place)
        out = f"{bucket}/out-{kind}"
        said[kind] = cli("convert", f"{bucket}/{kind}", out, *OPTIONS, *flags, **place).stderr
        found = download(out, launcher / f"cluster-{kind}")
        assert dataset(found) == dataset(launcher / f"local-{kind}"), kind
    return said


def test_on_prism(launcher, start_hidden, prism, s3):
    start_hidden([sys.executable, ROOT / "launch/worker_pool.py", port := free_port()], port)
    flags = f"--runner PortableRunner --job_endpoint localhost:{prism}"
    flags += f" --environment_type EXTERNAL --environment_config localhost:{port}"
    said = assert_as_local(launcher, f"{s3}/prism", flags.split())
    assert "Reading the labels in 3 parts, in job" in said["webdataset"]
    assert "Reading the labels in 3 parts, in job" in said["parquet"]
    assert "Copying the images that cannot be read by range in 3 parts" in said["parquet"]


def test_on_dask(launcher, start_hidden, dask_python, s3):
    port, dask = free_port(), dask_python.with_name("dask")
    local = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--no-dashboard"]
    start_hidden([dask, "scheduler", "--port", port, *local], port)
    start_hidden(
        [dask, "worker", f"127.0.0.1:{port}", "--nworkers", "2", "--nthreads", "1", *local]
    )
    flags = ["--runner", "DaskRunner", "--dask_client_address", f"127.0.0.1:{port}"]
    said = assert_as_local(launcher, f"{s3}/dask", flags)
    assert "Copying the images that cannot be read by range in 3 parts" in said["parquet"]
