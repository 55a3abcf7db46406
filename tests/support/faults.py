"""Kills conversions at random moments: python -m tests.support.faults [KILLS] [SEED] [sync]

After each kill the folder must be a whole dataset, old or new, or be refused as none. Then it may
suffer a loss as well. After the same command has run again, it must equal an undisturbed run's,
byte for byte and file for file.
"""

import io
import os
import random
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout, suppress
from pathlib import Path

import psutil

from beam_pipeline.cli.main import main
from beam_pipeline.core.messages import log
from beam_pipeline.tools import demo_faces
from tests.support.making import COMMAND, contents, finished_shards, many_faces, wait_for
from tests.support.services import is_running

IMAGES, SHARDS = 480, 16
RAW = f"--num-shards {SHARDS} --height 32 --width 24 --encoding raw --index --workers 2".split()
NEW = [*RAW, "--overwrite"]
OLD = {
    "other shards": ["--num-shards", "5", "--height", "20", "--width", "20", "--layout", "one-hot"],
    "like shards": [*RAW, "--color", "bgr"],  # of the same names and sizes as the new ones
}
# The sizes of these three share no factor, so every combination comes up within 140 kills.
PHASES = ("switch", "shards", "start", "switch", "shards", "commit", "switch")
STARTS = ("like shards", "empty", "other shards", "repair")
LOSSES = (".work", "nothing", "manifest.json", ".work/data", ".work and manifest.json")


def fault_run(folder, kills, seed):
    """How often each case came up."""
    source = many_faces(demo_faces.write_dataset(folder / "faces", 20), folder / "in", IMAGES)
    began = time.monotonic()
    run("convert", source, folder / "new", *NEW)
    seconds = time.monotonic() - began
    for name, options in OLD.items():
        run("convert", source, folder / name, *options)
    new, out = contents(folder / "new"), folder / "out"
    chance, seen = random.Random(seed), Counter()
    while (number := seen.total()) < kills:
        phase, begin, loss = (ways[number % len(ways)] for ways in (PHASES, STARTS, LOSSES))
        shutil.rmtree(out, ignore_errors=True)
        if begin != "empty":
            shutil.copytree(folder / ("new" if begin == "repair" else begin), out)
        words = ["convert", source, out, *NEW]
        if begin == "repair":
            damage(out, chance, may_lose_receipts=loss == "nothing")
            words[-1] = "--repair"
        old = contents(out)
        if (role := kill(words, out, phase, seconds, chance)) is None:
            continue
        state = state_of(out, old, new)
        lose(out, loss)
        run(*words)
        assert contents(out) == new, (seed, number, phase, begin, role, state, loss)
        seen[begin, role, state, loss] += 1
    return seen


def append_run(folder, kills, seed):
    """The same for --append, whose dataset stays whole throughout."""
    source = many_faces(demo_faces.write_dataset(folder / "faces", 20), folder / "in", IMAGES)
    options = [*RAW, "--append", "--no-shuffle"]
    for limit in (IMAGES // 4, IMAGES // 2):
        run("convert", source, folder / "old", *options, "--limit", limit)
    began = time.monotonic()
    run("convert", source, shutil.copytree(folder / "old", folder / "new"), *options)
    seconds = time.monotonic() - began
    new, out = contents(folder / "new"), folder / "out"
    chance, seen = random.Random(seed), Counter()
    while (number := seen.total()) < kills:
        phase, loss = PHASES[number % len(PHASES)], LOSSES[number % 4]
        shutil.rmtree(out, ignore_errors=True)
        words = ["convert", source, shutil.copytree(folder / "old", out), *options]
        if (role := kill(words, out, phase, seconds, chance)) is None:
            continue
        state = run("verify", out).partition(" in ")[0]
        assert state in (f"OK: {IMAGES // 2} records", f"OK: {IMAGES} records")
        lose(out, loss)
        run(*words)
        assert contents(out) == new, (seed, number, phase, role, state, loss)
        seen["append", role, state, loss] += 1
    return seen


def sync_run(folder, kills, seed):
    """The same for a --sync that adds, relabels, renames and removes rows in every shard."""
    source = many_faces(demo_faces.write_dataset(folder / "faces", 20), folder / "in", IMAGES)
    run("convert", source, folder / "old", *RAW, "--no-shuffle", "--limit", IMAGES - 40)
    change_rows(source)
    options = [*RAW, "--sync", "--delete", "--num-shards", 2]
    began = time.monotonic()
    run("convert", source, shutil.copytree(folder / "old", folder / "new"), *options)
    seconds = time.monotonic() - began
    old, new, out = contents(folder / "old"), contents(folder / "new"), folder / "out"
    chance, seen = random.Random(seed), Counter()
    while (number := seen.total()) < kills:
        phase, loss = PHASES[number % len(PHASES)], LOSSES[number % len(LOSSES)]
        shutil.rmtree(out, ignore_errors=True)
        words = ["convert", source, shutil.copytree(folder / "old", out), *options]
        if (role := kill(words, out, phase, seconds, chance, ".commit")) is None:
            continue
        state = state_of(out, old, new, ".commit")
        lose(out, loss)
        run(*words)
        assert contents(out) == new, (seed, number, phase, role, state, loss)
        seen["sync", role, state, loss] += 1
    return seen


def change_rows(source):
    """Relabels, removes and renames rows all over a CelebA list."""
    _, header, *rows = source.read_text().splitlines()
    changed = []
    for number, (name, *values) in enumerate(map(str.split, rows)):
        if number % 7 == 0:
            values[0] = str(-int(values[0]))
        if number % 11 == 0:
            [image] = source.parent.rglob(name)
            name = image.rename(image.with_name(f"moved-{name}")).name
        if number % 13 != 0:
            changed.append(" ".join([name, *values]))
    source.write_text("\n".join([str(len(changed)), header, *changed, ""]))


def run(*words, status=0):
    """The command in this process, which spares it the imports."""
    before = log.handlers[:], log.propagate, log.level
    with redirect_stdout(said := io.StringIO()), redirect_stderr(said):
        found = main(list(map(str, words)))
    log.handlers[:], log.propagate = before[:2]
    log.setLevel(before[2])
    assert found == status, said.getvalue()
    return said.getvalue()


def damage(out, chance, may_lose_receipts):
    """A byte in half the shards and in an index, and perhaps the receipts or the manifest."""
    shards, indexes = (sorted(out.glob(pattern)) for pattern in ("*.tfrecord", "index/*"))
    for path in [*chance.sample(shards, SHARDS // 2), chance.choice(indexes)]:
        data, before = bytearray(path.read_bytes()), path.stat()
        data[chance.randrange(len(data))] ^= 1
        path.write_bytes(data)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    if may_lose_receipts:  # without them and the manifest, nothing shows that the files are ours
        (out / "receipts.jsonl").unlink()
    elif chance.random() < 0.5:
        os.truncate(out / "manifest.json", chance.randrange(1000))


def kill(words, out, phase, seconds, chance, staging=".work"):
    """Kills a job's process or all, waits until all are gone, and says which; None if too late.

    `staging` is the folder from which the job publishes.
    """
    job = subprocess.Popen(
        ["nice", *COMMAND, *map(str, words)],  # on a single core too, we get our turn at once
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    )

    def until(condition, pause=0.005):
        with suppress(FileNotFoundError):  # .work went while we looked into it
            while job.poll() is None and not condition():
                time.sleep(pause)

    if phase == "start":
        deadline = time.monotonic() + chance.uniform(0.2, 1) * seconds
        until(lambda: time.monotonic() > deadline)
    else:
        until(lambda: any(out.glob(".work/jobs/*.json")))
        goal = chance.randint(kept := finished_shards(out), max(kept, SHARDS - 1)) + 1
        until(lambda: finished_shards(out) >= (goal if phase == "shards" else kept + 1))
    role, family = None, []
    with suppress(psutil.NoSuchProcess, ProcessLookupError):
        launcher = psutil.Process(job.pid)
        family = launcher.children(recursive=True)
        roles = {"launcher": [launcher], "runner": family[:1], "worker": family[1:]}
        name = chance.choice(["all", *(name for name, members in roles.items() if members)])
        if phase == "commit":
            until(lambda: finished_shards(out) >= SHARDS)
            time.sleep(chance.uniform(0, 0.03))
        elif phase == "switch":
            name = chance.choice(["all", name])  # a process that is left may complete the switch
            until((out / staging / "commit.json").exists, 0.0005)
            left = chance.randint(0, 2 * SHARDS + 8)
            until(lambda: waiting_files(out / staging) <= left, 0.00002)
        if job.poll() is None:
            if name == "all":
                os.killpg(job.pid, signal.SIGKILL)
            else:
                chance.choice(roles[name]).kill()
            role = name
    _, errors = job.communicate(timeout=60)
    assert "Traceback" not in errors and (job.returncode < 1 or "A worker died" in errors), errors
    wait_for(lambda: not any(map(is_running, family)), 10)
    return role


def waiting_files(staging):
    try:
        return len(os.listdir(staging / "data"))
    except FileNotFoundError:
        return 0


def state_of(out, old, new, staging=".work"):
    found = {name: digest for name, digest in contents(out).items() if not name.startswith(".")}
    if "manifest.json" in found:
        assert found in (old, new)
        return "the new dataset" if found == new else "the old dataset"
    run("verify", out, status=1)
    return "a switch under way" if (out / staging / "commit.json").exists() else "no dataset"


def lose(out, loss):
    for path in (out / name for name in loss.split(" and ")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


if __name__ == "__main__":
    numbers = [int(word) for word in sys.argv[1:] if word != "sync"]
    kills, seed = (*numbers, *(40, 0)[len(numbers) :])
    shares = {fault_run: kills - 2 * (kills // 4), append_run: kills // 4, sync_run: kills // 4}
    cases = Counter()
    with tempfile.TemporaryDirectory() as scratch:
        for job, count in ({sync_run: kills} if "sync" in sys.argv else shares).items():
            cases += job(Path(scratch, job.__name__), count, seed)
    for at, title in enumerate(("Began with", "Killed", "Left", "Then lost")):
        counts = Counter(case[at] for case in cases.elements())
        print(f"{title}: " + ", ".join(f"{name} ({n})" for name, n in counts.most_common()))
    print(f"All {kills} outputs were identical to an undisturbed one.")
