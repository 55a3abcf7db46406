"""What a release wrote opens whole, is written alike today, and is left alone by a rerun."""

import gzip
import json
import shutil

import pytest

from beam_pipeline import reader
from beam_pipeline.tools.preview import preview
from beam_pipeline.tools.verify import verify
from tests.support.making import cli, contents, inodes
from tests.support.released import CASES, FOLDER, UNFINISHED, arguments, assert_as_released, plain

ELEMENTS = json.loads((FOLDER / "elements.json").read_text())


def convert(case, output):
    return cli("convert", *arguments(case, output), cwd=FOLDER / "sources")


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_it_opens_with_the_values_that_the_release_read(case, tmp_path):
    folder = FOLDER / case
    found = {
        split: [plain(element) for element in reader.load(folder, split).as_numpy_iterator()]
        for split in reader.info(folder).splits
    }
    assert found == ELEMENTS[case]
    verdict = verify([str(folder)], decode=True)
    assert (verdict.faults, verdict.records) == ([], sum(map(len, found.values())))
    assert preview([str(folder)], str(tmp_path / "a.png"), "train", 99) == len(found["train"])


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_the_same_command_writes_the_same_files(case, tmp_path):
    convert(case, tmp_path)
    if case == "gzip":  # builds of zlib differ
        (new,), (old,) = (folder.glob("*.gz") for folder in (tmp_path, FOLDER / case))
        assert gzip.decompress(new.read_bytes()) == gzip.decompress(old.read_bytes())
    else:
        assert_as_released(tmp_path, FOLDER / case)


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_rerun_writes_nothing(case, tmp_path):
    output = shutil.copytree(FOLDER / case, tmp_path / "out")
    assert "up to date" in convert(case, output).stdout
    assert contents(output) == contents(FOLDER / case)


def test_an_unfinished_run_goes_on_with_its_shards(tmp_path):
    output = shutil.copytree(FOLDER / UNFINISHED, tmp_path / "out")
    made = {path.stat().st_ino for path in (output / ".work/data").iterdir()}
    assert "Keeping 3 of 3 shards" in convert("rejected", output).stderr
    assert set(inodes(output).values()) == made
    assert_as_released(output, FOLDER / "rejected")
