"""The benchmark counts and ends every process, compares outputs, and survives a failed section."""

import sys

import psutil
import pytest

from beam_pipeline.tools import demo_faces
from benchmarks import environments, measure
from benchmarks.bench import OURS, Bench, Work, run_sections
from benchmarks.peers.common import digest
from tests.support.making import ROOT

# The parent exits at once, so its child is an orphan in a session of its own from the start.
_DAEMON = """
import os, time
ready, tell = os.pipe()
if not os.fork():
    os.setsid()
    if os.fork():
        os._exit(0)
    held = b"x" * 200_000_000
    os.write(tell, str(os.getpid()).encode())
    time.sleep(600)
print(os.read(ready, 20).decode())
time.sleep(1)
"""


def test_a_daemon_counts_in_the_memory_and_does_not_outlive_the_run(monkeypatch):
    monkeypatch.setattr(measure, "_SECONDS_TO_END", 0.1)
    run = measure.measure([sys.executable, "-c", _DAEMON])
    assert run.megabytes > 200
    assert not psutil.pid_exists(int(run.output))


def test_a_server_that_was_started_before_the_run_is_left_alone():
    with psutil.Popen([sys.executable, "-c", "import time; time.sleep(600)"]) as server:
        try:
            measure.measure([sys.executable, "-c", ""])
            assert server.poll() is None
        finally:
            server.kill()


def test_the_sections_after_a_failed_one_still_run(tmp_path, capsys):
    def command_fails(bench):
        yield "before", "1"
        bench.once([sys.executable, "-c", "raise SystemExit('no such flag')"])

    def code_fails(bench):
        yield "never", {}["rate"]

    def works(bench):
        yield "after", "2"

    sections = {section.__name__: section for section in (command_fails, code_fails, works)}
    assert run_sections(Bench(tmp_path, 1), sections) == ["command_fails", "code_fails"]
    printed = capsys.readouterr()
    assert printed.out.splitlines()[2:] == [
        "| before | 1 |",
        "| Section `command_fails` | **Failed** |",
        "| Section `code_fails` | **Failed** |",
        "| after | 2 |",
    ]
    assert "no such flag" in printed.err and "KeyError: 'rate'" in printed.err


def test_an_environment_is_absent_until_the_script_has_finished_it(tmp_path, monkeypatch):
    monkeypatch.setenv("IMG2TFRECORD_CACHE", str(tmp_path))
    (folder := tmp_path / "peers/ray").mkdir(parents=True)
    with pytest.raises(SystemExit, match=r"no environment for ray\. Run benchmarks/set_up_peers"):
        environments.python_of("ray")
    (folder / ".pins").touch()
    assert environments.python_of("ray") == folder / "bin/python"


def test_the_digest_ignores_only_the_order_of_records():
    one, two = {"id": 1, "filename": "a"}, {"id": 2, "filename": "b"}
    assert digest([one, two]) == digest([two, {"filename": b"a", "id": 1}])
    assert digest([one, two]) != digest([one | {"id": 2}, two | {"id": 1}])
    assert digest([one, one]) != digest([two, two])


@pytest.mark.slow
def test_ways_whose_records_differ_end_the_section(tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    data = demo_faces.write_dataset(tmp_path / "faces", 4).parent
    bench, images = Bench(tmp_path, 1), ("--images", data / "img_align_celeba")
    commands = {
        f"height {height}": Work(data, height, 12, 10).command(OURS, bench.out, *images)
        for height in (16, 17)
    }
    with pytest.raises(SystemExit, match="The records differ"):
        bench.in_turn(commands, None, agree=True)
