"""The product works with the lowest version of each dependency that setup.py allows."""

import os
import subprocess
from pathlib import Path

import pytest
from packaging.version import Version

from tests.support import second_release
from tests.support.floors import floors
from tests.support.making import ROOT, examples


@pytest.fixture
def python(tmp_path):
    """Runs that environment's Python on this checkout, and returns what it prints."""
    if not (folder := os.environ.get("IMG2TFRECORD_LOWEST")):
        pytest.skip("needs the environment in IMG2TFRECORD_LOWEST, which .ci/run makes")

    def run(*words, cwd=tmp_path):
        command = [Path(folder, "bin/python"), *words]
        variables = {**os.environ, "PYTHONPATH": str(ROOT)}
        done = subprocess.run(command, cwd=cwd, env=variables, capture_output=True, text=True)
        assert done.returncode == 0 and "Traceback" not in done.stderr, done.stderr
        return done.stdout

    return run


def test_the_environment_has_the_floors(python):
    code = "import sys, importlib.metadata as m; print(*map(m.version, sys.argv[1:]))"
    installed = python("-c", code, *floors()).split()
    assert list(map(Version, installed)) == list(map(Version, floors().values()))


def test_the_demo(python, tmp_path):
    python("-m", "beam_pipeline", "demo", "demo")
    options = "--attributes Eyeglasses --height 128 --width 96 --split train=80%,test=20%".split()
    python("-m", "beam_pipeline", "convert", "demo/list_attr_celeba.txt", "faces", *options)
    faces = len(list(tmp_path.glob("demo/img_align_celeba/*")))
    assert len(examples(tmp_path / "faces")) == faces
    assert "OK" in python("-m", "beam_pipeline", "verify", "faces", "--decode")
    for command in ("inspect faces", "audit faces", "preview faces --out faces.png"):
        python("-m", "beam_pipeline", *command.split())


@pytest.mark.parametrize("case", ["parquet", "annotated"])
def test_a_released_dataset_comes_out_the_same(case, python, tmp_path):
    source, *options = second_release.CASES[case][0].split()
    command = ["-m", "beam_pipeline", "convert", source, tmp_path, *options]
    python(*command, cwd=second_release.SOURCES)
    second_release.assert_as_released(tmp_path, case)
