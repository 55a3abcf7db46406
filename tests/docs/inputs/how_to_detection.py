"""The inputs of docs/how-to/detection.md."""

from tests.docs import example_sources as sources


def prepare():
    sources.coco()
    sources.box_table()


def check(names):
    classes = names["targets"]["classes"].numpy()
    assert set(classes[:, 0]) <= {1, 2}
    assert set(classes[:, -1]) == {-1}
