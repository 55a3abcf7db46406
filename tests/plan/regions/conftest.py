import pytest

from tests.support.regions import Scenes
from tests.support.without_beam import skip_beam


@pytest.fixture(autouse=True)
def _without_beam(monkeypatch):
    skip_beam(monkeypatch)


@pytest.fixture
def scenes(tmp_path):
    return Scenes(tmp_path)
