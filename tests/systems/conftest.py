import pytest

from tests.support.systems import linux_as_macos, windows_under_wine


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    with windows_under_wine(tmp_path_factory.mktemp("windows")) as system:
        yield system


@pytest.fixture(scope="session")
def macos(tmp_path_factory):
    return linux_as_macos(tmp_path_factory.mktemp("macos"))


@pytest.fixture(params=["windows", "macos"])
def system(request):
    system = request.getfixturevalue(request.param)
    yield system
    left = system.processes()
    for process in left:
        process.kill()
    assert not left
