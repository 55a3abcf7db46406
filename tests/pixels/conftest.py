import pytest

from tests.support.without_beam import skip_beam


@pytest.fixture(autouse=True)
def _without_beam_in_own_folder(monkeypatch, tmp_path):
    skip_beam(monkeypatch)
    monkeypatch.chdir(tmp_path)
