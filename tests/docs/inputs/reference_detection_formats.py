"""The inputs of docs/reference/detection-formats.md."""

from beam_pipeline import reader
from tests.docs import example_sources as sources
from tests.support import scenes


def prepare():
    sources.voc("VOC2012")
    sources.yolo("street")
    sources.coco()
    sources.box_table()
    drawn = scenes.labelme(sources.STREET)
    sources.write_files({f"drawn/{name}": content for name, content in drawn.items()})


def check(names):
    assert list(reader.info("out/yolo").box_classes) == ["background", *sources.STREET_CLASSES]
    assert list(reader.info("out/coco-val").splits) == ["validation"]
    assert reader.info("out/labelme").box_classes == reader.info("out/table").box_classes
