"""A format takes one module and one line in the list of known formats."""

import json
import shutil
import subprocess
import sys

import pytest

from tests.support.making import ROOT, examples
from tests.support.trees import coco_of, write_tree

XML_LABELS = """<?xml version="1.0" encoding="ISO-8859-1"?>
<album><version>1</version>
  <image name="a.jpg" tag="caf\xe9"/><image name="b.jpg" tag="bar"/>
</album>
""".encode("latin-1")
XML_FORMAT = """
from xml.etree import ElementTree

from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.sources.detect.file_tree import tree_of
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence

OPTIONS = ()

def _label_file(probe):
    if not probe.is_folder:
        return probe.path if "<album>" in probe.head else None
    tree = probe.once(tree_of)
    names = (name for name in tree.ending(".xml") if "<album>" in tree.head(name))
    return next(map(tree.path, names), None)

def detect(probe):
    return Evidence("<album>") if probe.once(_label_file) else None

def open_source(probe):
    path = probe.once(_label_file)
    return TagSource(path, ElementTree.fromstring(probe.read_bytes(path)))

class TagSource:
    def __init__(self, path, root):
        self.path, self.root = path, root

    def info(self):
        return SourceInfo(label_type="class", images=folders_near(self.path))

    def rows(self):
        return (Row(image.get("name"), image.get("tag")) for image in self.root.iter("image"))
"""
JSON_LABELS = {"verdicts": {"a.jpg": "café", "b.jpg": "bar"}}
JSON_FORMAT = """
import json

from beam_pipeline.fields.rows import Row, SourceInfo
from beam_pipeline.sources.detect.nearby_folders import folders_near
from beam_pipeline.sources.detect.probe import Evidence

OPTIONS = ()

def detect(probe):
    return Evidence("verdicts") if '"verdicts"' in probe.head else None

def open_source(probe):
    return VerdictSource(probe.file)

class VerdictSource:
    def __init__(self, file):
        self.file = file

    def info(self):
        return SourceInfo(label_type="class", images=folders_near(self.file.path))

    def rows(self):
        return (Row(*pair) for pair in json.loads(self.file.text())["verdicts"].items())
"""
NEW_LINES = """
    KnownFormat("tags", "tags", Stage.ANNOTATIONS, FileKind.BYTES),
    KnownFormat("verdicts", "verdicts", Stage.QUICK, FileKind.JSON),"""
DETECT = """
import pytest
from beam_pipeline import UsageError
from beam_pipeline.sources.detect.probe import Context
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.registry import detect_source, open_spec

def read(path, **options):
    spec = detect_source(path, LabelOptions(**options), Context())
    return spec.detected_format, [row.label for row in open_spec(spec, Context()).rows()]

for path, name in (("xml/a.xml", "tags"), ("xml", "tags"), ("json/a.json", "verdicts")):
    assert read(path) == (name, ["caf\\xe9", "bar"])
    assert read(path, format=name) == ("", ["caf\\xe9", "bar"])
assert read("other/coco.json")[0] == "coco"
assert read("other/a.csv")[0] == "csv"
for path, message in (("other/a.xml", "XML, which cannot be read"), ("no.xml", "does not exist")):
    with pytest.raises(UsageError, match=message):
        read(path)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A folder with a copy of the package that has both formats, and with sources for it."""
    top = tmp_path_factory.mktemp("new_format")
    sources = shutil.copytree(ROOT / "beam_pipeline", top / "beam_pipeline") / "sources"
    (sources / "formats/tags.py").write_text(XML_FORMAT)
    (sources / "formats/verdicts.py").write_text(JSON_FORMAT)
    known = sources / "known_formats.py"
    start = "\nKNOWN_FORMATS = ("
    known.write_text(known.read_text().replace(start, start + NEW_LINES))
    images = ["a.jpg", "b.jpg"]
    write_tree(top / "xml", images, {"a.xml": XML_LABELS})
    write_tree(top / "json", images, {"a.json": JSON_LABELS})
    others = {
        "coco.json": coco_of(*images),
        "a.csv": "file,label\na.jpg,cat\nb.jpg,dog\n",
        "a.xml": '<?xml version="1.0"?><other/>',
    }
    write_tree(top / "other", images, others)
    return top


def run_python(folder, *arguments):
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_new_formats_take_their_own_files_and_leave_the_others(project):
    run_python(project, "-c", DETECT)


def test_the_help_lists_new_formats(project):
    assert "verdicts" in run_python(project, "-m", "beam_pipeline", "convert", "--help")


@pytest.mark.slow
@pytest.mark.parametrize("source", ["xml/a.xml", "json/a.json"])
def test_a_new_format_is_detected_and_converted(project, tmp_path, source):
    run_python(project, "-m", "beam_pipeline", "convert", source, tmp_path / "out")
    classes = json.loads((tmp_path / "out/manifest.json").read_bytes())["classes"]
    records = examples(tmp_path / "out")
    stored = {record["filename"][0]: classes[record["label"][0]] for record in records}
    assert stored == {b"a.jpg": "café", b"b.jpg": "bar"}
