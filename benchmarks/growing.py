"""Appending, syncing, and the audit."""

import json
import random
import shutil
import subprocess
import time
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path

from beam_pipeline.encode.fetch import FetchedRow
from beam_pipeline.encode.row_digests import row_digests_of
from beam_pipeline.fields.catalog import CheckedRow
from beam_pipeline.fields.media import MediaFile
from beam_pipeline.fields.schema import Schema
from benchmarks import data
from benchmarks.bench import OURS, PRODUCT, REFERENCE, Bench, Row, cost, warm
from benchmarks.environments import python_of
from benchmarks.measure import Run, measure
from benchmarks.peers.common import ATTRIBUTES

_CLEANVISION = """import sys; from cleanvision import Imagelab
Imagelab(sys.argv[1], verbose=False).find_issues(n_jobs=2, verbose=False)"""


def appending(bench: Bench) -> Iterator[Row]:
    work = bench.faces(204_625)
    warm(work.data)
    command, turns = work.command(OURS, bench.out, *REFERENCE), []
    for _ in range(bench.repeats):
        first = bench.once([*command, "--limit", 202_599])
        turns.append((measure([*command, "--append"]), first))
        shutil.rmtree(bench.out)
    added, first = _median_turn(turns)
    yield "Appending 1% to 202,599 faces", _against_first(added, first)

    files = [path.read_bytes() for path in sorted((work.data / "images").iterdir())[:64]]
    row = CheckedRow(0, "0000001.jpg", "01010", None, "train", None, None, (), Schema((), ""), ())
    fetched = [FetchedRow(row, [MediaFile("", data, 1)]) for data in files]
    began = time.process_time()
    for _ in range(202_599 // 64):
        row_digests_of(fetched)
    seconds = time.process_time() - began
    share = f"{seconds / (2 * first.seconds):.1%} of its two cores' time"
    yield "The digests that find identical images in it", f"{seconds:.2f} s of CPU: {share}"


def syncing(bench: Bench) -> Iterator[Row]:
    """Relabels rows of the reference job. A random 1% of them lie in every shard."""
    work = bench.faces(202_599)
    original, edited = work.data / "list_attr_celeba.txt", bench.folder / "relabelled.txt"
    command = work.command(OURS, bench.out, *REFERENCE)
    command[command.index(original)] = edited
    counts = {"Relabelling one of 202,599 faces": 1, "Relabelling a random 1% of them": 2026}
    turns: dict[str, list[tuple[Run, Run]]] = {title: [] for title in counts}
    for _ in range(bench.repeats):
        shutil.copyfile(original, edited)
        warm(work.data)
        first = bench.once(command)
        for title, count in counts.items():
            _relabel(edited, count)
            run = measure([*command, "--sync"])
            if f"updated {count:,} " not in run.output.lower():
                raise SystemExit(f"--sync did not update {count:,} records: {run.output}")
            turns[title].append((run, first))
    for title, own in turns.items():
        yield title, _against_first(*_median_turn(own))


def _relabel(path: Path, count: int) -> None:
    """Inverts one stored attribute in `count` random rows of an attribute list."""
    total, header, *rows = path.read_text().splitlines()
    column = 1 + header.split().index(ATTRIBUTES[0])
    for row in random.Random(count).sample(range(len(rows)), count):
        cells = rows[row].split()
        cells[column] = str(-int(cells[column]))
        rows[row] = " ".join(cells)
    path.write_text("\n".join([total, header, *rows, ""]))


def _median_turn(turns: list[tuple[Run, Run]]) -> tuple[Run, Run]:
    """Returns the update and the first conversion whose ratio of times is the median."""
    return sorted(turns, key=lambda turn: turn[0].seconds / turn[1].seconds)[len(turns) // 2]


def _against_first(update: Run, first: Run) -> str:
    share = update.seconds / first.seconds
    return f"{cost(update)}: {share:.0%} of the first conversion's {first.seconds:.1f} s"


def auditing(bench: Bench) -> Iterator[Row]:
    cleanvision = [python_of("cleanvision"), "-c", _CLEANVISION]
    audits = {}
    for count in (20_000, 200_000):
        images, records = (
            data.planted(bench.folder, count) / "images",
            bench.folder / f"audit-{count}",
        )
        subprocess.run(
            [*PRODUCT, "convert", images, records, "--quiet"], check=True, capture_output=True
        )
        audits[count] = [*PRODUCT, "audit", records, "--workers", "2", "--json"]
    few = data.planted(bench.folder, 20_000)
    commands = {"few": audits[20_000], "many": audits[200_000]}
    runs = bench.in_turn(commands | {"peer": [*cleanvision, few / "images"]}, few)
    ours, peer = runs["few"].seconds, runs["peer"]
    against = f"{peer.seconds / ours:.1f}× as fast as cleanvision's {cost(peer)}"
    yield "Auditing 20,000 faces", f"{cost(runs['few'])}: {against}"
    yield "200,000", f"{cost(runs['many'])}: {runs['many'].seconds / ours:.1f}× that time"
    for count, command in audits.items():
        groups = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        yield (
            f"Copies found among {count:,}",
            _score(groups["duplicates"], count // data.PLANTED_EVERY),
        )


def _score(groups: list[list[dict[str, str]]], planted: int) -> str:
    """A copy is named NUMBER.KIND.jpg, after its original."""
    found, false, pairs = dict.fromkeys(data.COPIES, 0), 0, 0
    for group in groups:
        for left, right in combinations((one["filename"].split(".") for one in group), 2):
            pairs, false = pairs + 1, false + (left[0] != right[0])
            for kind in found:
                found[kind] += left[0] == right[0] and {left[1], right[1]} == {kind, "jpg"}
    shares = ", ".join(f"{count / planted:.1%} of the {kind}" for kind, count in found.items())
    return f"{shares}; {false:,} of {pairs:,} pairs are false"
