"""What --tile and --crop-boxes cost, against SAHI and against a bare loop."""

import sys
from collections.abc import Iterator
from pathlib import Path

from benchmarks import data
from benchmarks.bench import OURS, PRODUCT, Bench, Row, cost
from benchmarks.environments import python_of

_WORKERS = 2


def tiling(bench: Bench) -> Iterator[Row]:
    slices = [python_of("sahi"), Path(__file__).parent / "peers/sahi_slices.py"]
    top = data.photos_with_boxes(bench.folder, 50, 6000, 4000, 100)
    commands = {
        OURS: _convert(bench, top, "--tile", 512, "--keep-empty"),
        "SAHI": [*slices, top / "instances.json", top / "images", bench.out, 512],
    }
    ours, sahi = bench.in_turn(commands, top).values()
    yield "Tiling 50 photos of 6000×4000 to 512 pixels", cost(ours)
    ratio = sahi.seconds / ours.seconds
    yield "The same with SAHI's `slice_coco`", f"{cost(sahi)}: we are {ratio:.2f}× as fast"


def cropping(bench: Bench) -> Iterator[Row]:
    top = data.photos_with_boxes(bench.folder, 10_000, 640, 480, 7)
    loop = [
        sys.executable,
        "-m",
        "benchmarks.peers.crop_loop",
        top / "instances.json",
        top / "images",
    ]
    commands: dict[str, list[object]] = {
        OURS: _convert(bench, top, "--crop-boxes"),
        "A bare loop that decodes each once and encodes its crops": [*loop, 1],
        "That loop in a pool of two processes": [*loop, _WORKERS],
    }
    runs = bench.in_turn(commands, top)
    ours = runs.pop(OURS)
    yield "Cropping 70,000 boxes from 10,000 photos of 640×480", cost(ours)
    for title, run in runs.items():
        yield title, f"{cost(run)}: we take {ours.seconds / run.seconds:.2f}× its time"


def _convert(bench: Bench, top: Path, *options: object) -> list[object]:
    source = (top / "instances.json", bench.out, "--images", top / "images")
    return [*PRODUCT, "convert", *source, "--workers", _WORKERS, *options]
