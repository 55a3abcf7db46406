"""A kind of value takes one module and one line in the registry."""

import shutil
import subprocess
import sys

import pytest

from beam_pipeline import reader
from tests.support.making import ROOT, examples, write_images

KIND = """
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.fields.base import Field
from beam_pipeline.fields.values import packed

class Gaze(Field, frozen=True):
    contents = ("gaze",)
    eye: str = "left"

    def specs(self, image):
        return {"gaze": FeatureSpec("float32", (2,))}

    def column(self, batch):
        rows = zip(batch.annotations, batch.frames)
        return [packed(frame.placement.move(*found.values["gaze"])) for found, frame in rows]

    @classmethod
    def draw(cls, values, manifest, sketch):
        sketch.points = values.get("gaze", sketch.points)
"""
PROGRAM = """
import pytest
from beam_pipeline import UsageError, reader
from beam_pipeline.dataset.files import find_record_files
from beam_pipeline.dataset.samples import read_sample
from beam_pipeline.fields.gaze import Gaze
from beam_pipeline.job import *

class Looks:
    def __init__(self, eye="left", key="gaze"):
        self.eye, self.key = eye, key

    def info(self):
        return SourceInfo(images=["in"], fields=[Gaze(self.eye)])

    def rows(self):
        yield Row("a.jpg", annotations=Annotations(values={self.key: [9, 0]}))

image = ImageOptions(height=36, width=36, resize="pad")
convert(Config(Looks(), "out", image=image))
for source, cause in ((Looks(eye="right"), "other rows or labels"), (Looks(key="x"), "says gaze")):
    with pytest.raises(UsageError, match=cause):
        convert(Config(source, "out", image=image))
(record,) = find_record_files("out")[0].records()
print(*read_sample(record, reader.info("out")).sketch.points)
"""


def test_a_new_kind_is_moved_stored_drawn_and_read(tmp_path):
    package = shutil.copytree(ROOT / "beam_pipeline", tmp_path / "beam_pipeline")
    (package / "fields/gaze.py").write_text(KIND)
    registry = package / "fields/registry.py"
    registry.write_text(
        registry.read_text().replace('"mtcnn:Mtcnn",', '"mtcnn:Mtcnn", "gaze:Gaze",')
    )
    write_images(tmp_path / "in", ["a.jpg"], height=24, width=36)
    done = subprocess.run(
        [sys.executable, "-c", PROGRAM], cwd=tmp_path, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    moved = pytest.approx([9 / 36, 6 / 36])
    assert list(map(float, done.stdout.split())) == moved
    assert examples(tmp_path / "out")[0]["gaze"] == moved
    assert next(iter(reader.load(tmp_path / "out")))["gaze"].numpy().tolist() == moved
