"""--features, the types of --keep-columns, --version, and the start of --help."""

import hashlib
import re
from importlib import metadata
from pathlib import Path

import pytest

from tests.support.faults import run
from tests.support.making import cli, examples, write_images
from tests.support.without_beam import skip_beam


@pytest.fixture(autouse=True)
def _photos(monkeypatch, tmp_path):
    skip_beam(monkeypatch)
    monkeypatch.chdir(tmp_path)
    write_images(Path("photos"), ["cat/a.png", "dog/b.jpg", "dog/c.jpg"])


@pytest.mark.slow
@pytest.mark.parametrize("encoding", ["auto", "raw"])
def test_a_custom_layout_survives(encoding):
    options = ("--encoding", encoding, "--height", 8, "--width", 8)
    run(
        "convert",
        "photos",
        "out",
        "--features",
        "x=image, y=label,name=filename,key=sha256",
        *options,
    )
    write_images(Path("photos"), ["cat/a.png", "dog/b.jpg", "dog/c.jpg", "fox/d.jpg"])
    run("convert", "photos", "out", "--append")
    run("extract", "out", "files")
    for source in ("out", "files"):
        run("convert", source, f"{source}2")
    for out in ("out", "out2", "files2"):
        records = examples(Path(out))
        assert sorted(record["y"][0] for record in records) == [0, 1, 1, 2]
        for record in records:
            assert record.keys() == {"x", "y", "name", "key"}
            assert record["key"][0].decode() == hashlib.sha256(record["x"][0]).hexdigest()
    assert "is not kept" in run("convert", "out", "raw", "--encoding", "raw")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--features image", "takes KEY=CONTENT"),
        ("--features image=image,y=lable", "Did you mean 'label'"),
        ("--features image=image,x=box_xmin", "box_ymax, box_label"),
        ("--features y=label", "exactly one of image"),
        ("--features image=image,age=column:age", "which this source does not have"),
        ("--features image=image --layout imagenet", "not both"),
    ],
)
def test_wrong_features(options, message):
    assert message in run("convert", "photos", "out", *options.split(), status=2)


def kept(items, *more, status=0):
    Path("t.csv").write_text(
        'file,label,age,price,zip,a:int\ncat/a.png,x,45.0,"1,001",007,1\n'
        'dog/b.jpg,y,,12,120,2\ndog/c.jpg,y,3,"2,500",5,3\n'
    )
    options = ("--images", "photos", "--label-column", "label", "--no-shuffle", "--overwrite")
    said = run("convert", "t.csv", "out", *options, "--keep-columns", items, *more, status=status)
    return said, [] if status else examples(Path("out"))


def test_misleading_types_get_advice_that_works():
    said, _ = kept("age=years,price")
    assert "give --keep-columns age=years:float,price." in said and "give --decimal point" in said
    assert "give --decimal point" in kept("price:int", status=2)[0]
    said, records = kept("age=years:float,price", "--decimal", "point")
    assert "warning" not in said
    assert [one["years"][0] for one in records] == pytest.approx([45, float("nan"), 3], nan_ok=True)
    assert [one["price"][0] for one in records] == [1001, 12, 2500]


def test_asked_types():
    said, (first, *_) = kept("age:str,zip:int,a:int")
    assert (first["age"], first["zip"], first["a:int"]) == ([b"45.0"], [7], [1])
    assert "warning" not in said + kept("age:int")[0]
    assert "has 'x' in the column 'label'" in kept("label=again:float", status=2)[0]


def test_an_append_reads_a_column_by_the_type_that_was_asked():
    kept("zip=code:int")
    write_images(Path("photos"), ["cat/a.png", "dog/b.jpg", "dog/c.jpg", "d.jpg"])
    Path("t.csv").write_text(Path("t.csv").read_text() + "d.jpg,x,1,1,009,1\n")
    run("convert", "t.csv", "out", "--images", "photos", "--append")
    assert [one["code"][0] for one in examples(Path("out"))] == [7, 120, 5, 9]


def test_the_version_and_the_start_of_the_help():
    assert cli("--version").stdout == f"img2tfrecord {metadata.version('img2tfrecord')}\n"
    first_screen = "\n".join(cli("convert", "--help").stdout.splitlines()[:40])
    assert "--split train=80%,test=20%" in first_screen and "--height H" in first_screen


@pytest.mark.parametrize(
    ("flag", "near"),
    [
        ("--tiles", "--tile"),
        ("--file", "--tile"),
        ("--setupfile", "--setup_file"),
        ("--profile", None),
    ],
)
def test_a_mistyped_option_is_matched_only_to_a_near_one(flag, near):
    said = run("convert", "photos", "out", flag, status=2)
    assert re.findall(r"Did you mean '(.*)'", said) == ([near] if near else [])
