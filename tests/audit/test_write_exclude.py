"""audit --write-exclude, which lists the copies to drop."""

import json
import shlex
import shutil

import numpy as np
import pytest

from beam_pipeline import reader
from beam_pipeline.audit import leak_removal
from beam_pipeline.audit.exclude_file import ExcludeFile
from beam_pipeline.audit.findings import conclude
from beam_pipeline.audit.near_duplicates import near_pairs
from beam_pipeline.audit.record_scan import RecordScan, slices_of
from beam_pipeline.core.errors import JobError, UsageError
from beam_pipeline.sources.options import LabelOptions
from beam_pipeline.sources.records.recovery import open_records
from beam_pipeline.storage import store_for
from beam_pipeline.storage.scratch import Scratch
from beam_pipeline.tools.demo_faces import draw_face
from tests.support.faults import run
from tests.support.making import contents, encoded


def face(seed, brighter=0):
    """Faces that differ by up to 2 in brightness are near duplicates, and by 4 are not."""
    pixels = np.asarray(draw_face(seed)[0]) // 4 + brighter
    return encoded(pixels.astype(np.uint8), "PNG")


def convert(top, files):
    """Converts files, given as SPLIT/NAME, into a dataset whose records have those names."""
    rows = []
    for name, data in files.items():
        (top / "in" / name).parent.mkdir(parents=True, exist_ok=True)
        (top / "in" / name).write_bytes(data)
        rows.append(json.dumps({"file": name, "label": "face", "split": name.partition("/")[0]}))
    (top / "in/labels.jsonl").write_text("\n".join(rows))
    run("convert", top / "in/labels.jsonl", top / "out", "--workers", 1)
    return top / "out"


def findings_of(out):
    """What an audit finds, without starting a runner."""
    splits, records = open_records([str(out)], LabelOptions(), keeps_all=False)
    parts = slices_of(list(splits))
    scan = RecordScan.create(parts, records.recovery, Scratch())
    for number in scan.numbers():
        scan.scan_slice(number)
    return conclude(splits, parts, list(map(scan.result, scan.numbers())))


def write(out, path, findings=None):
    return "\n".join(ExcludeFile(str(path), [str(out)]).write(findings or findings_of(out)))


LEAKY = {
    **{f"train/{n}.png": face(n) for n in range(8)},
    "train/0b.png": face(0, 1),
    "train/6b.png": face(6),  # a duplicate, but no leak
    "train/far.png": face(3, 4),  # near only to train/between.png
    "train/between.png": face(3, 2),
    "validation/1.png": face(1),
    "validation/2.png": face(2, 1),
    "validation/8.png": face(8),
    "test/0.png": face(0),
    "test/2.png": face(2),
    "test/3.png": face(3),
    "test/4.png": face(4),
}
DROPPED = [
    *(f"train/{name}.png" for name in ("0", "0b", "1", "2", "3", "4", "between", "far")),
    "validation/2.png",
]


@pytest.fixture(scope="module")
def leaky(tmp_path_factory):
    return convert(tmp_path_factory.mktemp("leaky"), LEAKY)


@pytest.mark.slow
def test_the_list_is_whole_where_the_summary_is_cut(leaky, tmp_path):
    said = run("audit", leaky, "--write-exclude", tmp_path / "a b.txt", "--workers", 1, status=1)
    assert (tmp_path / "a b.txt").read_text().splitlines() == DROPPED
    assert "and 2 more groups; --json lists all" in said
    assert "drop 9 images: 8 of 12 in train, 1 of 3 in validation." in said
    assert f"img2tfrecord convert SOURCE {leaky} --sync --exclude '{tmp_path}/a b.txt'" in said


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_an_existing_file_keeps_its_lines(leaky, tmp_path, encoding):
    path = tmp_path / "list.txt"
    path.write_text("zoë.png\r\ntrain/1.png", encoding)
    assert f"Wrote 8 lines to {path}, after the 2 that it had" in write(leaky, path)
    assert "Wrote 0 lines" in write(leaky, path)
    others = [name for name in DROPPED if name != "train/1.png"]
    assert path.read_text("utf-8").splitlines() == ["zoë.png", "train/1.png", *others]


def test_a_file_in_a_store(leaky, s3):
    path = f"{s3}/lists/leaks.txt"
    store_for(path).write(path, b"old.png\n")
    write(leaky, path)
    assert store_for(path).read(path).decode().splitlines() == ["old.png", *DROPPED]


def test_the_choice_between_folds(tmp_path):
    files = {f"fold{fold}/{n}.png": face(n) for fold in (0, 1) for n in range(5)}
    files |= {"fold1/0b.png": face(0), "fold0/own.png": face(9)}
    files |= {"train/9.png": face(9), "holdout/4.png": face(4)}
    out = convert(tmp_path, files)
    write(out, tmp_path / "list.txt")
    lines = (tmp_path / "list.txt").read_text().splitlines()
    assert {"fold0/0.png", "fold0/4.png", "fold1/4.png", "train/9.png"} < set(lines)
    ties = [line.partition("/") for line in lines if line[-5] in "123"]
    assert sorted(name for _, _, name in ties) == ["1.png", "2.png", "3.png"]


def renamed(out, new_names):
    findings = findings_of(out)
    findings.file_names = [new_names.get(name, name) for name in findings.file_names]
    return findings


def test_a_name_that_other_records_have_too(leaky, tmp_path, warnings):
    same = {"train/0.png": "a", "test/0.png": "a", "train/1.png": "b", "train/7.png": "b"}
    same |= {"train/2.png": "c", "validation/2.png": "c"}
    write(leaky, tmp_path / "list.txt", renamed(leaky, same))
    assert (tmp_path / "list.txt").read_text().splitlines()[:3] == ["a\ttrain", "b", "c"]
    assert len(warnings) == 1 and "also drops 1 image with no leak" in warnings[0]


@pytest.mark.parametrize("name", ["a\nb.png", "a\tb.png", " a.png", ""])
def test_a_name_that_no_line_can_hold(leaky, tmp_path, name):
    with pytest.raises(JobError, match="lacks 1 image to drop"):
        write(leaky, tmp_path / "list.txt", renamed(leaky, {DROPPED[0]: name}))
    assert (tmp_path / "list.txt").read_text().splitlines() == DROPPED[1:]


def test_leaks_that_only_a_second_search_finds(leaky):
    findings = findings_of(leaky)
    del findings.groups["leaks"][1:]
    dropped = leak_removal.images_to_drop(findings, reader.info(leaky).splits)
    assert sorted(map(findings.name_of, dropped)) == DROPPED


def test_the_far_image_is_linked_only_by_a_chain(leaky):
    findings = findings_of(leaky)
    ends = np.array([findings.file_names.index(name) for name in ("train/far.png", "test/3.png")])
    assert not near_pairs(findings.facts["descriptor"], findings.facts["width"], ends)[0].size


def test_what_is_refused_before_the_audit(leaky, tmp_path):
    (tmp_path / "latin.txt").write_bytes(b"zo\xeb.png\n")
    for path, records, message in (
        (tmp_path / "list.txt", leaky / "train-*", "one whole output folder"),
        (tmp_path, leaky, "is a folder"),
        (tmp_path / "no/list.txt", leaky, "there is no folder"),
        (leaky / "manifest.json", leaky, "a file of the dataset"),
        (tmp_path / "latin.txt", leaky, "line 1: the text is not utf-8"),
    ):
        with pytest.raises(UsageError, match=message):
            ExcludeFile(str(path), [str(records)])


def apply(said, source):
    command = said.rpartition("img2tfrecord ")[2].replace("SOURCE", shlex.quote(str(source)))
    run(*shlex.split(command), "--workers", 1)


def names_in(out, split):
    return [one["filename"].decode() for one in reader.data_source(out, split)]


def shards_of(out, split):
    return {name: data for name, data in contents(out).items() if name.startswith(f"{split}-")}


def test_the_printed_sync_ends_the_leaks(leaky, tmp_path, warnings):
    top = shutil.copytree(leaky.parent, tmp_path / "copy")
    out, before = top / "out", shards_of(leaky, "test")
    apply(write(out, top / "list.txt"), top / "in/labels.jsonl")
    assert shards_of(out, "test") == before
    left = [name for split in reader.info(out).splits for name in names_in(out, split)]
    assert sorted(left) == sorted(LEAKY.keys() - DROPPED)
    warnings.clear()
    assert "There is no leak" in write(out, top / "list.txt") and not warnings
    write(out, top / "another.txt")
    assert "excludes 9 names that" in warnings[0]


@pytest.mark.slow
def test_a_sync_keeps_the_test_copy_of_a_row_that_is_listed_twice(tmp_path):
    for n in range(6):
        (tmp_path / f"{n}.png").write_bytes(face(n))
    source, out = tmp_path / "labels.csv", tmp_path / "out"
    source.write_text("file,label\n" + "".join(f"{n % 6}.png,face\n" for n in range(12)))
    run("convert", source, out, "--split", "train=50%,test=50%", "--workers", 1)
    train, test = names_in(out, "train"), names_in(out, "test")
    assert set(train) & set(test)
    apply(write(out, tmp_path / "list.txt"), source)
    assert names_in(out, "test") == test
    assert names_in(out, "train") == [name for name in train if name not in test]
