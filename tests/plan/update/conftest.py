import pytest

from tests.support.growing import SPLIT, Pets
from tests.support.syncing import Table
from tests.support.without_beam import skip_beam


@pytest.fixture(autouse=True)
def _without_beam(monkeypatch):
    skip_beam(monkeypatch)


@pytest.fixture
def pets(tmp_path):
    """A converted folder of 20 cats and 20 dogs."""
    pets = Pets(tmp_path)
    pets.add("cat", 20)
    pets.add("dog", 20)
    pets.convert(*SPLIT)
    return pets


@pytest.fixture
def table(tmp_path):
    table = Table(tmp_path)
    table.convert(*SPLIT, "--records-per-shard", 5)
    return table
