"""Shared fixtures. With IMG2TFRECORD_NO_SKIPS set, as in CI, a skipped test fails."""

import logging
import os
from pathlib import Path

import pytest

# No client may look for real credentials, or for a metadata server.
os.environ.update(
    NO_GCE_CHECK="true",
    AWS_EC2_METADATA_DISABLED="true",
    AWS_ACCESS_KEY_ID="test",
    AWS_SECRET_ACCESS_KEY="test",
    AWS_DEFAULT_REGION="us-east-1",
    TF_CPP_MIN_LOG_LEVEL="2",
    CUDA_VISIBLE_DEVICES="",
)
for name in ("GOOGLE_APPLICATION_CREDENTIALS", "AWS_PROFILE", "AWS_SESSION_TOKEN"):
    os.environ.pop(name, None)

from hypothesis import settings  # noqa: E402

from beam_pipeline.tools import demo_faces as drawing  # noqa: E402
from tests.support.making import ROOT  # noqa: E402

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=60)
settings.load_profile("seeded")
pytest_plugins = ["tests.support.stores", "tests.support.proxy", "tests.support.environments"]

_NO_SAMPLES = "the public sample files are absent; set IMG2TFRECORD_SAMPLES"


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    strict = os.environ.get("IMG2TFRECORD_NO_SKIPS")
    if strict and report.skipped and _NO_SAMPLES not in str(report.longrepr):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session")
def samples():
    """Other people's files, which are not ours to distribute."""
    folder = Path(os.environ.get("IMG2TFRECORD_SAMPLES", ROOT.parent / "shared" / "samples"))
    if not folder.is_dir():
        pytest.skip(_NO_SAMPLES)
    return folder


@pytest.fixture(scope="session")
def faces(tmp_path_factory):
    """The attribute list of 60 drawn faces. Tests must not change it."""
    return drawing.write_dataset(tmp_path_factory.mktemp("faces"), 60)


@pytest.fixture
def warnings():
    """The messages that the package logs."""
    messages = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: messages.append(record.getMessage())
    logger = logging.getLogger("img2tfrecord")
    logger.addHandler(handler)
    yield messages
    logger.removeHandler(handler)
