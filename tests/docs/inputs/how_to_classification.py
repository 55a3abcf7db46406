"""The inputs of docs/how-to/classification.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources


def prepare():
    sources.class_folders()
    sources.visits()
    sources.tags()


def check(names):
    assert list(reader.info("out/tags").attributes) == ["mildew", "rust", "scab"]
    assert reader.info("out/ages").label_type == "number"
