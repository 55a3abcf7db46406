import resource
import signal

import psutil
import pytest

from tests.support.faults import append_run, fault_run, sync_run
from tests.support.making import cli, contents, finished_shards, many_faces, start, wait_for
from tests.support.services import is_running

OPTIONS = ["--num-shards", "20", "--workers", "2", "--height", "32", "--width", "32"]


@pytest.mark.slow
def test_random_kills(tmp_path):
    assert fault_run(tmp_path, kills=7, seed=1).total() == 7


@pytest.mark.slow
def test_random_kills_while_appending(tmp_path):
    assert append_run(tmp_path, kills=4, seed=1).total() == 4


@pytest.mark.slow
def test_random_kills_while_syncing(tmp_path):
    assert sync_run(tmp_path, kills=5, seed=1).total() == 5


@pytest.fixture(scope="module")
def source(faces, tmp_path_factory):
    return many_faces(faces, tmp_path_factory.mktemp("many"), 20_000)


@pytest.fixture
def running(source, tmp_path):
    """A job that has finished a shard, and its runner and two workers."""
    job = start("convert", source, tmp_path, *OPTIONS)
    wait_for(lambda: finished_shards(tmp_path), job=job)
    yield job, psutil.Process(job.pid).children(recursive=True)
    job.kill()
    job.communicate()


@pytest.mark.slow
def test_ctrl_c_ends_everything_and_the_job_resumes(running, source, tmp_path):
    job, family = running
    for process in (*family, job):  # as a terminal does
        process.send_signal(signal.SIGINT)
    _, errors = job.communicate(timeout=30)
    assert job.returncode == 130 and "Traceback" not in errors
    assert len(family) == 3 and not any(map(is_running, family))
    assert "Keeping" in cli("convert", source, tmp_path, *OPTIONS).stderr


@pytest.mark.slow
def test_a_dead_worker_ends_the_job(running):
    job, family = running
    family[-1].kill()
    _, errors = job.communicate(timeout=30)
    assert job.returncode == 1 and "error: A worker died (Killed)" in errors
    assert not any(map(is_running, family))


@pytest.mark.slow
def test_one_job_at_a_time_and_on_loopback_only(running, source, tmp_path):
    job, family = running
    for process in family:
        process.suspend()
    try:
        listening = [
            connection.laddr.ip.removeprefix("::ffff:")
            for process in (psutil.Process(job.pid), *family)
            for connection in process.net_connections()
            if connection.status == psutil.CONN_LISTEN
        ]
        assert set(listening) == {"127.0.0.1"}
        assert "Another job" in cli("convert", source, tmp_path, "--overwrite", status=1).stderr
    finally:
        for process in family:
            process.resume()
    assert job.wait() == 0


@pytest.mark.slow
@pytest.mark.parametrize("workers", ["1", "2"])
def test_a_full_disk_is_one_message_and_the_job_resumes(faces, tmp_path, workers):
    options = ["--encoding", "raw", "--num-shards", "2", "--workers", workers]

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    done = cli("convert", faces, tmp_path / "out", *options, "--quiet", status=1, preexec_fn=limit)
    (message,) = done.stderr.splitlines()
    assert message.startswith("error: Cannot write") and "File too large" in message
    cli("convert", faces, tmp_path / "out", *options)
    cli("convert", faces, tmp_path / "plain", *options)
    assert contents(tmp_path / "out") == contents(tmp_path / "plain")


def test_an_unwritable_folder(faces):
    assert "Cannot make the folder" in cli("convert", faces, faces / "out", status=1).stderr


@pytest.mark.slow
def test_a_dataset_that_will_not_fit_is_warned_of(faces, tmp_path):
    (tmp_path / "list").write_text("000001.jpg 1\n" * 400_000)
    options = ["--images", faces.parent / "img_align_celeba", "--height", "1500", "--width", "1500"]
    done = cli(
        "convert", tmp_path / "list", tmp_path / "out", *options, "--layout", "float", "--dry-run"
    )
    assert "warning: The shards need about 10.8 TB" in done.stderr
