"""--sync on the datasets that the releases wrote."""

import shutil

import pytest

from tests.support import released, second_release
from tests.support.faults import run
from tests.support.syncing import stored_records, total_counts
from tests.support.without_beam import skip_beam

_SECOND = ("annotated", "masks", "tags", "16-bits", "folds", "parquet", "webdataset")
CASES = {
    **{
        f"0.1-{case}": (released.FOLDER / case, released.CASES[case])
        for case in ("standard", "gzip", "attributes", "imagenet", "detection", "joined-boxes")
    },
    **{
        f"0.2-{case}": (second_release.FOLDER / case, second_release.CASES[case][0])
        for case in _SECOND
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("case", CASES)
def test_a_row_is_removed_and_the_counts_follow(case, tmp_path, monkeypatch):
    skip_beam(monkeypatch)
    dataset, command = CASES[case]
    monkeypatch.chdir(dataset.parent / "sources")
    source, *options = command.split()
    out, anew = shutil.copytree(dataset, tmp_path / "out"), tmp_path / "anew"
    records = stored_records(out)
    _, name = next(iter(records))
    (tmp_path / "exclude.txt").write_text(name)
    options += ["--workers", 1, "--exclude", tmp_path / "exclude.txt"]
    run("convert", source, out, "--sync", *options)
    assert stored_records(out) == {key: one for key, one in records.items() if key[1] != name}
    run("verify", out)
    assert "up to date" in run("convert", source, out, "--sync", *options)
    run("convert", source, anew, *options)
    assert total_counts(out) == total_counts(anew)
