"""The advice for tools' exports, for a tie between formats, and for a wrong kind of file works."""

import shutil

import pytest

from beam_pipeline import UsageError
from tests.support import scenes
from tests.support.advice import follow_advice
from tests.support.exports import cvat_image, cvat_xml, element, rectangle_region, task
from tests.support.making import cli, examples, listing_of
from tests.support.trees import write_tree

pytestmark = pytest.mark.slow
SCENE = scenes.scene_with_rotated_box(4)


def objects_in(out):
    return sorted(map(scenes.objects_of, examples(out)))


def test_one_of_several_exports_that_can_be_read(tmp_path):
    video = {"a video.xml": cvat_xml(element("track"))}
    top = write_tree(tmp_path / "my jobs", [], scenes.cvat(SCENE) | video)
    out = follow_advice(top, tmp_path / "out", r"such as (?P<source>'.*')\.")
    assert objects_in(out) == sorted(SCENE.values())


@pytest.mark.parametrize("source", ["", "labels"], ids=["folder", "file"])
@pytest.mark.parametrize(
    ("extension", "content"),
    [
        ("xml", cvat_xml(cvat_image("a.jpg"), cvat_image("b.jpg"))),
        ("json", [task(f"{stem}.jpg", annotations=[], predictions=[]) for stem in "ab"]),
    ],
    ids=["cvat", "label-studio"],
)
def test_an_export_without_annotations(tmp_path, source, extension, content):
    top = write_tree(
        tmp_path / "in", [], scenes.photos("", "ab") | {f"labels.{extension}": content}
    )
    source = top / f"labels.{extension}" if source else top
    out = follow_advice(source, tmp_path / "out", r"(?P<options>--label-type none) takes")
    assert sorted(record["filename"] for record in examples(out)) == [[b"a.jpg"], [b"b.jpg"]]


def test_tasks_with_two_images(tmp_path):
    tasks = [task("", rectangle_region("cat", 8, 5, 8, 5), data={"my scan": "a.jpg", "z": "b.jpg"})]
    top = write_tree(tmp_path / "in", [], scenes.photos("", "ab") | {"tasks.json": tasks})
    out = follow_advice(top, tmp_path / "out", r"as in (?P<options>--image-column '.*')\.")
    assert objects_in(out) == [[("cat", 8, 5, 16, 10)]]
    assert examples(out)[0]["image/filename"] == [b"a.jpg"]


def test_cvat_given_as_a_table(tmp_path):
    source = write_tree(tmp_path / "in", [], scenes.cvat(SCENE)) / "annotations.xml"
    pattern = r"with (?P<options>(?P<drop>--format) cvat)"
    out = follow_advice(source, tmp_path / "out", pattern, "--format", "csv")
    assert objects_in(out) == sorted(SCENE.values())


def test_a_tie_between_formats(tmp_path):
    xml_files = {name: text for name, text in scenes.voc(SCENE).items() if name.endswith(".xml")}
    top = write_tree(tmp_path / "in", [], scenes.yolo(SCENE) | xml_files)
    out = follow_advice(top, tmp_path / "out", r"Choose with (?P<options>--format \w+)")
    assert objects_in(out) == sorted(SCENE.values())


def test_one_file_of_pascal_voc(tmp_path):
    top = write_tree(tmp_path / "in", [], scenes.voc(SCENE))
    out = follow_advice(
        top / "Annotations/p1.xml",
        tmp_path / "out",
        "give (?P<source>the dataset's folder) as SOURCE",
        placeholders={"the dataset's folder": top},
    )
    assert objects_in(out) == sorted(SCENE.values())


@pytest.mark.parametrize(
    ("kind", "ending"), [("zip", ".zip"), ("tar", ".tar"), ("gztar", ".tar.gz")]
)
def test_an_archive_without_its_extension(tmp_path, kind, ending):
    top = write_tree(tmp_path / "in", [], scenes.cvat(SCENE))
    download = shutil.move(shutil.make_archive(top, kind, top), tmp_path / "download")
    with pytest.raises(UsageError, match=rf"end its name in {ending}\.$"):
        listing_of(download)
    cli("convert", download.rename(download.with_suffix(ending)), tmp_path / "out", "--workers", 1)
    assert objects_in(tmp_path / "out") == sorted(SCENE.values())


def test_a_table_whose_corners_are_sizes(tmp_path):
    rows = "a.jpg,cat,40,30,10,5\nb.jpg,dog,50,20,20,10\n"
    files = scenes.photos("", "ab") | {"boxes.csv": f"file,class,xmin,ymin,xmax,ymax\n{rows}"}
    table = write_tree(tmp_path, [], files) / "boxes.csv"
    with pytest.raises(UsageError, match="head the columns x, y, width and height"):
        listing_of(table)
    table.write_text(f"file,class,x,y,width,height\n{rows}")
    found = [scenes.objects_of(record) for record in scenes.records_of(table).values()]
    assert found == [[("cat", 40, 30, 50, 35)], [("dog", 50, 20, 70, 30)]]
