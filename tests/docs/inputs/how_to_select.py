"""The inputs of docs/how-to/select.md, and what the page claims about the results."""

from beam_pipeline import reader
from tests.docs.made_up_sources import write_streets, write_visits


def prepare():
    write_streets()
    write_visits()


def check(names):
    assert list(reader.info("two-classes").box_classes) == ["background", "person", "bicycle"]
    assert reader.info("merged").splits["train"].box_counts["vehicle"] == 6
    assert reader.info("adults").splits["train"].num_records == 30
