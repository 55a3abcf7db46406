"""The inputs of docs/reference/sources.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support.making import write_images


def prepare():
    sources.visits()
    write_images("pets", [f"{kind}/{n}.jpg" for kind in ("cat", "dog", "fox") for n in (1, 2)])
    write_images("more_pets", [f"{kind}/{n}.jpg" for kind in ("dog", "fox") for n in (3, 4)])


def check(names):
    assert list(reader.info("out/more").classes) == ["cat", "dog", "fox"]
