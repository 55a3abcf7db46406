import pytest

from tests.support.making import cli, contents, many_faces


class Job:
    """A conversion of 20,000 images, and what it gives on this machine."""

    def __init__(self, source, folder):
        self.source = source
        self.options = ["--height", "64", "--width", "48", "--num-shards", "16"]
        cli("convert", source, folder, *self.options)
        self.expected = contents(folder)

    def command(self, out, *flags):
        return ["convert", self.source, out, *self.options, *flags]


@pytest.fixture(scope="session")
def job(offline, faces, tmp_path_factory):
    folder = tmp_path_factory.mktemp("cluster")
    return Job(many_faces(faces, folder / "in", 20_000), folder / "local")
