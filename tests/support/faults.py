"""Kills conversions at random moments: python -m tests.support.faults [KILLS] [SEED]

After each kill the folder must be a whole dataset, old or new, or be refused as none. After the
same command has run again, it must equal an undisturbed run's, byte for byte and file for file.
"""

import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from beam_pipeline.tools import faces
from tests.support.making import cli, contents, many_faces, start, wait_for
from tests.support.services import is_running

OLD = ["--num-shards", "5", "--height", "20", "--width", "20", "--index"]
NEW = ["--num-shards", "24", "--height", "64", "--width", "48", "--workers", "2", "--overwrite"]


def fault_run(folder, kills, seed):
    source = many_faces(faces.write_dataset(folder / "faces", 20), folder / "in", 6000)
    cli("convert", source, folder / "old", *OLD)
    began = time.monotonic()
    job = start("convert", source, folder / "new", *NEW)
    wait_for((folder / "new/.work").exists, job=job)
    planned = time.monotonic() - began
    assert job.wait() == 0
    seconds = time.monotonic() - began
    old, new, out = contents(folder / "old"), contents(folder / "new"), folder / "out"
    chance, seen = random.Random(seed), Counter()
    while seen.total() < kills:
        shutil.rmtree(out, ignore_errors=True)
        if overwriting := seen.total() % 2:
            shutil.copytree(folder / "old", out)
        job = start("convert", source, out, *NEW)
        if chance.random() < 0.25:  # the switch is too short for a random time to hit it
            while job.poll() is None and not (out / ".work/commit.json").exists():
                pass
            time.sleep(chance.uniform(0, 0.004))
        else:
            time.sleep(chance.uniform(planned / 2, seconds))
        if (role := kill_one(job, chance)) is None:
            continue
        found = {k: v for k, v in contents(out).items() if not k.startswith(".work")}
        if "manifest.json" in found:
            assert found in (old, new)
            state = "the old dataset" if found == old else "the new dataset"
        else:
            cli("verify", out, status=1)
            state = "a switch under way" if (out / ".work/commit.json").exists() else "no dataset"
        cli("convert", source, out, *NEW)
        assert contents(out) == new
        seen[role, "overwriting" if overwriting else "fresh", state] += 1
    return seen


def kill_one(job, chance):
    """Kills one process of the job, waits until all are gone, and says which; None if too late."""
    role, family = None, []
    with suppress(psutil.NoSuchProcess):
        launcher = psutil.Process(job.pid)
        family = launcher.children(recursive=True)
        roles = {"launcher": [launcher], "runner": family[:1], "worker": family[1:]}
        name = chance.choice([name for name, members in roles.items() if members])
        if is_running(victim := chance.choice(roles[name])):
            victim.kill()
            role = name
    _, errors = job.communicate(timeout=20)
    assert "Traceback" not in errors and (job.returncode != 1 or "A worker died" in errors), errors
    wait_for(lambda: not any(map(is_running, family)), 10)
    return role


if __name__ == "__main__":
    kills, seed = (*map(int, sys.argv[1:]), *(40, 0)[len(sys.argv) - 1 :])
    with tempfile.TemporaryDirectory() as scratch:
        for case, count in sorted(fault_run(Path(scratch), kills, seed).items()):
            print(count, *case, sep="\t")
    print(f"All {kills} outputs were identical to an undisturbed one.")
