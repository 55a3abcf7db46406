import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import released, second_release
from tests.support.making import ROOT


@pytest.mark.slow
@pytest.mark.parametrize(
    ("program", "data"),
    [("program.py", released.FOLDER / "sources"), ("second_program.py", second_release.FOLDER)],
    ids=["first release", "second release"],
)
def test_a_program_written_against_a_release_still_runs(program, data, tmp_path):
    command = [sys.executable, Path(__file__).with_name(program), data, tmp_path]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert done.stdout == "done\n", done.stderr
