"""Clean Python environments, installed from a folder of wheels and never from the network."""

import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.support.making import ROOT


@pytest.fixture(scope="session")
def offline():
    """The variables for a process that has only what is installed or shipped to it."""
    if not (wheels := os.environ.get("IMG2TFRECORD_WHEELS")):
        pytest.skip("needs a folder of wheels in IMG2TFRECORD_WHEELS, which .ci/run makes")
    kept = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return {**kept, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": wheels}


@pytest.fixture(scope="session")
def make_environment(offline, tmp_path_factory):
    def make(*packages):
        folder = tmp_path_factory.mktemp("environment")
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        python = folder / "bin" / "python"
        pip = [python, "-m", "pip", "install", "--quiet", "--no-compile"]
        subprocess.run([*pip, *packages], check=True, env=offline, cwd=folder)
        return python

    return make


def pinned(*names):
    return [f"{name}=={version(name)}" for name in names]


def can_import(python, module):
    command = [python, "-I", "-c", f"import {module}"]
    return subprocess.run(command, capture_output=True).returncode == 0


def run_with_torch(*words):
    """Runs Python where there are PyTorch, Grain and JAX, but neither TensorFlow nor Beam."""
    if not (folder := os.environ.get("IMG2TFRECORD_TORCH")):
        pytest.skip("needs an environment with PyTorch, Grain and JAX, which .ci/run makes")
    variables = {**os.environ, "PYTHONPATH": str(ROOT)}
    command = [f"{folder}/bin/python", *words]
    done = subprocess.run(command, capture_output=True, text=True, env=variables)
    assert done.returncode == 0, done.stderr
    return done.stdout
