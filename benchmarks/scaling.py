"""Measures how the reference job's time and memory follow its workers."""

from collections.abc import Iterator

from beam_pipeline.core.system.resources import usable_cores
from benchmarks.bench import OURS, REFERENCE, REFERENCE_SPLIT, Bench, Row, cost


def scaling(bench: Bench) -> Iterator[Row]:
    """Doubles the number of workers for as long as the machine has a core for each."""
    work = bench.faces(202_599)
    counts = [1]
    while 2 * counts[-1] <= usable_cores():
        counts.append(2 * counts[-1])
    commands = {
        f"{n} workers": work.command(OURS, bench.out, *REFERENCE_SPLIT, "--workers", n)
        for n in counts
    }
    commands[f"{counts[-1]} workers"][2] = "benchmarks.phases"
    runs = list(bench.in_turn(commands, work.data).values())
    one, most = runs[0], runs[-1]
    yield "One worker", cost(one)
    for count, run in zip(counts[1:], runs[1:], strict=True):
        yield f"{count} workers", f"{cost(run)}: {one.seconds / run.seconds:.2f}× as fast"
    first, last = (float(text) - most.started for text in most.output.split()[-2:])
    for title, seconds in (("before the first", first), ("after the last", most.seconds - last)):
        share = f"{seconds:.2f} s, {seconds / most.seconds:.1%}"
        yield f"Time {title} image, with {counts[-1]}", share


def workers(bench: Bench) -> Iterator[Row]:
    work = bench.faces(202_599)
    commands = {way: work.command(OURS, bench.out, *REFERENCE) for way in ("forked", "stock")}
    commands["stock"][2] = "benchmarks.stock_workers"
    ours, stock = bench.in_turn(commands, work.data, agree=True).values()
    result = f"{cost(ours)} against {cost(stock)}: {stock.seconds / ours.seconds:.2f}× as fast"
    yield "Our forked workers, against Beam's `multi_processing`", result
