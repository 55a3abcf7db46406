"""Runs the product and its peers on the same work, and checks that their records agree."""

import hashlib
import shutil
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from beam_pipeline.records.example import parse_example
from beam_pipeline.records.framing import read_records
from benchmarks.data import celeba
from benchmarks.measure import Run, measure
from benchmarks.peers.common import ATTRIBUTES

Row = tuple[str, str]
OURS = "img2tfrecord"
PRODUCT = [sys.executable, "-m", "beam_pipeline"]
REFERENCE = ("--split", "train=200000,test=rest", "--workers", 2)


@dataclass(frozen=True)
class Work:
    data: Path
    height: int
    width: int
    shard_rows: int

    def command(self, way: str, out: Path, *options: object) -> list[object]:
        if way != OURS:
            sizes = [self.height, self.width, self.shard_rows]
            return [sys.executable, "-m", f"benchmarks.peers.{way}", self.data, out, *sizes]
        images = () if "--images" in options else ("--images", self.data / "images")
        return [
            *(*PRODUCT, "convert", self.data / "list_attr_celeba.txt", out),
            *(*images, "--attributes", ",".join(ATTRIBUTES)),
            *("--height", self.height, "--width", self.width, "--color", "bgr"),
            *("--layout", "one-hot", "--records-per-shard", self.shard_rows, "--no-shuffle"),
            *options,
        ]


@dataclass(frozen=True)
class Bench:
    folder: Path
    repeats: int
    against: Path | None = None  # a checkout of another commit

    @property
    def out(self) -> Path:
        return self.folder / "out"

    def faces(self, count: int, height: int = 128, width: int = 96) -> Work:
        return Work(celeba(self.folder, count), height, width, 10_000)

    def once(self, command: Sequence[object], by_thread: bool = False) -> Run:
        shutil.rmtree(self.out, ignore_errors=True)
        return measure(command, by_thread)

    def in_turn(
        self, commands: dict[str, list[object]], data: Path | None, agree: bool = False
    ) -> dict[str, Run]:
        """The median run of each command with its highest peak, run in turns."""
        runs: dict[str, list[Run]] = {name: [] for name in commands}
        digests = {}
        for turn in range(self.repeats):
            for name, command in commands.items():
                if data:
                    warm(data)
                runs[name].append(run := self.once(command))
                print(f"  {name}: {run.seconds:.2f} s, {run.megabytes:.0f} MB", file=sys.stderr)
                if agree and turn == 0 and name != "limit":
                    digests[name] = digest(self.out)
        if len(set(digests.values())) > 1:
            raise SystemExit(f"The records differ: {digests}")
        return {name: _median(each) for name, each in runs.items()}

    def with_other(self, command: list[object], data: Path) -> tuple[Run, Run | None]:
        """A Python command here, and in the other checkout if there is one."""
        commands = {"this checkout": command}
        if self.against:
            commands["the other"] = ["env", "-C", self.against, *command]
        runs = self.in_turn(commands, data)
        return runs["this checkout"], runs.get("the other")


def cost(run: Run) -> str:
    return f"{run.seconds:.1f} s, {run.megabytes:,.0f} MB"


def _median(runs: list[Run]) -> Run:
    middle = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
    return replace(middle, megabytes=max(run.megabytes for run in runs))


def warm(data: Path) -> None:
    """Brings the inputs into the page cache, from which the last run's output may have put them."""
    seen = set()
    for path in [
        *data.glob("*.txt"),
        *data.glob("*.csv"),
        *data.glob("*.zip"),
        *data.glob("parquet/*"),
        *(data / "images").iterdir(),
    ]:
        if (inode := path.stat().st_ino) not in seen:
            seen.add(inode)
            path.read_bytes()


def examples(out: Path) -> Iterator[dict[str, list[object]]]:
    for path in sorted(out.rglob("*.tfrecord*")):
        with path.open("rb") as file:
            for record in read_records(file, "none", path.name):
                yield {key: list(found[1]) for key, found in (parse_example(record) or {}).items()}


def digest(out: Path) -> tuple[int, int]:
    """The number of records, and a hash of their values that ignores order and sharding."""
    count = total = 0
    for example in examples(out):
        hasher = hashlib.sha256()
        for key, (value,) in sorted(example.items()):
            hasher.update(key.encode() + (value if isinstance(value, bytes) else b"%d" % value))
        count, total = count + 1, total ^ int.from_bytes(hasher.digest()[:8])
    return count, total
