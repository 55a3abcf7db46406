import os
import pty
import subprocess

import pytest

from tests.support.making import COMMAND, cli, many_faces


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--attributes Eyeglases", "Did you mean 'Eyeglasses'?"),
        ("--images /", "--images / has none of the 12 images tried"),
        ("--heigth 8", "Did you mean '--height'?"),
        ("--runer FlinkRunner", "Did you mean '--runner'?"),
        ("--num_workers many", "--num_workers"),
        ("--height tall", "--height"),
        ("--split a=rest --partition x", "not both"),
        ("--layout one-hot --encoding jpeg", "cannot go with --encoding jpeg"),
        ("--runner Elsewhere", "is unknown"),
        ("--detach", "needs a cluster"),
        ("--runner DataflowRunner", "Dataflow needs --project"),
        ("--runner DataflowRunner --project p --region r --temp_location gs://b/t", "local path"),
        ("--runner FlinkRunner --flink_master 127.0.0.1:1", "workers in Docker cannot reach"),
        ("--runner FlinkRunner --detach", "LOOPBACK"),
    ],
)
def test_wrong_usage_is_one_message_and_writes_nothing(faces, tmp_path, options, message):
    done = cli("convert", faces, tmp_path / "out", *options.split(), status=2)
    (line,) = done.stderr.splitlines()
    assert line.startswith("error: ") and message in line
    assert not done.stdout and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    "command", [[], ["convert"], ["inspect"], ["verify"], ["preview"], ["demo"]]
)
def test_help(command):
    assert cli(*command, "--help").stdout.startswith("usage: img2tfrecord")


def test_a_beam_options_value_is_not_taken_for_the_source(faces, tmp_path):
    done = cli("convert", "--runner", "DirectRunner", faces, tmp_path, status=2)
    assert "Put SOURCE and OUTPUT first" in done.stderr


@pytest.mark.slow
def test_direct_runner_means_the_local_default_and_quiet_is_quiet(faces, tmp_path):
    done = cli("convert", faces, tmp_path, "--runner", "DirectRunner", "--quiet")
    assert done.stdout.startswith("Wrote 60 records") and not done.stderr


def test_a_terminal_gets_a_progress_bar(faces, tmp_path):
    source = many_faces(faces, tmp_path / "in", 3000)
    ours, theirs = pty.openpty()
    command = [*COMMAND, "convert", source, tmp_path / "out"]
    environment = {**os.environ, "TERM": "xterm"}
    with subprocess.Popen(
        command, stdout=subprocess.DEVNULL, stderr=theirs, env=environment
    ) as job:
        os.close(theirs)
        shown = b""
        try:
            while data := os.read(ours, 4096):
                shown += data
        except OSError:  # the terminal's other end has closed
            pass
    assert job.returncode == 0 and "━" in shown.decode() and b"3,000 of 3,000 images" in shown


def test_the_demo_leaves_other_folders_alone(tmp_path):
    (tmp_path / "mine").touch()
    assert "holds other files" in cli("demo", tmp_path, status=2).stderr
