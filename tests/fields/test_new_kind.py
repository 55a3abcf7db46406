"""A kind of value takes one module and one line in the registry.

Each test runs its program on a copy of the package, to which the two kinds below are added.
"""

import json
import shutil
import subprocess
import sys

import pytest

from beam_pipeline import reader
from beam_pipeline.fields.base import Field, Stationary
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.registry import check_complete
from tests.support.making import ROOT, examples, write_images

GAZE = """
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.fields.capabilities import Drawable
from beam_pipeline.fields.values import in_pixels, packed

class Gaze(Drawable, frozen=True):
    contents = ("gaze",)
    eye: str = "left"

    def validate(self, annotations):
        if len((annotations.values or {}).get("gaze", ())) != 2:
            raise ValueError("gaze, as x and y")
        return annotations

    def specs(self, image):
        return {"gaze": FeatureSpec("float32", (2,))}

    def transform(self, row):
        return row.frame.placement.move(*row.frame.upright(*row.annotations.values["gaze"]))

    def encode(self, content, batch):
        return [packed(point) for point in batch.values]

    @classmethod
    def describe_source(cls, dataset):
        return {"fields": [cls()]} if "gaze" in dataset.specs else None

    @classmethod
    def decode(cls, record):
        (x, y), (width, height) = record.values["gaze"], record.image_size()
        return {"gaze": in_pixels([x], width) + in_pixels([y], height)}

    @classmethod
    def transform_view(cls, batch):
        if "gaze" in batch.values:
            views, arrays = batch.views, batch.views.arrays
            points = arrays.cast(batch.values["gaze"], "float64")
            moved = [views.moved(views.x, points[:, 0]), views.moved(views.y, points[:, 1])]
            batch.values["gaze"] = arrays.cast(arrays.stack(moved, -1), "float32")

    @classmethod
    def draw(cls, values, manifest, sketch):
        sketch.points = values.get("gaze", sketch.points)
"""
TWIN = """
from beam_pipeline.core.features import FeatureSpec
from beam_pipeline.fields.capabilities import Raster
from beam_pipeline.fields.media import CompanionField

class Twin(CompanionField, frozen=True):
    contents = ("twin",)

    def validate(self, annotations):
        return annotations

    def paths(self, rows, folder):
        return [f"{folder}/{rows.annotations[i].values['twin']}" for i in range(len(rows))]

    def specs(self, image):
        return {"twin": FeatureSpec("uint8", (image.height, image.width, 3), "image")}

    def load(self, data, decoder):
        return decoder.convert(data, decoder.survey(data))

    def transform(self, row):
        assert row.media.placement == row.frame.placement
        return row.media.content.tobytes()

    def encode(self, content, batch):
        return batch.values

    @classmethod
    def rasters(cls, manifest):
        return [Raster("twin", is_mask=False)]

    @classmethod
    def describe_source(cls, dataset):
        return None

    @classmethod
    def decode(cls, record):
        return {}
"""
PREAMBLE = """
import numpy as np, pytest
from beam_pipeline import UsageError, reader
from beam_pipeline.fields.gaze import Gaze
from beam_pipeline.fields.twin import Twin
from beam_pipeline.job import *

class Looks:
    def __init__(self, *fields, **values):
        self.fields, self.values = fields, values

    def info(self):
        return SourceInfo(images=["in"], fields=self.fields)

    def rows(self):
        yield Row("a.png", annotations=Annotations(values=self.values))

PADDED = ImageOptions(height=36, width=36, resize="pad")
"""
MOVED = [9 / 36, 6 / 36]  # the point (9, 0) of a 36×24 image, once that is padded to a square


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Holds the extended package, and a dataset "out" with a gaze and a twin image."""
    top = tmp_path_factory.mktemp("new_kind")
    fields = shutil.copytree(ROOT / "beam_pipeline", top / "beam_pipeline") / "fields"
    (fields / "gaze.py").write_text(GAZE)
    (fields / "twin.py").write_text(TWIN)
    registry, line = fields / "registry.py", '"mtcnn:Mtcnn",'
    registry.write_text(registry.read_text().replace(line, f'{line} "gaze:Gaze", "twin:Twin",'))
    write_images(top / "in", ["a.png", "b.png"], height=24, width=36)
    run(
        top,
        'convert(Config(Looks(Gaze(), Twin(), gaze=[9, 0], twin="b.png"), "out", image=PADDED))',
    )
    return top


def run(folder, program):
    command = [sys.executable, "-c", PREAMBLE + program]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.slow
def test_a_new_kind_is_moved_stored_drawn_and_read(folder):
    program = """
from beam_pipeline.dataset.files import find_record_files
from beam_pipeline.dataset.samples import read_sample

for source, cause in (
    (Looks(Gaze("right"), Twin(), gaze=[9, 0], twin="b.png"), "other rows or labels"),
    (Looks(Gaze(), Twin(), x=[9, 0], twin="b.png"), "says gaze"),
):
    with pytest.raises(UsageError, match=cause):
        convert(Config(source, "out", image=PADDED))
(record,) = find_record_files("out")[0].records()
print(*read_sample(record, reader.info("out")).sketch.points)
"""
    moved = pytest.approx(MOVED)
    assert list(map(float, run(folder, program).split())) == moved
    assert examples(folder / "out")[0]["gaze"] == moved
    assert next(iter(reader.load(folder / "out")))["gaze"].numpy().tolist() == moved


@pytest.mark.slow
def test_both_readers_crop_and_flip_a_new_kind_and_a_second_image(folder):
    program = """
from PIL import Image

# The crop is the middle half of the rows, so the padding is gone, and the point lies above it.
view = {"height": 18, "width": 36, "resize": "crop", "flip": True}
image, twin = (np.asarray(Image.open(f"in/{name}.png"))[3:21] for name in "ab")
assert (image != twin).any()
source = reader.data_source("out", **view)
for elements in (
    [source.get(0, np.random.default_rng(seed)) for seed in range(12)],
    list(reader.load("out", epochs=12, seed=0, **view).as_numpy_iterator()),
    list(reader.load("out", epochs=12, seed=0, batch_size=1, **view).unbatch().as_numpy_iterator()),
):
    steps = [1 if (element["image"] == image).all() else -1 for element in elements]
    assert set(steps) == {1, -1}
    for element, step in zip(elements, steps):
        assert (element["image"] == image[:, ::step]).all()
        assert (element["twin"] == twin[:, ::step]).all()
        assert element["gaze"].tolist() == pytest.approx([0.5 - step / 4, -3 / 18])
"""
    run(folder, program)


@pytest.mark.slow
def test_a_new_kind_survives_converting_a_dataset_and_extracting_it(folder):
    program = """
from beam_pipeline.cli.main import main

assert main(["extract", "out", "extracted"]) == 0
wide = ImageOptions(height=36, width=72, resize="pad")
convert(Config("out", "again", image=wide))
convert(Config("extracted", "back", image=wide))
"""
    run(folder, program)
    line = json.loads((folder / "extracted/labels.jsonl").read_text())
    assert line["values"] == {"gaze": [9, 6]}
    for output in ("again", "back"):
        assert examples(folder / output)[0]["gaze"] == pytest.approx([(18 + 9) / 72, 6 / 36])


def test_a_kind_without_an_abstract_method_fails_when_it_is_registered(folder, tmp_path):
    package = shutil.copytree(folder / "beam_pipeline", tmp_path / "beam_pipeline")
    (package / "fields/gaze.py").write_text(GAZE.replace("def transform_view", "def misspelt"))
    with pytest.raises(AssertionError, match=r"TypeError: .* Gaze must implement transform_view\."):
        run(tmp_path, "")


@pytest.mark.parametrize(
    ("base", "missing"),
    [
        (Field, "decode, describe_source, encode, specs, transform, transform_view, validate"),
        (Stationary, "decode, describe_source, encode, specs, validate"),
        (Drawable, "decode, describe_source, draw, encode, specs, transform, .*"),
    ],
)
def test_every_missing_method_is_named(base, missing):
    class Empty(base, frozen=True):
        pass

    with pytest.raises(TypeError, match=rf"Empty must implement {missing}\.$"):
        check_complete(Empty)
