"""Runs the product and its peers on the same work, and checks that their records agree."""

import shutil
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from beam_pipeline.records.example import parse_example
from beam_pipeline.records.framing import read_records
from benchmarks.data import celeba
from benchmarks.environments import python_of
from benchmarks.measure import Run, measure
from benchmarks.peers.common import ATTRIBUTES, digest

Row = tuple[str, str]
OURS = "img2tfrecord"
PRODUCT = [sys.executable, "-m", "beam_pipeline"]
REFERENCE_SPLIT = ("--split", "train=200000,test=rest")
REFERENCE = (*REFERENCE_SPLIT, "--workers", 2)
_ENVIRONMENTS = {"ray_data": "ray", "litdata_optimize": "torch", "webdataset_pool": "webdataset"}
_OWN_FORMATS = ("litdata_optimize", "webdataset_pool")  # these peers write no TFRecords


@dataclass(frozen=True)
class Work:
    data: Path
    height: int
    width: int
    shard_rows: int

    def command(self, way: str, out: Path, *options: object) -> list[object]:
        if way != OURS:
            sizes = [self.height, self.width, self.shard_rows]
            return [_python(way), "-m", f"benchmarks.peers.{way}", self.data, out, *sizes]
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
                    digests[name] = output_digest(name, self.out)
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


def run_sections(bench: Bench, sections: dict[str, Callable[[Bench], Iterator[Row]]]) -> list[str]:
    """Prints the rows of every section, and returns the names of those that failed."""
    failed = []
    print("| Measure | Result |\n|---|---|", flush=True)
    for name, section in sections.items():
        try:
            for title, result in section(bench):
                print(f"| {title} | {result} |", flush=True)
        except (Exception, SystemExit) as error:
            failed.append(name)
            reason = error if isinstance(error, SystemExit) else traceback.format_exc()
            print(f"error: section {name} failed. Any others still run.\n{reason}", file=sys.stderr)
            print(f"| Section `{name}` | **Failed** |", flush=True)
    return failed


def _python(way: str) -> object:
    return python_of(_ENVIRONMENTS[way]) if way in _ENVIRONMENTS else sys.executable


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


def output_digest(way: str, out: Path) -> tuple[int, int]:
    """Returns the number of records that a way wrote, and a hash of their values."""
    if way in _OWN_FORMATS:
        printed = measure([_python(way), "-m", "benchmarks.peers.read_back", way, out]).output
        count, total = map(int, printed.split()[-2:])
        return count, total
    return digest({key: value for key, (value,) in found.items()} for found in examples(out))
