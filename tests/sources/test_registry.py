"""Another process opens the same source from a pickled spec, without detecting it again."""

import pickle
import shutil

import pytest

from beam_pipeline.sources import registry
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.known_formats import KNOWN_FORMATS
from beam_pipeline.sources.options import LabelOptions
from tests.support.trees import coco_of, write_tree

IMAGES = ["photos/cat/1.jpg", "photos/dog/2.jpg", "photos/dog/ёж.jpg"]
FILES = {
    "labels.csv": "file,label\ncat/1.jpg,a\ndog/ёж.jpg,b\n".encode("cp1251"),
    "splits.txt": "cat/1.jpg 0\ndog/2.jpg 2\n",
    "boxes.json": coco_of("cat/1.jpg", "dog/2.jpg"),
}


def contents(spec, context):
    source = registry.open_spec(spec, context)
    return source.info().names, source.info().description, list(source.rows())


@pytest.mark.parametrize(
    ("source", "options", "detected"),
    [
        ("photos", {}, "folders"),
        ("wrapped.zip", {}, "folders"),
        ("labels.csv", {"images": "wrapped.zip"}, "csv"),
        ("boxes.json", {"images": "photos", "partition": "splits.txt"}, "coco"),
        ("boxes.json", {"format": "coco"}, ""),
    ],
)
def test_a_spec_is_all_that_a_worker_needs(tmp_path, monkeypatch, source, options, detected):
    top = write_tree(tmp_path / "launcher", IMAGES, FILES)
    shutil.make_archive(top / "wrapped", "zip", top, "photos")
    monkeypatch.chdir(top)
    launcher, worker = Context(), Context()
    with launcher.mounts:
        spec = registry.detect_source(source, LabelOptions(**options), launcher)
        expected = contents(spec, launcher)
    assert spec.detected_format == detected

    monkeypatch.chdir(tmp_path)
    monkeypatch.delattr(registry, "choose_format")
    monkeypatch.delattr(registry, "with_code_page")
    with worker.mounts:
        assert contents(pickle.loads(pickle.dumps(spec)), worker) == expected


def test_no_two_formats_share_a_name():
    names = [known.name for known in KNOWN_FORMATS if known.name]
    assert len(names) == len(set(names))
