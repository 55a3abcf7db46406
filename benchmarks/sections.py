"""The measurements. Each yields rows of what was measured, and the result."""

import statistics
import sys
from collections.abc import Iterator
from itertools import islice

import cv2
import numpy as np

from benchmarks import data
from benchmarks.archives import parquet_faces, parquets, stored_zips, zips
from benchmarks.bench import OURS, PRODUCT, REFERENCE, Bench, Row, Work, cost, examples, warm
from benchmarks.chart import draw
from benchmarks.cutting import cropping, tiling
from benchmarks.growing import appending, auditing, syncing
from benchmarks.measure import Run
from benchmarks.own_code import arrays, transform
from benchmarks.readers import decoding, loaders, opening, reading
from benchmarks.scaling import scaling, workers
from benchmarks.splitting import balancing, groups
from benchmarks.stores import slow_store

PEERS = {
    "limit": "The limit: bare pixels on every core",
    "pool": "A process pool with TFRecordWriter",
    "ray_data": "Ray Data's write_tfrecords",
    "litdata_optimize": "litdata's optimize, to its own format",
    "webdataset_pool": "A process pool with WebDataset, to tars",
    "loop": "A plain loop with TFRecordWriter",
    "tutorial": "The tutorial loop: load all, then write",
    "tfds_builder": "A TFDS builder",
    "stock_beam": "Stock Beam, num_shards=20",
}


def _against(bench: Bench, count: int, ways: list[str], *options: object) -> Iterator[Row]:
    work = bench.faces(count)
    commands = {way: work.command(way, bench.out, *options) for way in (OURS, *ways)}
    runs = bench.in_turn(commands, work.data, agree=True)
    yield f"**{OURS}, {count:,} faces**", cost(runs[OURS])
    for way in ways:
        ratio = runs[way].seconds / runs[OURS].seconds
        yield PEERS[way], f"{cost(runs[way])}: we are {ratio:.2f}× as fast"
    named = {PEERS.get(way, way): run for way, run in runs.items()}
    draw(f"{count:,} faces", named, bench.folder / f"faces-{count}.png")


def reference(bench: Bench) -> Iterator[Row]:
    ways = ["limit", "pool", "ray_data", "litdata_optimize", "webdataset_pool"]
    return _against(bench, 202_599, ways, *REFERENCE)


def peers(bench: Bench) -> Iterator[Row]:
    return _against(bench, 40_000, ["loop", "tutorial", "tfds_builder", "stock_beam"])


def skew(bench: Bench) -> Iterator[Row]:
    options = ("--height", 224, "--width", 224, "--workers", 2)
    command = [*PRODUCT, "convert", data.skewed(bench.folder), bench.out, *options]
    run = bench.once(command, by_thread=True)
    first, second = sorted(run.thread_seconds, reverse=True)[:2]
    title = "900 small train images and 900 large test images, on two cores"
    yield title, f"{run.seconds:.1f} s; the two busiest threads work {first:.1f} and {second:.1f} s"


def photos(bench: Bench) -> Iterator[Row]:
    work = Work(data.photos(bench.folder, 4000, 1024, 768, 100), 224, 224, 500)
    commands = {way: work.command(way, bench.out) for way in (OURS, "pool")}
    runs, quality = bench.in_turn(commands, work.data), {}
    for way, command in commands.items():
        bench.once(command)
        scores = []
        for example in islice(examples(bench.out), 100):
            full = cv2.imread(str(work.data / "images" / example["filename"][0].decode()))
            best = cv2.resize(full, (224, 224), interpolation=cv2.INTER_AREA)
            scores.append(
                cv2.PSNR(best, np.frombuffer(example["image"][0], np.uint8).reshape(best.shape))
            )
        quality[way] = statistics.mean(scores)
    ratio = runs["pool"].seconds / runs[OURS].seconds
    times = f"{runs[OURS].seconds:.1f} s against {runs['pool'].seconds:.1f} s: {ratio:.2f}× as fast"
    yield "4,000 photos to 224×224, against the pool", times
    closeness = f"{quality[OURS]:.1f} dB against the pool's {quality['pool']:.1f} dB"
    yield "Their PSNR to a full decode with area resize", closeness


def memory(bench: Bench) -> Iterator[Row]:
    runs = []
    for count in (202_599, 2_025_990):
        work = bench.faces(count, 16, 12)
        warm(work.data)
        runs.append(bench.once(work.command(OURS, bench.out, "--workers", 2)))
    growth = runs[1].seconds / runs[0].seconds
    yield "2,025,990 faces to 16×12", cost(runs[1])
    yield "Their time over that of a tenth of them", f"{growth:.1f}×"
    convert = [*PRODUCT, "convert", "--workers", 2]
    large = data.photos(bench.folder, 200, 6000, 4000, 3) / "images"
    for title, source, options in (
        ("A folder of 2,025,990 faces, to 16×12", work.data / "images", "--height 16 --width 12"),
        ("200 photos of 6000×4000, to 224×224", large, "--height 224 --width 224"),
        ("The same, passed through", large, ""),
    ):
        run = bench.once([*convert, source, bench.out, *options.split()])
        yield title, cost(run)


def _first_image(run: Run) -> float:
    return float(run.output.split()[-2]) - run.started


def start(bench: Bench) -> Iterator[Row]:
    work = bench.faces(100)
    helped, _ = bench.with_other([*PRODUCT, "convert", "--help"], work.data)
    yield "`--help`", f"{helped.seconds:.2f} s"
    ours, other = bench.with_other(work.command(OURS, bench.out), work.data)
    yield "100 images", f"{ours.seconds:.2f} s" + (f" against {other.seconds:.2f}" if other else "")
    work = bench.faces(202_599)
    command = work.command(OURS, bench.out, *REFERENCE)
    command[2] = "benchmarks.phases"
    ours, other = bench.with_other(command, work.data)
    against = f" against {_first_image(other):.2f}" if other else ""
    yield "Time before the first of 202,599 faces", f"{_first_image(ours):.2f} s{against}"


def planning(bench: Bench) -> Iterator[Row]:
    small, large = (data.class_table(bench.folder, count) for count in (10**7, 5 * 10**7))
    dry_run = [*PRODUCT, "convert", "--dry-run", "--workers", 2]
    ours, other = bench.with_other([*dry_run, small / "labels.csv", bench.out], small)
    against = other and f", against {cost(other)}: {other.seconds / ours.seconds:.2f}× as fast"
    yield "Planning a CSV of 10 million rows", cost(ours) + (against or "")
    (run,) = bench.in_turn({"large": [*dry_run, large / "labels.csv", bench.out]}, large).values()
    yield "50 million rows", f"{cost(run)}: {run.seconds / ours.seconds:.2f}× that time"


def coco(bench: Bench) -> Iterator[Row]:
    path = data.coco(bench.folder) / "instances.json"
    run = bench.once([*PRODUCT, "convert", path, bench.out, "--dry-run"])
    title = f"`--dry-run` of a COCO file of {path.stat().st_size / 1e6:.0f} MB"
    yield title, cost(run)
    run = bench.once([*PRODUCT, "convert", path, bench.out, "--dry-run", "--annotations", "masks"])
    yield "The same, with its masks", cost(run)


def voc(bench: Bench) -> Iterator[Row]:
    top = data.voc(bench.folder, 100_000)
    commands: dict[str, list[object]] = {
        "read": [sys.executable, "-m", "benchmarks.peers.read_files", top / "Annotations"],
        "plan": [*PRODUCT, "convert", top, bench.out, "--dry-run", "--workers", 2],
    }
    bench.once(commands["read"])
    read, plan = bench.in_turn(commands, top).values()
    against = f"{plan.seconds / read.seconds:.1f}× the {read.seconds:.2f} s that reading them takes"
    yield "Planning 100,000 VOC files", f"{cost(plan)}: {against}"


def latency(bench: Bench) -> Iterator[Row]:
    work = bench.faces(40_000)
    with slow_store(work.data):
        for scheme in ("s3", "gs"):
            options = ("--images", f"{scheme}://bucket/images", "--workers", 1)
            rate = 40_000 / bench.once(work.command(OURS, bench.out, *options)).seconds
            yield f"One worker on {scheme}://, with 20 ms a read", f"{rate:,.0f} images a second"


SECTIONS = {
    section.__name__: section
    for section in (
        *(reference, peers, photos, skew, reading, decoding, loaders, opening, memory),
        *(scaling, workers, start, planning, coco, voc, latency, zips, stored_zips, parquets),
        *(parquet_faces, appending, syncing, auditing, groups, balancing, tiling, cropping),
        *(transform, arrays),
    )
}
