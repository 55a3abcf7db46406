import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest

from beam_pipeline.job import Row, convert
from tests.support.environments import can_import, pinned
from tests.support.making import ROOT, cli, contents, free_port, many_faces, picture
from tests.support.scenes import everything
from tests.support.services import service

# In Beam's container each worker installs into an environment of its own, under /opt. Here that is
# a prefix. The staged files get a folder for each worker too, since workers overwrite them.
BOOT = """#!/bin/sh
own=$(mktemp -d "$PWD/worker.XXXXXX")
export PATH="{python.parent}:$PATH" RUN_PYTHON_SDK_IN_DEFAULT_ENVIRONMENT=1
export PIP_PREFIX=$own PYTHONPATH=$own/lib/python{version[0]}.{version[1]}/site-packages
cd "$own" && exec "{programs}/container" --semi_persist_dir="$own" "$@"
"""


class Job:
    """A conversion, and what it gives on this machine."""

    def __init__(self, source, folder, *options):
        self.source = source
        self.options = ["--height", "64", "--width", "48", "--num-shards", "16", *options]
        cli("convert", source, folder, *self.options)
        self.expected = contents(folder)

    def command(self, out, *flags):
        return ["convert", self.source, out, *self.options, *flags]


@pytest.fixture(scope="session")
def job(offline, faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    return Job(many_faces(faces, folder / "in", 20_000), folder / "local")


@pytest.fixture(scope="session")
def annotated_job(offline, tmp_path_factory):
    """With every kind of annotation."""
    folder = tmp_path_factory.mktemp("annotated")
    given = everything(folder / "in", 64)
    options = ["--annotations", ",".join(given["annotations"]), "--masks", given["masks"]]
    return Job(folder / "in", folder / "local", *options)


@pytest.fixture(scope="session")
def tiled_job(annotated_job, tmp_path_factory):
    """The same, with some of its classes, in tiles."""
    options = ["--only-classes", "no,ant", "--tile", "32", "--overlap", "8"]
    folder = tmp_path_factory.mktemp("tiled")
    return Job(annotated_job.source, folder, *annotated_job.options, *options)


@pytest.fixture(scope="session")
def programs():
    if not (folder := os.environ.get("IMG2TFRECORD_BEAM_PROGRAMS")):
        pytest.skip("needs Beam's Go programs in IMG2TFRECORD_BEAM_PROGRAMS, which .ci/run builds")
    return Path(folder)


@pytest.fixture(scope="session")
def only_beam(make_environment):
    python = make_environment(*pinned("apache-beam", "numpy"))
    assert not can_import(python, "beam_pipeline") and not can_import(python, "cv2")
    return python


@pytest.fixture
def prism(programs):
    """The port of its job service."""
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.skip("Prism listens on every interface: run this as .ci/run does, with only lo")
    command = [programs / "prism", "-job_port", port := free_port(), "-serve_http=false"]
    with service(command, port, stderr=subprocess.DEVNULL):
        yield port


@pytest.fixture(scope="session")
def dask_python(make_environment):
    pytest.importorskip("distributed")
    python = make_environment(*pinned("apache-beam", "dask", "distributed", "numpy"))
    assert not can_import(python, "beam_pipeline") and not can_import(python, "cv2")
    yield python
    assert not can_import(python, "tensorflow")


@pytest.fixture
def start_pool(programs, only_beam, offline, tmp_path):
    """Starts an external worker pool. Gives it, and the flags for a job service at `job_port`."""

    def start(job_port, python=only_beam):
        boot, port = tmp_path / "boot", free_port()
        boot.write_text(BOOT.format(python=python, programs=programs, version=sys.version_info))
        boot.chmod(0o755)
        command = [sys.executable, ROOT / "launch/worker_pool.py", port, boot]
        variables = {**os.environ, **offline}  # a store's emulator may have started since
        pool = service(command, port, env=variables, cwd=tmp_path, stderr=subprocess.DEVNULL)
        flags = f"--runner PortableRunner --job_endpoint localhost:{job_port}"
        flags += f" --environment_type EXTERNAL --environment_config localhost:{port}"
        return flags.split(), stack.enter_context(pool)

    with ExitStack() as stack:
        yield start
    assert not list(tmp_path.glob("worker.*/lib/*/site-packages/tensorflow"))


@pytest.fixture(scope="session")
def own_code_job(tmp_path_factory):
    """Returns a function that converts with a `decode` and a `transform`, given Beam's flags.

    It asserts that the shards are those of a local run.
    """
    rows = [Row(str(seed), seed % 3, image=bytes([seed])) for seed in range(40)]
    gain = np.uint8(2)

    def shards(out, flags):
        convert(
            rows,
            out,
            decode=lambda data, filename: picture(data[0]),
            transform=lambda sample: sample | {"image": sample["image"][::-1] // gain},
            num_shards=3,
            pipeline_options=flags,
        )
        return contents(out, without=["receipts.jsonl", "ledger.bin"])

    expected = shards(tmp_path_factory.mktemp("own_code"), None)

    def check(out, flags):
        assert shards(out, list(map(str, flags))) == expected

    return check
