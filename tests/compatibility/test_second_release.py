"""What the second release wrote opens whole, is written alike today, and resumes."""

import json
import shutil

import pytest

from beam_pipeline import reader
from beam_pipeline.tools.verify import verify
from tests.support.making import cli, contents, inodes
from tests.support.released import plain
from tests.support.second_release import CASES, FOLDER, UNFINISHED, assert_as_released, convert


def as_json(elements):
    """Text, in which a missing float equals itself."""
    return json.dumps(elements, sort_keys=True)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_both_readers_give_the_values_that_the_release_read(case):
    folder = FOLDER / case
    expected = json.loads((FOLDER / "elements.json").read_text())[case]
    assert list(reader.info(folder).splits) == list(expected)
    for split, elements in expected.items():
        loaded = reader.load(folder, split).as_numpy_iterator()
        assert as_json([plain(element) for element in loaded]) == as_json(elements)
        by_number = reader.data_source(folder, split)
        assert as_json([plain(_as_released(one)) for one in by_number]) == as_json(elements)
    verdict = verify([str(folder)], decode=True)
    assert (verdict.faults, verdict.records) == ([], sum(map(len, expected.values())))


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_same_commands_write_the_same_files(case, tmp_path):
    for command in CASES[case]:
        convert(command, tmp_path)
    assert_as_released(tmp_path, case)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_rerun_and_an_append_write_nothing(case, tmp_path):
    output = shutil.copytree(FOLDER / case, tmp_path / "out")
    for command in {CASES[case][-1], CASES[case][-1] + " --append"}:
        assert "up to date" in convert(command, output).stdout
        assert contents(output) == contents(FOLDER / case)


@pytest.mark.slow
@pytest.mark.parametrize("name", UNFINISHED)
def test_an_unfinished_run_goes_on_with_its_shards(name, tmp_path):
    case, stopped, finished = UNFINISHED[name]
    output = shutil.copytree(FOLDER / name, tmp_path / "out")
    receipts = [json.loads(path.read_text()) for path in output.glob(".work/done/*.json")]
    made = {r["shard"]: (output / ".work/data" / r["file"]).stat().st_ino for r in receipts}
    assert f"Keeping {finished} of " in convert(CASES[case][stopped], output).stderr
    assert len(made) == finished and made.items() < inodes(output).items()
    for command in CASES[case][stopped + 1 :]:
        convert(command, output)
    assert_as_released(output, case)


def test_extract_writes_the_same_folder(tmp_path):
    cli("extract", FOLDER / "annotated", tmp_path / "extracted")
    assert contents(tmp_path / "extracted") == contents(FOLDER / "extracted")


def _as_released(element):
    """`data_source` now also gives the file's name under "filename", whatever the layout."""
    if "image/filename" in element:
        assert element.pop("filename") == element["image/filename"]
    return element
