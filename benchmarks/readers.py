"""The measurements of reading."""

import json
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.bench import OURS, PRODUCT, Bench, Row
from benchmarks.environments import python_of
from benchmarks.measure import measure

_OPENING = """
import re, sys, time
from beam_pipeline import reader
source = reader.data_source(sys.argv[1])
source[len(source) // 2]
started = time.perf_counter()
source.index("2000000.jpg")
# getrusage would count the peak of the process that started this one.
peak = re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]
print(time.perf_counter() - started, 1024 * int(peak))
"""


def reading(bench: Bench) -> Iterator[Row]:
    bench.once(bench.faces(40_000).command(OURS, bench.out))
    rates: dict[str, list[float]] = {"ours": [], "usual": [], "framing": []}
    sums = {}
    for _ in range(5):
        for way, each in rates.items():
            printed = measure([sys.executable, "-m", "benchmarks.reading", way, bench.out]).output
            rate, *sums[way] = printed.split()
            each.append(float(rate))
    if sums["ours"] != sums["usual"]:
        raise SystemExit(f"The batches differ: {sums}")
    ours, usual, framing = map(statistics.median, rates.values())
    result = f"{ours:,.0f} records a second against {usual:,.0f}: {ours / usual:.2f}× as fast"
    yield "`reader.load`, against the usual pipeline", result
    yield "TensorFlow's framing alone, unshuffled", f"{framing:,.0f} records a second"


def _photos(bench: Bench) -> Path:
    """Converts JPEGs of 500×375 as they are, and gives their folder."""
    top = data.photos(bench.folder, 4000, 500, 375, 100)
    rows = (
        f"{path.name},{at % 10}\n" for at, path in enumerate(sorted((top / "images").iterdir()))
    )
    (top / "labels.csv").write_text("file,label\n" + "".join(rows))
    bench.once([*PRODUCT, "convert", top / "labels.csv", bench.out])
    return top / "images"


def decoding(bench: Bench) -> Iterator[Row]:
    _photos(bench)
    found = json.loads(
        measure([sys.executable, "-m", "benchmarks.reading_photos", bench.out]).output
    )
    for title, ours, theirs in (
        (
            "`load` of 500×375 photos at 224×224, against `decode_jpeg` and a plain resize",
            "load",
            "plain",
        ),
        ("The same, against an anti-aliased resize", "load", "released"),
        ("With the random crop and flip, against `decode_and_crop_jpeg`", "augmented", "cropped"),
    ):
        ratio = found[ours] / found[theirs]
        yield (
            title,
            f"{found[ours]:.2f} ms of CPU an image against {found[theirs]:.2f}: {ratio:.2f}×",
        )
    yield "Its mean difference to the anti-aliased pixels", f"{found['difference']:.2f} of 255"


def loaders(bench: Bench) -> Iterator[Row]:
    command = [python_of("torch"), "-m", "benchmarks.loaders", _photos(bench), bench.out]
    rates = json.loads(measure(command).output)
    for title, way in (
        ("the loose files with Pillow", "loose"),
        ("WebDataset with Pillow", "webdataset"),
    ):
        result = f"{rates['ours']:,.0f} images a second against {rates[way]:,.0f}"
        ratio = rates["ours"] / rates[way]
        yield f"`data_source` in a DataLoader, against {title}", f"{result}: {ratio:.2f}× as fast"


def opening(bench: Bench) -> Iterator[Row]:
    bench.once(bench.faces(2_025_990, 16, 12).command(OURS, bench.out))
    runs = [measure([sys.executable, "-c", _OPENING, bench.out]) for _ in range(bench.repeats)]
    run = sorted(runs, key=lambda run: run.seconds)[len(runs) // 2]
    lookup, peak = map(float, run.output.split())
    title = "A process that opens 2,025,990 records, reads one, and finds one by name"
    yield title, f"{run.seconds:.2f} s, of which {lookup:.2f} for the name; {peak / 1e6:.0f} MB"
