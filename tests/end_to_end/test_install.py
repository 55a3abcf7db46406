"""The package, installed elsewhere and without TensorFlow."""

import shutil
import subprocess
import sys
import tarfile
import zipfile
from importlib.metadata import requires, version

import pytest
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.runners.portability.stager import Stager
from packaging.requirements import Requirement

from beam_pipeline.runners.shipping import WORKER_PACKAGES, build_wheel
from tests.support.making import ROOT


@pytest.fixture
def checkout(tmp_path):
    (folder := tmp_path / "checkout").mkdir()
    for name in ("setup.py", "pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, folder)
    shutil.copytree(ROOT / "beam_pipeline", folder / "beam_pipeline")
    return folder


def test_from_a_wheel_and_from_git(make_environment, offline, checkout, faces, tmp_path):
    def run(*command):
        done = subprocess.run(command, env=offline, cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    git = ["git", "-C", checkout, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for step in (["init"], ["add", "."], ["commit", "-m", "test"]):
        run(*git, *step)
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "-w", "dist", checkout)
    python = make_environment(*tmp_path.glob("dist/*.whl"))
    assert "Wrote 60 records" in run(python.with_name("img2tfrecord"), "convert", faces, "a")
    run(python, "-m", "pip", "uninstall", "--yes", "img2tfrecord")
    run(python, "-m", "pip", "install", f"git+file://{checkout}")
    assert "Wrote 60 records" in run(python.with_name("img2tfrecord"), "convert", faces, "b")
    code = "from beam_pipeline import reader\nprint(reader.info('b').num_records)\n"
    code += "try: reader.load('b')\nexcept ImportError as error: print(error)"
    assert run(python, "-c", code).startswith("60\nreader.load needs `pip install tensorflow`")

    # An installed copy ships the same code to a cluster as a checkout does.
    run(python, "-c", "from beam_pipeline.runners.shipping import *; build_wheel(Path())")
    ours = build_wheel(checkout)
    files = [zipfile.ZipFile(folder / ours.name).namelist() for folder in (tmp_path, checkout)]
    assert files[0] == files[1]


def test_beams_setup_file_option_can_use_setup_py(offline, checkout, tmp_path, monkeypatch):
    for name in ("PIP_NO_INDEX", "PIP_FIND_LINKS"):
        monkeypatch.setenv(name, offline[name])
    options = PipelineOptions(["--setup_file", str(checkout / "setup.py")])
    staged = Stager.extract_staging_tuple_iter(Stager.create_job_resources(options, str(tmp_path)))
    (archive,) = [path for path, name, _ in staged if name == "workflow.tar.gz"]
    with tarfile.open(archive) as tar:
        names = {name.partition("/")[2] for name in tar.getnames()}
    assert {"README.md", "setup.py", "beam_pipeline/job/launch.py"} <= names


def test_workers_get_every_dependency_but_the_launchers_own():
    needs = {need.name for need in map(Requirement, requires("img2tfrecord")) if not need.marker}
    assert needs - {*WORKER_PACKAGES} == {"protobuf", "rich", "wheel"}  # Beam brings protobuf


def test_workers_get_the_launchers_heic_decoder(tmp_path):
    with zipfile.ZipFile(build_wheel(tmp_path)) as wheel:
        (about,) = [wheel.read(name) for name in wheel.namelist() if name.endswith("/METADATA")]
    assert f"Requires-Dist: pillow-heif=={version('pillow-heif')}\n" in about.decode()
