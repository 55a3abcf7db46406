"""What a transform costs, and how arrays from memory compare with a TFRecordWriter loop."""

import sys
from collections.abc import Iterator

from benchmarks.bench import Bench, Row, cost


def transform(bench: Bench) -> Iterator[Row]:
    work = bench.faces(100_000)
    script = [sys.executable, "-m", "benchmarks.peers.keyword_job", work.data, bench.out]
    commands: dict[str, list[object]] = {way: [*script, way] for way in ("plain", "identity")}
    plain, identity = bench.in_turn(commands, work.data).values()
    ratio = identity.seconds / plain.seconds
    yield "100,000 faces, through `convert` in Python", cost(plain)
    yield "The same with an identity `transform`", f"{cost(identity)}: {ratio:.2f}× the time"


def arrays(bench: Bench) -> Iterator[Row]:
    script = [sys.executable, "-m", "benchmarks.peers.arrays", bench.out]
    commands: dict[str, list[object]] = {way: [*script, way] for way in ("convert", "loop")}
    ours, loop = bench.in_turn(commands, None).values()
    ratio = loop.seconds / ours.seconds
    yield "60,000 arrays of 28×28, as raw pixels", cost(ours)
    yield "The same in a `TFRecordWriter` loop", f"{cost(loop)}: we are {ratio:.2f}× as fast"
