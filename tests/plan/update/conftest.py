import pytest

from tests.support.growing import SPLIT, Pets


@pytest.fixture
def pets(tmp_path):
    """A converted folder of 20 cats and 20 dogs."""
    pets = Pets(tmp_path)
    pets.add("cat", 20)
    pets.add("dog", 20)
    pets.convert(*SPLIT)
    return pets
