"""Workers, decoders, kills and the output lock, on systems that do not fork."""

import os

import pytest

from tests.support.making import (
    cli,
    contents,
    encoded,
    finished_shards,
    many_faces,
    picture,
    wait_for,
    write_images,
)

pytestmark = pytest.mark.slow

OPTIONS = ["--num-shards", 20, "--workers", 2, "--height", 32, "--width", 32, "--encoding", "raw"]
OPTIONS += ["--split", "train=80%,test=20%"]
WORKER, DECODER = "runners.local_worker", "encode.subprocess_pool"
# The files that hold the signatures of the input files, which are each system's own.
WITH_SIGNATURES = ("receipts.jsonl",)

# No file is known that crashes or stalls a decoder, so a file's last bytes ask for that.
SABOTAGE = """
import faulthandler, os, simplejpeg

def decode_jpeg(data, *arguments, real=simplejpeg.decode_jpeg):
    if data.endswith(b"crash"):
        faulthandler._read_null()
    if data.endswith(b"stall"):
        open("stalled", "w").close()
        while True:
            pass
    return real(data, *arguments)

simplejpeg.decode_jpeg = decode_jpeg
"""
# With this, a small job lasts long enough to be caught between its first shard and its last.
SLOW_DECODER = """
import simplejpeg, time

def decode_jpeg(*arguments, real=simplejpeg.decode_jpeg):
    time.sleep(0.1)
    return real(*arguments)

simplejpeg.decode_jpeg = decode_jpeg
"""


@pytest.fixture(scope="module")
def source(faces, tmp_path_factory):
    return many_faces(faces, tmp_path_factory.mktemp("many"), 400)


def start_and_pause(system, source, out):
    """Returns a job that has finished a shard, and its two workers, which are suspended."""
    job = system.start("convert", source, out, *OPTIONS, SABOTAGE=SLOW_DECODER)
    wait_for(lambda: finished_shards(out), job=job)
    workers = system.interpreters(WORKER)
    for worker in workers:
        worker.suspend()
    assert len(workers) == 2 and finished_shards(out) < 20
    return job, workers


def test_a_killed_job_leaves_no_process_and_resumes_to_the_bytes_of_linux(system, source, tmp_path):
    out = tmp_path / "out"
    job, workers = start_and_pause(system, source, out)
    second = system.cli("convert", source, out, "--overwrite", status=1)
    assert "Another job is writing" in second.stderr

    for worker in workers:
        worker.resume()
    job.kill()
    wait_for(lambda: not system.processes(), 30)
    job.communicate()
    assert not (out / "manifest.json").exists()

    assert "Keeping" in system.cli("convert", source, out, *OPTIONS).stderr
    cli("convert", source, tmp_path / "linux", *OPTIONS)
    assert contents(out, WITH_SIGNATURES) == contents(tmp_path / "linux", WITH_SIGNATURES)


def test_a_dead_worker_ends_the_job(system, source, tmp_path):
    job, (dead, other) = start_and_pause(system, source, tmp_path / "out")
    dead.kill()
    other.resume()
    _, errors = job.communicate(timeout=60)
    assert job.returncode == 1 and "error: A worker died" in errors, errors


def test_a_script_needs_no_main_guard(system, tmp_path):
    write_images(tmp_path / "pets", [f"{kind}/{i}.png" for kind in "ab" for i in range(4)])
    (tmp_path / "script.py").write_text(
        "from beam_pipeline import reader\n"
        "from beam_pipeline.job import convert\n"
        "print('started')\n"
        "def blank(sample):\n"
        "    return sample | {'image': sample['image'] * 0}\n"
        "convert('pets', 'out', num_shards=2, workers=2, transform=blank, encoding='raw')\n"
        "records = reader.data_source('out')\n"
        "print(len(records), max(record['image'].max() for record in records))\n"
    )
    assert system.python("script.py", cwd=tmp_path).stdout.split() == ["started", "8", "0"]


def photos_with(folder, ending):
    write_images(folder, [f"{kind}/{i}.jpg" for kind in "ab" for i in range(3)])
    (folder / "a/1.jpg").write_bytes(encoded(picture()) + ending)
    return folder


def test_a_file_that_crashes_the_decoder_is_rejected(system, tmp_path):
    source, out = photos_with(tmp_path / "photos", b"crash"), tmp_path / "out"
    done = system.cli("convert", source, out, "--max-bad", 1, "--workers", 1, SABOTAGE=SABOTAGE)
    assert "Trying its images one at a time" in done.stderr
    assert "it crashes the decoder" in (out / "rejected.jsonl").read_text()


def test_a_decoder_has_a_limit_on_its_time(system):
    code = (
        "from beam_pipeline.encode.subprocess_pool import *\n"
        "pool = SubprocessPool()\n"
        "try:\n"
        "    pool.call(Budget(0.1, 1 << 30), exec, 'while True: pass')\n"
        "except Rejected as reason:\n"
        "    print(reason)\n"
        "data = bytes(range(256)) * 9000\n"
        "print(pool.call(Budget(9, 1 << 30), bytes, data) == data)\n"
        "pool.close()\n"
    )
    reason, is_exact = system.python("-c", code).stdout.splitlines()
    assert "takes over 0.1 s of CPU time" in reason and is_exact == "True"


def test_a_stalled_decoder_ends_with_the_command(system, tmp_path):
    source = photos_with(tmp_path / "photos", b"stall")
    job = system.start("convert", source, tmp_path / "out", cwd=tmp_path, SABOTAGE=SABOTAGE)
    wait_for(lambda: os.path.exists(tmp_path / "stalled"), job=job)
    assert system.processes(DECODER)
    job.kill()
    wait_for(lambda: not system.processes(), 8)  # before the decoder's own limit
    job.communicate()
